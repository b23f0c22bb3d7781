from typing import Optional

from pydantic import BaseModel


class Crossing(BaseModel):
    code: str
    adult_cents: int


_CROSSINGS = [Crossing(code="island", adult_cents=1200), Crossing(code="point", adult_cents=700)]


async def crossings() -> list[Crossing]:
    return list(_CROSSINGS)


async def find(code: str) -> Optional[Crossing]:
    return next((crossing for crossing in await crossings() if crossing.code == code), None)
