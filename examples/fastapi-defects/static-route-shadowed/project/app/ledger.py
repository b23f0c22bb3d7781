from datetime import date
from typing import Optional

from pydantic import BaseModel


class Invoice(BaseModel):
    id: int
    cents: int
    due: date
    paid: bool = False


INVOICES = [
    Invoice(id=1, cents=12_000, due=date(2020, 1, 31), paid=True),
    Invoice(id=2, cents=4_550, due=date(2020, 2, 29)),
    Invoice(id=3, cents=9_900, due=date(2999, 1, 31)),
]


def find(invoice_id: int) -> Optional[Invoice]:
    return next((invoice for invoice in INVOICES if invoice.id == invoice_id), None)


def overdue(today: date) -> list[Invoice]:
    return [invoice for invoice in INVOICES if not invoice.paid and invoice.due < today]
