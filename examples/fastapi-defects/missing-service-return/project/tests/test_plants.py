from fastapi.testclient import TestClient

from app.main import app

client = TestClient(app, raise_server_exceptions=False)


def water(plant, millilitres):
    return client.post(f"/plants/{plant}/water", json={"millilitres": millilitres})


def test_a_plant_can_be_read():
    assert client.get("/plants/1").json()["species"] == "basil"


def test_an_unknown_plant_cannot_be_watered():
    assert water(9, 100).status_code == 404


def test_a_watering_needs_water():
    assert water(1, 0).status_code == 422


def test_watering_shows_the_new_total():
    before = client.get("/plants/2").json()["millilitres"]
    reply = water(2, 250)
    assert reply.status_code == 200
    assert reply.json() == {"id": 2, "species": "tomato", "millilitres": before + 250}
