import pytest
from app.main import app, notes
from fastapi.testclient import TestClient

client = TestClient(app)


@pytest.fixture(autouse=True)
def no_notes():
    notes.clear()


def logged_in(user):
    token = client.post("/login", data={"user": user}).json()["token"]
    return {"Authorization": f"Bearer {token}"}


def test_the_page_starts_empty():
    assert "No notes yet." in client.get("/").text


def test_the_page_escapes_markup():
    notes.append({"user": "guest", "text": "<b>bold</b>"})
    assert "&lt;b&gt;bold&lt;/b&gt;" in client.get("/").text


def test_login_needs_a_name():
    assert client.post("/login", data={}).status_code == 422


def test_a_note_needs_a_token():
    assert client.post("/notes", data={"text": "hello"}).status_code == 401


def test_a_forged_token_is_refused():
    headers = {"Authorization": "Bearer not.a.token"}
    assert client.post("/notes", data={"text": "hello"}, headers=headers).status_code == 401


def test_a_note_carries_its_author():
    reply = client.post("/notes", data={"text": "hello"}, headers=logged_in("guest"))
    assert reply.json() == {"user": "guest", "text": "hello"}
