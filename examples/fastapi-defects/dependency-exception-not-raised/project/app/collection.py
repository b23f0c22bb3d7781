from dataclasses import dataclass


@dataclass
class Exhibit:
    id: int
    title: str
    on_display: bool = True


exhibits = {1: Exhibit(1, "Bronze mirror"), 2: Exhibit(2, "Tide clock")}


def on_display() -> list[Exhibit]:
    return [exhibit for exhibit in exhibits.values() if exhibit.on_display]
