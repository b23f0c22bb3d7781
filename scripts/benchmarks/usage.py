"""The processor time and memory of running processes."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path


def family(pid: int) -> list[int]:
    members = [pid]
    for file in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            members += [one for child in file.read_text().split() for one in family(int(child))]
    return members


def cpu_seconds(pid: int) -> float:
    """With its descendants', living and dead."""
    ticks = 0
    for one in family(pid):
        with suppress(OSError):
            fields = Path(f"/proc/{one}/stat").read_text().rsplit(")", 1)[1].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def peak_mb(pid: int) -> float:
    """The sum of its peak and its living descendants', so shared pages count several times."""
    kilobytes = 0
    for one in family(pid):
        with suppress(OSError, IndexError):
            kilobytes += int(Path(f"/proc/{one}/status").read_text().split("VmHWM:")[1].split()[0])
    return kilobytes / 1024
