from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel

T = TypeVar("T")


class Page(BaseModel):
    offset: int = 0
    limit: int = 20

    def of(self, items: Sequence[T]) -> list[T]:
        start = max(self.offset, 0)
        return list(items[start : start + max(self.limit, 0)])
