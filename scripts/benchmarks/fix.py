"""Times the main job on real projects, in units of each project's own cold CI run.

The list is TOML, with a `[[project]]` for each: `path` is its folder, from the list's own; `ci` is
the shell command that installs and tests it; `code` is a source file that its tests load. `ci`
runs in a copy, outside any sandbox, with empty caches. With no list, it runs on the example.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import tomllib
from mend import VERIFIED, Json, funnel_of

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
CACHES = "XDG_CACHE_HOME PIP_CACHE_DIR UV_CACHE_DIR npm_config_cache YARN_CACHE_FOLDER GOCACHE"
STEPS = ["first_run", "first_candidate", "push_to_code", "unread_push", "new_advisory"]


def cold_ci(project: Json, scratch: Path) -> tuple[float, bool]:
    copy = shutil.copytree(project["path"], scratch / "ci", symlinks=True)
    env = {**os.environ, "CI": "true"} | {name: f"{scratch}/{name}" for name in CACHES.split()}
    started = time.monotonic()
    with (scratch / "ci.log").open("w") as log:
        ran = subprocess.run(project["ci"], shell=True, cwd=copy, env=env, stdout=log, stderr=log)
    return time.monotonic() - started, ran.returncode == 0


class Home:
    """Empty, but for what a worker makes once for all repositories: its tools and indexes."""

    def __init__(self, binary: Path, folder: Path, shared: Path, target: Path) -> None:
        self.binary, self.folder, self.target = binary, folder, target
        (folder / "cache").mkdir(parents=True)
        for name in ["tools", "advisories"]:
            (shared / name).mkdir(parents=True, exist_ok=True)
            (folder / "cache" / name).symlink_to(shared / name)

    def call(self, *arguments: str, **variables: str) -> Json:
        env = {**os.environ, "NIGHTMEND_HOME": str(self.folder), "NIGHTMEND_MODEL_NAME": ""}
        command = [str(self.binary), *arguments, "--format", "json"]
        with self.folder.with_suffix(".log").open("a") as log:
            print("$", *arguments, file=log, flush=True)
            said = subprocess.run(command, env=env | variables, stdout=subprocess.PIPE, stderr=log)
        if not said.stdout:
            sys.exit(self.folder.with_suffix(".log").read_text())
        answer: Json = json.loads(said.stdout)
        return answer

    def run(self, **variables: str) -> tuple[Json, float]:
        started = time.monotonic()
        report = self.call("run", str(self.target), **variables)["repositories"][0]
        return report, time.monotonic() - started


def push(path: Path) -> None:
    comment = {".py": "# ", ".md": "\n", ".rst": "\n"}.get(path.suffix, "// ")
    with path.open("a") as file:
        file.write(f"{comment}A later change.\n")


def verdicts(report: Json) -> dict[str, str]:
    offered = (one for one in report["candidates"] if one["verdict"] != "failed")
    return {finding: one["verdict"] for one in offered for finding in one["findings"]}


def one_advisory(report: Json) -> str | None:
    """The least urgent remediation that has a fix, and is the only one for its package."""
    upgrades = [one for one in report["remediations"] if (one.get("upgrade") or {}).get("fixes")]
    counts = Counter(one["upgrade"]["package"] for one in upgrades)
    alone = [one for one in upgrades if counts[one["upgrade"]["package"]] == 1]
    return (alone or upgrades)[-1]["id"] if upgrades else None


def measure(binary: Path, project: Json, scratch: Path, shared: Path) -> Json:
    unit, ci_passes = cold_ci(project, scratch)
    target = shutil.copytree(project["path"], scratch / project["path"].name, symlinks=True)
    readme = next(target.glob("[Rr][Ee][Aa][Dd][Mm][Ee]*"), target / "README.md")
    readme.touch()
    warm, cold = (Home(binary, scratch / name, shared, target) for name in ["warm", "cold"])
    # An advisory that is held back at first, and then reopened, stands in for a new one.
    held = one_advisory(warm.run(NIGHTMEND_FIX_MAX_REMEDIATIONS="0")[0])
    if held:
        warm.call("remediation", "dismiss", held, "--note", "not published yet")
    warm.run()
    seconds = {}
    push(readme)
    seconds["unread_push"] = warm.run()[1]
    push(target / project["code"])
    seconds["push_to_code"] = warm.run()[1]
    if held:
        warm.call("remediation", "reopen", held)
    with_caches, seconds["new_advisory"] = warm.run()
    began = time.time()
    report, seconds["first_run"] = cold.run()
    listed = cold.call("list", "--all")["candidates"]
    offers = [one["created_at"] / 1000 - began for one in listed if one["verdict"] != "failed"]
    seconds["first_candidate"] = min(offers, default=seconds["first_run"])
    fixable = [one for one in report["findings"] if one["package"] and one.get("fixed_in")]
    return {
        "name": target.name,
        "ci_seconds": round(unit, 1),
        "ci_passes": ci_passes,
        **{step: round(seconds[step] / unit, 2) for step in STEPS},
        "packages": len({(one["path"], one["package"]["name"]) for one in fixable}),
        "funnel": dict(funnel_of(report)),
        "same_verdicts": verdicts(with_caches) == verdicts(report),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("list", type=Path, nargs="?", default=EXAMPLES / "projects.toml")
    parser.add_argument("--keep", type=Path, help="keep logs and results here, and go on from them")
    options = parser.parse_args()
    if options.list.parent == EXAMPLES:
        os.environ.setdefault("NIGHTMEND_ADVISORIES", f"{EXAMPLES}/advisories")
    elif corpus := os.environ.get("NIGHTMEND_CORPUS"):
        os.environ.setdefault("NIGHTMEND_ADVISORIES", f"{corpus}/advisories")
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        for project in tomllib.loads(options.list.read_text())["project"]:
            project["path"] = (options.list.parent / project["path"]).resolve()
            scratch = folder / project["path"].name
            if not (kept := scratch / "result.json").exists():
                shutil.rmtree(scratch, ignore_errors=True)
                result = measure(options.binary.resolve(), project, scratch, folder / ".shared")
                kept.write_text(json.dumps(result))
            rows.append(json.loads(kept.read_text()))
            print(json.dumps(rows[-1]), flush=True)
    funnel = sum((Counter(row["funnel"]) for row in rows), Counter[str]())
    figures = {
        "projects": len(rows),
        **{step: round(statistics.median(row[step] for row in rows), 2) for step in STEPS},
        "slowest_first_run": max(row["first_run"] for row in rows),
        "latest_first_candidate": max(row["first_candidate"] for row in rows),
        "verified_share": round(funnel[VERIFIED] / max(funnel.total(), 1), 3),
        "different_verdicts": [row["name"] for row in rows if not row["same_verdicts"]],
        "failing_ci": [row["name"] for row in rows if not row["ci_passes"]],
        "ratio": round(statistics.median(row["packages"] / row["first_run"] for row in rows), 1),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
