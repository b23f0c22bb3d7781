from pydantic import BaseModel


class Summary(BaseModel):
    station: str
    samples: int
    lowest: float
    highest: float
    mean: int
