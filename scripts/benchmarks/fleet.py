"""A fleet of real processes with its own database, on the services that the scripts started."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path
from typing import Any, Callable

import pika
import psycopg

SCRATCH = Path(os.environ["NIGHTMEND_TEST_SCRATCH"])
POSTGRES = os.environ["NIGHTMEND_TEST_POSTGRES"]
RABBITMQ = os.environ.get("NIGHTMEND_TEST_RABBITMQ", "")
REDIS = os.environ["NIGHTMEND_TEST_REDIS"]


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.25)
    return True


def broker() -> pika.BlockingConnection:
    return pika.BlockingConnection(pika.URLParameters(RABBITMQ))


def service(action: str, name: str) -> None:
    script = Path(__file__).parent.parent / "service"
    subprocess.run([script, action, name, SCRATCH], check=True, stdout=subprocess.DEVNULL)


class Fleet:
    def __init__(self, binaries: Path, **settings: object) -> None:
        self.binaries = binaries
        self.name = f"bench_{uuid.uuid4().hex[:12]}"
        self.folder = SCRATCH / self.name
        # An empty folder of advisories keeps the scheduler from downloading any.
        (self.folder / "advisories").mkdir(parents=True)
        with psycopg.connect(f"{POSTGRES}/postgres", autocommit=True) as server:
            server.execute(f"CREATE DATABASE {self.name}")
        self.database = f"{POSTGRES}/{self.name}?sslmode=disable"
        self.connection = psycopg.connect(self.database, autocommit=True)
        settings = {
            "home": self.folder,
            "advisories": self.folder / "advisories",
            "database_url": self.database,
            "broker_url": RABBITMQ,
            "broker_prefix": self.name,
            "redis_url": REDIS,
            "redis_prefix": self.name,
            **settings,
        }
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("NIGHTMEND_")}
        self.env.update({f"NIGHTMEND_{key.upper()}": str(value) for key, value in settings.items()})
        self.processes: list[subprocess.Popen[str]] = []
        self.enqueued = 0
        self.run("nightmend", "migrate")

    def __enter__(self) -> Fleet:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()
            process.wait()
        self.connection.close()

    def spawn(self, program: str | Path, *arguments: str) -> subprocess.Popen[str]:
        with open(self.folder / "log", "a") as log:
            process = subprocess.Popen(
                [self.binaries / program, *arguments],
                env=self.env,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.processes.append(process)
        return process

    def run(self, program: str, *arguments: str) -> None:
        if self.spawn(program, *arguments).wait() != 0:
            sys.exit(f"{program} {arguments} failed:\n{self.log_tail()}")

    def log_tail(self) -> str:
        return (self.folder / "log").read_text()[-3000:]

    def enqueue(self, count: int, **drill: object) -> None:
        self.run("nightmend-bench", "enqueue", str(count), json.dumps(drill))
        self.enqueued += count

    def sql(self, statement: str) -> Any:
        """The first value of the answer, if it has one. Reconnects after a restart."""
        try:
            self.connection.execute("SELECT 1")
        except psycopg.OperationalError:
            self.connection = psycopg.connect(self.database, autocommit=True)
        cursor = self.connection.execute(statement)
        row = cursor.fetchone() if cursor.description else None
        return row[0] if row else None

    def is_drained(self) -> bool:
        # By the indexes, so that looking costs the fleet next to nothing.
        self.sql("SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off")
        return not self.sql(
            "SELECT EXISTS (SELECT FROM jobs WHERE state = 'queued')"
            " OR EXISTS (SELECT FROM jobs WHERE state = 'running') OR EXISTS (SELECT FROM outbox)"
        )
