from dataclasses import dataclass
from typing import Optional


@dataclass
class Book:
    id: int
    title: str
    author: str
    year: int
    shelf: str


BOOKS = [
    Book(1, "The Salt Road", "A. Writer", 1998, "F2"),
    Book(2, "Winter Gardens", "B. Writer", 2011, "N7"),
]


def search(text: str) -> list[Book]:
    return [book for book in BOOKS if text.lower() in book.title.lower()]


def find(book_id: int) -> Optional[Book]:
    return next((book for book in BOOKS if book.id == book_id), None)
