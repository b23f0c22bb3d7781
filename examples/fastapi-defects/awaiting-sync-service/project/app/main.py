"""Ferry crossings and their fares."""

from typing import Annotated

from fastapi import FastAPI, HTTPException, Query

from app import fares, timetable

app = FastAPI()
Count = Annotated[int, Query(ge=0, le=20)]


@app.get("/crossings")
async def list_crossings() -> list[timetable.Crossing]:
    return await timetable.crossings()


@app.get("/crossings/{code}/fare")
async def read_fare(code: str, adults: Count = 1, children: Count = 0) -> fares.Fare:
    crossing = await timetable.find(code)
    if crossing is None:
        raise HTTPException(404, "No such crossing.")
    return await fares.quote(crossing, adults, children)
