from dataclasses import dataclass


class UnknownScreening(Exception):
    pass


class NotEnoughSeats(Exception):
    pass


@dataclass
class Screening:
    film: str
    free: int


screenings = {1: Screening("Night Ferry", 40), 2: Screening("Paper Kites", 2)}


def get(screening_id: int) -> Screening:
    if screening_id not in screenings:
        raise UnknownScreening(screening_id)
    return screenings[screening_id]


def reserve(screening_id: int, seats: int) -> Screening:
    screening = get(screening_id)
    if seats > screening.free:
        raise NotEnoughSeats(f"Only {screening.free} seats are left.")
    screening.free -= seats
    return screening
