"""Two nights and a new advisory on the real fleet, beside a script of the usual scanners.

Past 1,000 repositories it first runs on 1,000 of them, to tell how the costs grow.
"""

from __future__ import annotations

import argparse
import json
import os
import pickle
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any, Callable

from estate.host import Host
from estate.repositories import CHANGED_IN, Repository, generate, popular_package
from fleet import SCRATCH, say
from night_fleet import NightFleet
from peers import Scanners

Json = dict[str, Any]

MIN_REPOSITORIES, SMALL = 200, 1000
CORES = len(os.sched_getaffinity(0))
SCRIPTED = ("osv-scanner", "trivy", "semgrep")


def estate(folder: Path, advisories: Path, count: int) -> list[Repository]:
    folder.mkdir(parents=True, exist_ok=True)
    listing = folder / "listing"
    made: list[Repository] = pickle.loads(listing.read_bytes()) if listing.exists() else []
    with ProcessPoolExecutor(CORES) as pool:
        made += pool.map(
            partial(generate, folder, advisories), range(len(made), count), chunksize=8
        )
    listing.write_bytes(pickle.dumps(made))
    return made[:count]


def sample_of(repositories: list[Repository], count: int) -> list[Repository]:
    """As many of them change as in the whole."""
    chance, changing = random.Random(0), max(1, count // CHANGED_IN)
    changed = [one for one in repositories if one.commits[0] != one.commits[1]]
    others = [one for one in repositories if one.commits[0] == one.commits[1]]
    return chance.sample(changed, changing) + chance.sample(others, count - changing)


def scripted(host: Host, advisories: Path, sample: list[Repository]) -> list[Json]:
    """For each night, the seconds for a repository, with one under way on each core."""
    scratch = SCRATCH / "script"
    scratch.mkdir()
    scanners = Scanners(advisories, scratch)

    def visit(repository: Repository) -> dict[str, float]:
        clone, started = scratch / repository.name, time.perf_counter()
        fetch = f"git clone -q --depth 1 {host.url}/{repository.name} {clone}"
        if clone.exists():
            fetch = f"cd {clone} && git fetch -q --depth 1 && git reset -q --hard FETCH_HEAD"
        subprocess.run(fetch, shell=True, check=True)
        seconds = {"fetch": time.perf_counter() - started}
        return seconds | {name: scanners.run(name, clone)[0] for name in SCRIPTED}

    nights = []
    for night in range(2):
        for one in sample:
            one.move_to(host.server.folder, night)
        busy: Json = Counter()
        with ThreadPoolExecutor(CORES) as pool:
            for seconds in pool.map(visit, sample):
                busy.update(seconds)
        # By busy time, so that a core left idle at the end of the sample does not count.
        each = {name: total / CORES / len(sample) for name, total in busy.items()}
        nights.append({name: round(value, 3) for name, value in each.items()})
        say(f"The script's night {night + 1}: {json.dumps(nights[-1])}")
    return nights


def on_the_fleet(options: argparse.Namespace, host: Host, repositories: list[Repository]) -> Json:
    with NightFleet(options.binaries, options.advisories, host, repositories) as fleet:
        figures: Json = {}
        phases: dict[str, Callable[[], Json]] = {
            "first": fleet.first_night,
            "second": fleet.second_night,
            "advisory": partial(fleet.new_advisory, popular_package(options.advisories)),
        }
        for name, phase in phases.items():
            figures[name] = fleet.measure(phase)
            say(f"{len(repositories)} repositories, {name}: {json.dumps(figures[name])}")
        footprint = fleet.footprint()
        say(f"{len(repositories)} repositories: {json.dumps(footprint)}")
    shutil.rmtree(fleet.folder)
    return figures | footprint


def growth(small: Json, large: Json) -> dict[str, float]:
    times = {name: large[name]["seconds"] / small[name]["seconds"] for name in ("first", "second")}
    peaks = {f"{role}_mb": mb / small["peak_mb"][role] for role, mb in large["peak_mb"].items()}
    database = {"database": large["database_mb"] / small["database_mb"]}
    return {name: round(value, 2) for name, value in (times | database | peaks).items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench night", description=__doc__)
    parser.add_argument("binaries", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("repositories", type=int, nargs="?", default=SMALL)
    parser.add_argument("--sample", type=int, default=20, help="for the script; 0 leaves it out")
    parser.add_argument("--keep", type=Path, help="keep the repositories here, and reuse them")
    options = parser.parse_intermixed_args()
    corpus = os.environ.get("NIGHTMEND_CORPUS") or sys.exit("Set NIGHTMEND_CORPUS.")
    options.advisories = Path(corpus, "advisories").resolve()
    count, folder = options.repositories, (options.keep or SCRATCH / "estate").resolve()
    if count < max(MIN_REPOSITORIES, 2 * options.sample):
        parser.error(f"give at least {MIN_REPOSITORIES} repositories, and twice the sample")
    say(f"Generating {count} repositories.")
    repositories, host = estate(folder, options.advisories, count), Host(folder)
    small = on_the_fleet(options, host, repositories[:SMALL]) if count > SMALL else None
    figures = on_the_fleet(options, host, repositories)
    result: Json = {
        "repositories": count,
        "mean": {
            name: round(mean(getattr(one, name) for one in repositories))
            for name in ("files", "size", "packages")
        },
        **figures,
        "advisory_fetches": figures["advisory"]["requests"],
    }
    met = [
        result["advisory_fetches"] == 0,
        figures["peak_mb"]["worker"] < 300,
        figures["first"]["slowest_start_seconds"] < 2,
    ]
    if small:
        result["growth"] = growth(small, figures)
        met += [
            result["growth"][name] <= 1.2 * count / SMALL
            for name in ("first", "second", "database")
        ]
    if options.sample:
        result["script"] = scripted(
            host, options.advisories, sample_of(repositories, options.sample)
        )
        for name, own, night in zip(
            ("first_ratio", "ratio"), ("first", "second"), result["script"]
        ):
            result[name] = round(sum(night.values()) * count / figures[own]["seconds"], 1)
        met += [result["first_ratio"] >= 15, result["ratio"] >= 100]
    print(json.dumps(result))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
