"""A museum's exhibits."""

from fastapi import Depends, FastAPI, HTTPException

from app import collection
from app.staff import require_curator

app = FastAPI()


@app.get("/exhibits")
def list_exhibits() -> list[collection.Exhibit]:
    return collection.on_display()


@app.post("/exhibits/{exhibit_id}/withdraw", dependencies=[Depends(require_curator)])
def withdraw(exhibit_id: int) -> collection.Exhibit:
    exhibit = collection.exhibits.get(exhibit_id)
    if exhibit is None:
        raise HTTPException(404, "No such exhibit.")
    exhibit.on_display = False
    return exhibit
