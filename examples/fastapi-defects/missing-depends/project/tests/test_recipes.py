from fastapi.testclient import TestClient

from app.main import app

client = TestClient(app, raise_server_exceptions=False)


def test_a_recipe_is_found_by_slug():
    assert client.get("/recipes/omelette").json()["minutes"] == 10


def test_an_unknown_recipe_is_not_found():
    assert client.get("/recipes/stew").status_code == 404


def test_ingredients_come_in_pages():
    assert client.get("/ingredients?offset=1&limit=2").json() == ["flour", "milk"]


def test_recipes_come_in_pages():
    reply = client.get("/recipes?limit=2")
    assert reply.status_code == 200
    assert [recipe["slug"] for recipe in reply.json()] == ["flatbread", "omelette"]
    assert [recipe["slug"] for recipe in client.get("/recipes?offset=2").json()] == ["pancakes"]
