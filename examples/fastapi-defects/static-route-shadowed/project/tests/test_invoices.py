from fastapi.testclient import TestClient

from app.main import app

client = TestClient(app, raise_server_exceptions=False)


def test_every_invoice_is_listed():
    assert [invoice["id"] for invoice in client.get("/invoices").json()] == [1, 2, 3]


def test_an_invoice_is_found_by_id():
    assert client.get("/invoices/2").json()["cents"] == 4550


def test_an_unknown_invoice_is_not_found():
    assert client.get("/invoices/99").status_code == 404


def test_an_id_is_a_number():
    assert client.get("/invoices/abc").status_code == 422


def test_overdue_invoices_are_listed():
    reply = client.get("/invoices/overdue")
    assert reply.status_code == 200
    assert [invoice["id"] for invoice in reply.json()] == [2]
