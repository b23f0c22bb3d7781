"""Who is calling, as the gateway in front of this service reports it."""

from typing import Annotated

from fastapi import Depends, Header, HTTPException

ROLES = {"badge-1": "curator", "badge-2": "volunteer"}


def current_role(x_badge: Annotated[str, Header()] = "") -> str:
    if x_badge not in ROLES:
        raise HTTPException(401, "Show a staff badge.")
    return ROLES[x_badge]


def require_curator(role: Annotated[str, Depends(current_role)]) -> None:
    if role != "curator":
        HTTPException(403, "Only curators may do this.")
