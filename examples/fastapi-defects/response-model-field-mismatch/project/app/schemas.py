from pydantic import BaseModel


class BookSummary(BaseModel):
    id: int
    title: str


class BookDetail(BaseModel):
    id: int
    title: str
    author_name: str
    year: int
