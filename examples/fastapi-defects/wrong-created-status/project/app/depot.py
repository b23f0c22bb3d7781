from pydantic import BaseModel, Field


class NewParcel(BaseModel):
    destination: str = Field(min_length=1)
    grams: int = Field(gt=0, le=30_000)


class Parcel(NewParcel):
    id: int
    delivered: bool = False


parcels: dict[int, Parcel] = {}


def register(new: NewParcel) -> Parcel:
    parcel = Parcel(id=max(parcels, default=0) + 1, **new.model_dump())
    parcels[parcel.id] = parcel
    return parcel
