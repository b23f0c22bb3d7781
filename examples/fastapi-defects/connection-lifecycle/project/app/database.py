from sqlalchemy import Column, Connection, Integer, MetaData, String, Table, create_engine
from sqlalchemy.pool import StaticPool

engine = create_engine("sqlite://", connect_args={"check_same_thread": False}, poolclass=StaticPool)
metadata = MetaData()
readings = Table(
    "readings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("meter", String, nullable=False),
    Column("kwh", Integer, nullable=False),
)


def get_connection() -> Connection:
    with engine.connect() as connection:
        return connection
