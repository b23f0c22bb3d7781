"""A workshop's invoices."""

from datetime import date

from fastapi import FastAPI, HTTPException

from app import ledger

app = FastAPI()


@app.get("/invoices")
def list_invoices() -> list[ledger.Invoice]:
    return ledger.INVOICES


@app.get("/invoices/{invoice_id}")
def read_invoice(invoice_id: int) -> ledger.Invoice:
    invoice = ledger.find(invoice_id)
    if invoice is None:
        raise HTTPException(404, "No such invoice.")
    return invoice


@app.get("/invoices/overdue")
def list_overdue() -> list[ledger.Invoice]:
    return ledger.overdue(date.today())
