"""Lets a fresh clone reuse a build. Arguments: lend|return TARGET, from the checkout's top.

Cargo judges a build by modification times, and a clone's say nothing. `lend` gives each source
the time that the same content had in the last run, or else the present. `return` notes what was
built, and puts the checkout's own times back for the sake of its other builds.
"""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path


def sources() -> list[Path]:
    listing = subprocess.check_output(
        "git ls-files -z --cached --others --exclude-standard".split()
    )
    files = [Path(os.fsdecode(name)) for name in listing.split(b"\0") if name]
    # A build script that watches a folder goes by the folder's time too.
    return [
        path for path in {*files, *(up for file in files for up in file.parents)} if path.exists()
    ]


def digest(path: Path) -> str:
    content = str(sorted(os.listdir(path))).encode() if path.is_dir() else path.read_bytes()
    # Cargo does not notice when a path that was compiled in has changed.
    if b'env!("CARGO_MANIFEST_DIR")' in content:
        content += os.getcwdb()
    return hashlib.sha256(content).hexdigest()


def builds(target: Path) -> str:
    """Differs once anyone has compiled any of the workspace's crates."""
    marks = sorted(target.glob("debug/.fingerprint/nightmend*/*"))
    return hashlib.sha256(
        str([(mark, mark.stat().st_mtime_ns) for mark in marks]).encode()
    ).hexdigest()


def set_time(path: Path, moment: int) -> None:
    os.utime(path, ns=(moment, moment))


def main(action: str, target: Path) -> None:
    record = target / "source-times.json"
    last = json.loads(record.read_text()) if record.exists() else {}
    files = {}
    if action == "lend":
        known, now = last["files"] if last.get("builds") == builds(target) else {}, time.time_ns()
        for path in sources():
            content, before = digest(path), known.get(str(path), {})
            lent = before["lent"] if before.get("content") == content else now
            files[str(path)] = {"content": content, "lent": lent, "own": path.stat().st_mtime_ns}
            set_time(path, lent)
    else:
        for name, file in last["files"].items():
            # One that was edited meanwhile may have been built in either form.
            if os.path.exists(name) and os.stat(name).st_mtime_ns == file["lent"]:
                files[name] = file
                set_time(Path(name), file["own"])
    target.mkdir(parents=True, exist_ok=True)
    draft = record.with_suffix(".new")
    draft.write_text(json.dumps({"files": files, "builds": action == "return" and builds(target)}))
    draft.replace(record)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
