"""Bikes for hire."""

from typing import Annotated, Optional

from fastapi import Depends, FastAPI, HTTPException
from pydantic import BaseModel
from sqlalchemy.orm import Session

from app import fleet
from app.database import Base, Bike, engine, get_db

Base.metadata.create_all(engine)
app = FastAPI()
Db = Annotated[Session, Depends(get_db)]


class BikeOut(BaseModel):
    id: int
    station: str
    electric: bool


@app.get("/bikes", response_model=list[BikeOut])
def list_bikes(
    db: Db, station: Optional[str] = None, electric: Optional[bool] = None
) -> list[Bike]:
    return fleet.search(db, station, electric)


@app.get("/bikes/{bike_id}", response_model=BikeOut)
def read_bike(bike_id: int, db: Db) -> Bike:
    bike = db.get(Bike, bike_id)
    if bike is None:
        raise HTTPException(404, "No such bike.")
    return bike
