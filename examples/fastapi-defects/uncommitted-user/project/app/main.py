"""A climbing club's register."""

from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from app import users
from app.database import Base, User, engine, get_db

Base.metadata.create_all(engine)
app = FastAPI()
Db = Annotated[Session, Depends(get_db)]


class NewUser(BaseModel):
    handle: str = Field(min_length=3)


class UserOut(NewUser):
    id: int


@app.post("/users", status_code=201, response_model=UserOut)
def sign_up(new: NewUser, db: Db) -> User:
    if users.is_taken(db, new.handle):
        raise HTTPException(409, "That handle is taken.")
    return users.create(db, new.handle)


@app.get("/users", response_model=list[UserOut])
def list_users(db: Db) -> list[User]:
    return users.everyone(db)


@app.get("/users/{user_id}", response_model=UserOut)
def read_user(user_id: int, db: Db) -> User:
    user = db.get(User, user_id)
    if user is None:
        raise HTTPException(404, "No such user.")
    return user
