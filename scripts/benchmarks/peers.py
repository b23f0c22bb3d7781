"""The scanners that nightmend's are timed beside, set up to work offline."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from like_rules import semgrep_rules


class Scanners:
    def __init__(self, advisories: Path, scratch: Path) -> None:
        (scratch / "osv").mkdir()
        (scratch / "osv/osv-scanner").symlink_to(advisories / "osv")
        (scratch / "rules.json").write_text(json.dumps(semgrep_rules()))
        self.env = os.environ | {
            "OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(scratch / "osv"),
            "TRIVY_CACHE_DIR": str(scratch / "trivy"),
        }
        # Each with the exit codes of a run that went to its end.
        self.commands: dict[str, tuple[list[str], set[int]]] = {
            "osv-scanner": (
                "osv-scanner scan source -r --offline --no-resolve --format json".split(),
                {0, 1, 128},
            ),
            "trivy": ("trivy fs --scanners secret --cache-backend memory -q -f json".split(), {0}),
            "kingfisher": (
                "kingfisher scan --no-validate --no-update-check --git-history none".split(),
                {0, 200},
            ),
            "semgrep": (
                "semgrep scan --metrics off --disable-version-check --json --config".split()
                + [str(scratch / "rules.json")],
                {0},
            ),
            "ruff": ("ruff check --isolated --no-cache --select S".split(), {0, 1}),
        }

    def run(self, name: str, repository: Path) -> tuple[float, str]:
        command, endings = self.commands[name]
        start = time.perf_counter()
        ran = subprocess.run([*command, "."], cwd=repository, env=self.env, capture_output=True)
        seconds = time.perf_counter() - start
        if ran.returncode not in endings:
            sys.exit(f"{name} failed on {repository}: {ran.stderr.decode()[-500:]}")
        return seconds, ran.stdout.decode(errors="replace")
