"""Invitations to the service. Flawed on purpose: nightmend's codemods mend both functions."""

import random
import sqlite3

_database = sqlite3.connect(":memory:", check_same_thread=False)
_database.execute("CREATE TABLE invitations (token TEXT, host TEXT)")


def invite(host: str) -> str:
    token = "".join(random.choice("0123456789abcdef") for _ in range(16))
    _database.execute("INSERT INTO invitations VALUES (?, ?)", (token, host))
    return token


def host_of(token: str) -> list[str]:
    rows = _database.execute(f"SELECT host FROM invitations WHERE token = '{token}'")
    return [host for (host,) in rows]
