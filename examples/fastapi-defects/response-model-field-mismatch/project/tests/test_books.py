from fastapi.testclient import TestClient

from app.main import app

client = TestClient(app, raise_server_exceptions=False)


def test_the_list_has_every_book():
    assert [book["id"] for book in client.get("/books").json()] == [1, 2]


def test_search_ignores_case():
    assert client.get("/books?q=WINTER").json() == [{"id": 2, "title": "Winter Gardens"}]


def test_an_unknown_book_is_not_found():
    assert client.get("/books/99").status_code == 404


def test_a_book_shows_its_details():
    reply = client.get("/books/1")
    assert reply.status_code == 200
    assert reply.json() == {"id": 1, "title": "The Salt Road", "author": "A. Writer", "year": 1998}
