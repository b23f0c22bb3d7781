import pytest
from fastapi.testclient import TestClient

from app import collection
from app.main import app

client = TestClient(app, raise_server_exceptions=False)


@pytest.fixture(autouse=True)
def everything_on_display():
    for exhibit in collection.exhibits.values():
        exhibit.on_display = True


def withdraw(badge):
    return client.post("/exhibits/1/withdraw", headers={"X-Badge": badge})


def shown():
    return [exhibit["id"] for exhibit in client.get("/exhibits").json()]


def test_anyone_sees_the_exhibits():
    assert shown() == [1, 2]


def test_a_curator_withdraws_an_exhibit():
    assert withdraw("badge-1").status_code == 200
    assert shown() == [2]


def test_an_unknown_badge_is_refused():
    assert withdraw("badge-9").status_code == 401


def test_a_volunteer_cannot_withdraw_an_exhibit():
    assert withdraw("badge-2").status_code == 403
    assert shown() == [1, 2]
