import pytest
from fastapi.testclient import TestClient

from app.main import app

client = TestClient(app, raise_server_exceptions=False)


@pytest.fixture(autouse=True)
def default_settings(monkeypatch):
    for key in ("NAME", "HOURLY_CENTS", "MAX_HOURS"):
        monkeypatch.delenv(f"PARKING_{key}", raising=False)


def buy(hours):
    return client.post("/tickets", json={"hours": hours})


def test_a_ticket_is_priced_by_the_hour():
    assert buy(3).json() == {"hours": 3, "car_park": "Car park", "cents": 600}


def test_a_stay_is_four_hours_at_most_by_default():
    assert buy(4).status_code == 201
    assert buy(5).status_code == 400


def test_the_name_and_price_can_be_set(monkeypatch):
    monkeypatch.setenv("PARKING_NAME", "Long stay")
    monkeypatch.setenv("PARKING_HOURLY_CENTS", "50")
    assert buy(2).json() == {"hours": 2, "car_park": "Long stay", "cents": 100}


def test_the_longest_stay_can_be_set(monkeypatch):
    monkeypatch.setenv("PARKING_MAX_HOURS", "12")
    assert buy(10).status_code == 201
    assert buy(13).status_code == 400
