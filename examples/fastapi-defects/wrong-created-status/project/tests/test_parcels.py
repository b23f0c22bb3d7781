from fastapi.testclient import TestClient

from app.main import app

client = TestClient(app, raise_server_exceptions=False)


def register(grams=500):
    return client.post("/parcels", json={"destination": "North Quay", "grams": grams})


def test_a_parcel_is_at_its_location():
    assert client.get(register().headers["Location"]).json()["grams"] == 500


def test_a_heavy_parcel_is_refused():
    assert register(30_001).status_code == 422


def test_a_parcel_can_be_delivered():
    reply = client.post(register().headers["Location"] + "/deliver")
    assert reply.status_code == 200
    assert reply.json()["delivered"]


def test_an_unknown_parcel_is_not_found():
    assert client.get("/parcels/999").status_code == 404


def test_registering_reports_a_new_parcel():
    assert register().status_code == 201
