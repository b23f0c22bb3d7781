"""Signed tokens that say who is calling."""

from __future__ import annotations

import secrets

import jwt

_KEY = secrets.token_hex(32)


def issue(user: str) -> str:
    # PyJWT 2 returns text, so this line is what its upgrade breaks.
    token: bytes = jwt.encode({"sub": user}, _KEY, algorithm="HS256")
    return token.decode("ascii")


def user_of(token: str) -> str | None:
    try:
        return str(jwt.decode(token, _KEY, algorithms=["HS256"])["sub"])
    except jwt.InvalidTokenError:
        return None
