import pytest
from fastapi.testclient import TestClient
from sqlalchemy.orm import Session

from app.database import Base, Bike, engine
from app.main import app

client = TestClient(app, raise_server_exceptions=False)


@pytest.fixture(autouse=True)
def fresh_database():
    Base.metadata.drop_all(engine)
    Base.metadata.create_all(engine)
    with Session(engine) as db:
        db.add(Bike(id=1, station="harbour"))
        db.add(Bike(id=2, station="market", electric=True))
        db.commit()


def ids(url):
    reply = client.get(url)
    assert reply.status_code == 200
    return [bike["id"] for bike in reply.json()]


def test_every_bike_is_listed():
    assert ids("/bikes") == [1, 2]


def test_bikes_are_filtered_by_motor():
    assert ids("/bikes?electric=true") == [2]


def test_a_bike_shows_its_station():
    assert client.get("/bikes/1").json() == {"id": 1, "station": "harbour", "electric": False}


def test_bikes_are_filtered_by_station():
    assert ids("/bikes?station=harbour") == [1]
