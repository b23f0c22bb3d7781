"""A small notes service."""

from pathlib import Path

from fastapi import FastAPI, Form, Header, HTTPException
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader

from app import tokens

app = FastAPI()
pages = Environment(loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True)
notes: list[dict[str, str]] = []


@app.post("/login")
def login(user: str = Form()) -> dict[str, str]:
    return {"token": tokens.issue(user)}


@app.post("/notes", status_code=201)
def add_note(text: str = Form(), authorization: str = Header("")) -> dict[str, str]:
    user = tokens.user_of(authorization.removeprefix("Bearer "))
    if user is None:
        raise HTTPException(401, "Log in first.")
    notes.append({"user": user, "text": text})
    return notes[-1]


@app.get("/", response_class=HTMLResponse)
def index() -> str:
    return pages.get_template("index.html").render(notes=notes)
