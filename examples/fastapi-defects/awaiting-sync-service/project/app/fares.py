from pydantic import BaseModel

from app.timetable import Crossing


class Fare(BaseModel):
    crossing: str
    cents: int


def quote(crossing: Crossing, adults: int, children: int) -> Fare:
    cents = adults * crossing.adult_cents + children * (crossing.adult_cents // 2)
    return Fare(crossing=crossing.code, cents=cents)
