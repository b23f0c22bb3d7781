"""Temperatures from weather stations."""

from fastapi import FastAPI, HTTPException

from app import weather
from app.schemas import Summary

app = FastAPI()


@app.get("/stations")
def list_stations() -> list[str]:
    return sorted(weather.CELSIUS)


@app.get("/stations/{station}/summary", response_model=Summary)
def read_summary(station: str) -> dict[str, object]:
    if station not in weather.CELSIUS:
        raise HTTPException(404, "No such station.")
    return weather.summarise(station)
