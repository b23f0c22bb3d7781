import pytest
from fastapi.testclient import TestClient
from sqlalchemy.orm import Session

from app.database import Base, User, engine
from app.main import app

client = TestClient(app, raise_server_exceptions=False)


@pytest.fixture(autouse=True)
def fresh_database():
    Base.metadata.drop_all(engine)
    Base.metadata.create_all(engine)
    with Session(engine) as db:
        db.add(User(id=1, handle="founder"))
        db.commit()


def test_users_are_listed():
    assert client.get("/users").json() == [{"id": 1, "handle": "founder"}]


def test_signing_up_gives_an_id():
    reply = client.post("/users", json={"handle": "newcomer"})
    assert reply.status_code == 201
    assert reply.json() == {"id": 2, "handle": "newcomer"}


def test_a_taken_handle_is_refused():
    assert client.post("/users", json={"handle": "founder"}).status_code == 409


def test_an_unknown_user_is_not_found():
    assert client.get("/users/99").status_code == 404


def test_a_new_user_can_be_looked_up():
    user = client.post("/users", json={"handle": "newcomer"}).json()
    assert client.get(f"/users/{user['id']}").json() == user
