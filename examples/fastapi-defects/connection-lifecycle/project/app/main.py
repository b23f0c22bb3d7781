"""Electricity meter readings."""

from typing import Annotated

from fastapi import Depends, FastAPI
from pydantic import BaseModel, Field
from sqlalchemy import Connection, insert, select

from app.database import engine, get_connection, metadata, readings

metadata.create_all(engine)
app = FastAPI()
Db = Annotated[Connection, Depends(get_connection)]


class Reading(BaseModel):
    kwh: int = Field(ge=0)


@app.get("/health")
def health() -> dict[str, bool]:
    with engine.connect() as connection:
        return {"database": connection.scalar(select(1)) == 1}


@app.post("/meters/{meter}/readings", status_code=201)
def add_reading(meter: str, reading: Reading, db: Db) -> Reading:
    db.execute(insert(readings).values(meter=meter, kwh=reading.kwh))
    db.commit()
    return reading


@app.get("/meters/{meter}/readings")
def list_readings(meter: str, db: Db) -> list[int]:
    query = select(readings.c.kwh).where(readings.c.meter == meter).order_by(readings.c.id)
    return list(db.scalars(query))
