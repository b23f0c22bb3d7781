"""A car park's ticket machine."""

from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from pydantic import BaseModel, Field

from app.settings import Settings, get_settings

app = FastAPI()
Config = Annotated[Settings, Depends(get_settings)]


class Stay(BaseModel):
    hours: int = Field(gt=0)


class Ticket(Stay):
    car_park: str
    cents: int


@app.post("/tickets", status_code=201)
def buy_ticket(stay: Stay, config: Config) -> Ticket:
    if stay.hours > config.max_hours:
        raise HTTPException(400, f"The longest stay is {config.max_hours} hours.")
    return Ticket(hours=stay.hours, car_park=config.name, cents=stay.hours * config.hourly_cents)
