"""A greenhouse's watering log."""

from typing import Optional

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, Field

from app import greenhouse
from app.greenhouse import Plant

app = FastAPI()


class Watering(BaseModel):
    millilitres: int = Field(gt=0)


def found(plant: Optional[Plant]) -> Plant:
    if plant is None:
        raise HTTPException(404, "No such plant.")
    return plant


@app.get("/plants/{plant_id}")
def read_plant(plant_id: int) -> Plant:
    return found(greenhouse.find(plant_id))


@app.post("/plants/{plant_id}/water")
def water_plant(plant_id: int, watering: Watering) -> Plant:
    return found(greenhouse.water(plant_id, watering.millilitres))
