"""Times whole scans beside osv-scanner, trivy, kingfisher, semgrep and ruff."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from peers import Scanners
from usage import family

Package = tuple[str, str, str]

KINDS = ("deps", "secrets", "code")
TARGETS = {"deps_ratio": 30, "secrets_ratio": 5, "code_ratio": 20, "ratio": 20}
MAX_MB = 100
MAX_FOR_TEN_TIMES = 12


class Bench(Scanners):
    def __init__(self, binary: Path, advisories: Path, scratch: Path) -> None:
        super().__init__(advisories, scratch)
        self.scratch = scratch
        self.env["NIGHTMEND_HOME"] = str(scratch / "home")
        self.env["NIGHTMEND_ADVISORIES"] = str(advisories)
        own = [str(binary), "scan", "--no-cache", "--format", "json"]
        self.commands |= {kind: ([*own, "--only", kind], {0, 3}) for kind in KINDS}
        self.commands["full"] = (own, {0, 3})

    def missed(self, repository: Path) -> tuple[int, set[Package]]:
        """How many vulnerable packages osv-scanner reports, and those that nightmend does not."""
        peer: Any = json.loads(self.run("osv-scanner", repository)[1] or "{}")
        theirs = {
            package_of(entry["package"])
            for result in peer.get("results") or []
            for entry in result["packages"]
            if entry.get("vulnerabilities")
        }
        findings = json.loads(self.run("deps", repository)[1])["repositories"][0]["findings"]
        return len(theirs), theirs - {package_of(finding["package"]) for finding in findings}

    def peak_mb(self, repository: Path) -> float:
        """The most that a full scan and its parsers hold at once, shared pages counted once."""
        command = [*self.commands["full"][0], "."]
        peak = 0
        with subprocess.Popen(
            command, cwd=repository, env=self.env, stdout=subprocess.DEVNULL
        ) as scan:
            while scan.poll() is None:
                try:
                    sizes = [Path(f"/proc/{pid}/smaps_rollup") for pid in family(scan.pid)]
                    held = [int(size.read_text().split("Pss:")[1].split()[0]) for size in sizes]
                    peak = max(peak, sum(held))
                except (OSError, IndexError):
                    continue
        return peak / 1024

    def growth(self, repository: Path, runs: int) -> float:
        """The time for twenty copies of a repository over the time for two."""
        seconds = []
        for copies in (2, 20):
            folder = self.scratch / f"copies-{copies}"
            for number in range(copies):
                ignore = shutil.ignore_patterns(".git")
                shutil.copytree(repository, folder / str(number), symlinks=True, ignore=ignore)
            seconds.append(statistics.median(self.run("full", folder)[0] for _ in range(runs)))
            shutil.rmtree(folder)
        return seconds[1] / seconds[0]


def package_of(package: dict[str, str]) -> Package:
    name = package["name"].lower()
    if package["ecosystem"] == "PyPI":
        name = name.replace("_", "-").replace(".", "-")
    return package["ecosystem"], name, package["version"].removeprefix("v")


def ratios(seconds: dict[str, float]) -> dict[str, float]:
    secrets = seconds["faster_for_secrets"]
    return {
        "deps_ratio": round(seconds["osv-scanner"] / seconds["deps"], 1),
        "secrets_ratio": round(secrets / seconds["secrets"], 1),
        "code_ratio": round(seconds["semgrep"] / seconds["code"], 1),
        "ratio": round(
            (seconds["osv-scanner"] + secrets + seconds["semgrep"]) / seconds["full"], 1
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench scan", description=__doc__)
    parser.add_argument("binary", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("repositories", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    corpus = os.environ.get("NIGHTMEND_CORPUS") or sys.exit("Set NIGHTMEND_CORPUS.")
    repositories = [folder.resolve(strict=True) for folder in options.repositories]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.binary, Path(corpus, "advisories").resolve(), Path(scratch))
        totals: dict[str, float] = {}
        vulnerable, missed, peak = 0, [], 0.0
        for repository in repositories:
            # This also builds the advisory index, and warms the page cache for all.
            count, absent = bench.missed(repository)
            vulnerable += count
            missed += [" ".join([repository.name, *package]) for package in sorted(absent)]
            peak = max(peak, bench.peak_mb(repository))
            # In turns, so that a slow spell of the machine falls on all alike.
            rounds = [
                {name: bench.run(name, repository)[0] for name in bench.commands}
                for _ in range(options.runs)
            ]
            seconds = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
            seconds["faster_for_secrets"] = min(seconds["trivy"], seconds["kingfisher"])
            totals = {name: totals.get(name, 0) + value for name, value in seconds.items()}
            shown = {name: round(value, 3) for name, value in seconds.items()} | ratios(seconds)
            print(repository.name, json.dumps(shown), file=sys.stderr, flush=True)
        growth = bench.growth(repositories[0], options.runs)
    result = ratios(totals)
    met = all(result[name] >= least for name, least in TARGETS.items())
    details = {
        "repositories": len(repositories),
        "seconds": {name: round(total, 3) for name, total in totals.items()},
        "peak_mb": round(peak, 1),
        "time_for_ten_times_the_files": round(growth, 1),
        "vulnerable_by_osv_scanner": vulnerable,
        "missed": missed,
    }
    print(json.dumps(result | details))
    sys.exit(0 if met and peak < MAX_MB and growth <= MAX_FOR_TEN_TIMES else 1)


if __name__ == "__main__":
    main()
