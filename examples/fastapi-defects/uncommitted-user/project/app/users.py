from sqlalchemy import select
from sqlalchemy.orm import Session

from app.database import User


def everyone(db: Session) -> list[User]:
    return list(db.scalars(select(User).order_by(User.handle)))


def is_taken(db: Session, handle: str) -> bool:
    return db.scalar(select(User).where(User.handle == handle)) is not None


def create(db: Session, handle: str) -> User:
    user = User(handle=handle)
    db.add(user)
    db.flush()
    db.refresh(user)
    return user
