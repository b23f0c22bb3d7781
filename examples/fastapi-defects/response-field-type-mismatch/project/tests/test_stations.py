from fastapi.testclient import TestClient

from app.main import app

client = TestClient(app, raise_server_exceptions=False)


def test_stations_are_listed():
    assert client.get("/stations").json() == ["ridge", "valley"]


def test_an_unknown_station_is_not_found():
    assert client.get("/stations/coast/summary").status_code == 404


def test_the_valley_has_a_summary():
    summary = client.get("/stations/valley/summary").json()
    assert summary == {"station": "valley", "samples": 3, "lowest": 8, "highest": 12, "mean": 10}


def test_the_ridge_has_a_summary():
    reply = client.get("/stations/ridge/summary")
    assert reply.status_code == 200
    assert reply.json()["mean"] == 1.5
