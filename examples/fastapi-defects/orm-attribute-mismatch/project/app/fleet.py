from typing import Optional

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.database import Bike


def search(db: Session, station: Optional[str], electric: Optional[bool]) -> list[Bike]:
    query = select(Bike).order_by(Bike.id)
    if station is not None:
        query = query.where(Bike.station_code == station)
    if electric is not None:
        query = query.where(Bike.electric == electric)
    return list(db.scalars(query))
