from dataclasses import dataclass
from typing import Optional


@dataclass
class Plant:
    id: int
    species: str
    millilitres: int = 0


plants = {1: Plant(1, "basil"), 2: Plant(2, "tomato")}


def find(plant_id: int) -> Optional[Plant]:
    return plants.get(plant_id)


def water(plant_id: int, millilitres: int) -> Optional[Plant]:
    plant = find(plant_id)
    if plant is None:
        return None
    plant.millilitres += millilitres
