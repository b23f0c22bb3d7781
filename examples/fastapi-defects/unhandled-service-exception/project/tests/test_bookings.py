import pytest
from fastapi.testclient import TestClient

from app import seating
from app.main import app

client = TestClient(app, raise_server_exceptions=False)


@pytest.fixture(autouse=True)
def seats():
    seating.screenings[1].free = 40
    seating.screenings[2].free = 2


def book(screening, seats):
    return client.post(f"/screenings/{screening}/bookings", json={"seats": seats})


def test_a_booking_takes_seats():
    reply = book(1, 3)
    assert reply.status_code == 201
    assert reply.json()["free"] == 37


def test_the_last_seats_can_be_booked():
    assert book(2, 2).json()["free"] == 0


def test_an_unknown_screening_is_not_found():
    assert book(9, 1).status_code == 404


def test_a_booking_needs_a_seat():
    assert book(1, 0).status_code == 422


def test_too_many_seats_is_a_conflict():
    assert book(2, 3).status_code == 409
    assert client.get("/screenings").json()["2"]["free"] == 2
