import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    name: str
    hourly_cents: int
    max_hours: int


def _read(key: str, default: str) -> str:
    return os.environ.get(f"PARKING_{key}", default)


def get_settings() -> Settings:
    return Settings(
        name=_read("NAME", "Car park"),
        hourly_cents=int(_read("HOURLY_CENTS", "200")),
        max_hours=int(_read("PARKING_MAX_HOURS", "4")),
    )
