from collections.abc import Iterator

from sqlalchemy import create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from sqlalchemy.pool import StaticPool

engine = create_engine("sqlite://", connect_args={"check_same_thread": False}, poolclass=StaticPool)


class Base(DeclarativeBase):
    pass


class Bike(Base):
    __tablename__ = "bikes"

    id: Mapped[int] = mapped_column(primary_key=True)
    station: Mapped[str] = mapped_column("station_code")
    electric: Mapped[bool] = mapped_column("is_electric", default=False)


def get_db() -> Iterator[Session]:
    with Session(engine) as db:
        yield db
