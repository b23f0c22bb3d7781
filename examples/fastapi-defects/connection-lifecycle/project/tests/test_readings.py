import pytest
from fastapi.testclient import TestClient
from sqlalchemy import event

from app.database import engine
from app.main import app

client = TestClient(app, raise_server_exceptions=False)


@pytest.fixture
def pool_events():
    seen = []
    listeners = {
        "checkout": lambda *_: seen.append("checkout"),
        "checkin": lambda *_: seen.append("checkin"),
    }
    for name, listener in listeners.items():
        event.listen(engine, name, listener)
    yield seen
    for name, listener in listeners.items():
        event.remove(engine, name, listener)


def test_the_database_is_healthy():
    assert client.get("/health").json() == {"database": True}


def test_a_negative_reading_is_refused():
    assert client.post("/meters/attic/readings", json={"kwh": -1}).status_code == 422


def test_a_request_gives_its_connection_back(pool_events):
    client.get("/meters/attic/readings")
    assert pool_events == ["checkout", "checkin"]


def test_an_unused_meter_has_no_readings():
    reply = client.get("/meters/shed/readings")
    assert reply.status_code == 200
    assert reply.json() == []


def test_readings_are_kept_in_order():
    for kwh in (120, 135):
        assert client.post("/meters/cellar/readings", json={"kwh": kwh}).status_code == 201
    assert client.get("/meters/cellar/readings").json() == [120, 135]
