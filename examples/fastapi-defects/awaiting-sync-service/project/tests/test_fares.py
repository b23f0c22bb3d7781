from fastapi.testclient import TestClient

from app.main import app

client = TestClient(app, raise_server_exceptions=False)


def test_crossings_are_listed():
    assert [crossing["code"] for crossing in client.get("/crossings").json()] == ["island", "point"]


def test_an_unknown_crossing_has_no_fare():
    assert client.get("/crossings/reef/fare").status_code == 404


def test_a_large_party_is_refused():
    assert client.get("/crossings/island/fare?adults=21").status_code == 422


def test_children_pay_half():
    reply = client.get("/crossings/island/fare?adults=2&children=1")
    assert reply.status_code == 200
    assert reply.json() == {"crossing": "island", "cents": 3000}
