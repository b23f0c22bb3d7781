"""A parcel depot."""

from fastapi import FastAPI, HTTPException, Response

from app import depot

app = FastAPI()


@app.post("/parcels")
def register_parcel(new: depot.NewParcel, response: Response) -> depot.Parcel:
    parcel = depot.register(new)
    response.headers["Location"] = f"/parcels/{parcel.id}"
    return parcel


@app.get("/parcels/{parcel_id}")
def read_parcel(parcel_id: int) -> depot.Parcel:
    if parcel_id not in depot.parcels:
        raise HTTPException(404, "No such parcel.")
    return depot.parcels[parcel_id]


@app.post("/parcels/{parcel_id}/deliver")
def deliver_parcel(parcel_id: int) -> depot.Parcel:
    parcel = read_parcel(parcel_id)
    parcel.delivered = True
    return parcel
