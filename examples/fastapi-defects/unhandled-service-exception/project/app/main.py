"""A cinema's box office."""

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, Field

from app import seating

app = FastAPI()


class Booking(BaseModel):
    seats: int = Field(gt=0)


@app.get("/screenings")
def list_screenings() -> dict[int, seating.Screening]:
    return seating.screenings


@app.post("/screenings/{screening_id}/bookings", status_code=201)
def book(screening_id: int, booking: Booking) -> seating.Screening:
    try:
        return seating.reserve(screening_id, booking.seats)
    except seating.UnknownScreening as error:
        raise HTTPException(404, "No such screening.") from error
