"""A library's catalogue."""

from fastapi import FastAPI, HTTPException

from app import catalogue
from app.schemas import BookDetail, BookSummary

app = FastAPI()


@app.get("/books", response_model=list[BookSummary])
def list_books(q: str = "") -> list[catalogue.Book]:
    return catalogue.search(q)


@app.get("/books/{book_id}", response_model=BookDetail)
def read_book(book_id: int) -> catalogue.Book:
    book = catalogue.find(book_id)
    if book is None:
        raise HTTPException(404, "No such book.")
    return book
