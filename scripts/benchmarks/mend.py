"""Runs the main job on real projects with no model, and prints where their fixable findings end.

`--checks` names a folder with one program for each project, named like the project's folder.
Run in a copy of the project, outside nightmend, it installs and tests it by its own instructions,
and prints each passing test's name on a line. It must set any variable that a fix moves a secret
to. Without `--checks`, nothing is known of `false_verified`.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

VERIFIED = "verified"
CAUSES = {
    "no test reaches the change": "no test reaches",
    "the fix is past a limit that the project states": "the project supports|the cut-off",
    "a file would be left out of step": "would keep the old code",
    "the project has no tests": "has no tests|no project with tests",
    "the base does not build": "base does not build",
    "the base's tests do not pass": "on the base|base's tests",
    "the tests do not install it": "do not install|does not lock",
    "the search was stopped first": "limit of test runs",
    "the fix is too young": "min_release_days",
    "every fix brings another advisory": "no stable published|new finding|no_new_findings",
    "no parent allows the fix": "no later release|no published version",
    "the upgrade breaks the linter": "linter now",
    "the upgrade breaks the project": r"fails|no longer|does not build|is now skipped",
}


@dataclass
class Project:
    name: str
    funnel: Counter[str]
    seconds: float
    ran_tests: bool
    loaded: int
    # None where there is no outside check.
    testable: bool | None = None
    broken: int = 0


def cause_of(reason: str) -> str:
    known = (cause for cause, words in CAUSES.items() if re.search(words, reason))
    return next(known, "the upgrade does not resolve" if reason else "it was not tried")


def funnel_of(report: Json) -> Counter[str]:
    owner = {one: work["id"] for work in report["remediations"] for one in work["findings"]}
    candidates = report["candidates"]
    left = report.get("left_out", []) + [one for each in candidates for one in each["left_out"]]
    reasons = {one["remediation"]: one["reason"] for one in left}
    claimed = {one: each for each in candidates for one in each["findings"]}
    funnel: Counter[str] = Counter()
    for finding in report["findings"]:
        if finding["kind"] != "dependency" or not finding.get("fixed_in"):
            continue
        candidate = claimed.get(finding["fingerprint"], {})
        if candidate.get("verdict") == VERIFIED:
            funnel[VERIFIED] += 1
        elif candidate.get("verdict") == "unverifiable":
            funnel[cause_of(candidate["reason"])] += 1
        else:
            reason = reasons.get(owner.get(finding["fingerprint"]), candidate.get("reason", ""))
            funnel[cause_of(reason)] += 1
    return funnel


def loaded(report: Json) -> int:
    """The verified findings whose own package the tests loaded. One such verifies a whole patch."""
    fixed = {
        (finding, move["package"])
        for candidate in report["candidates"]
        if candidate["verdict"] == VERIFIED
        for move in candidate["moves"]
        if move["exercised"] in ("yes", "partly")
        for finding in candidate["findings"]
    }
    fixable = (one for one in report["findings"] if one["package"] and one.get("fixed_in"))
    return sum((one["fingerprint"], one["package"]["name"]) in fixed for one in fixable)


def ran_tests(candidate: Json) -> bool:
    regression = next(gate for gate in candidate["gates"] if gate["name"] == "regression")
    return regression["outcome"] in ("passed", "failed") or candidate["exercised"] == "no"


def unmasked(patch: str, target: Path) -> str:
    """With the base's own lines where a secret was masked, so that git can apply it."""
    lines, path = patch.split("\n"), ""
    for place, line in enumerate(lines):
        path = line.removeprefix("--- a/") if line.startswith("--- a/") else path
        parts = re.split(r"REDACTED_[0-9a-f]+_", line[1:])
        if len(parts) > 1 and line[0] in " -":
            pattern = "^" + ".+".join(map(re.escape, parts)) + "$"
            found = re.search(pattern, (target / path).read_bytes().decode(), re.MULTILINE)
            lines[place] = line[0] + found[0] if found else line
    return "\n".join(lines)


def passing(check: Path, target: Path, patch: str) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(target, Path(folder) / target.name, symlinks=True)
        if patch:
            plain = unmasked(patch, target).encode()
            subprocess.run(["git", "apply", "-"], input=plain, cwd=copy, check=True)
        said = subprocess.run([check], cwd=copy, stdout=subprocess.PIPE, text=True).stdout
    return Counter(said.splitlines())


def mend(options: argparse.Namespace, target: Path) -> Project:
    kept = options.reports / f"{target.name}.json"
    if not kept.exists():
        started = time.monotonic()
        env = {**os.environ, "NIGHTMEND_MODEL_NAME": ""}
        command = [options.binary, "run", target, "--format", "json", "--retry"]
        with kept.with_suffix(".log").open("w") as log:
            said = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=log).stdout
        if not said:
            sys.exit(kept.with_suffix(".log").read_text())
        report = json.loads(said)["repositories"][0]
        kept.write_text(json.dumps({**report, "seconds": time.monotonic() - started}))
    report = json.loads(kept.read_text())
    candidates = report["candidates"]
    tested = any(map(ran_tests, candidates))
    project = Project(target.name, funnel_of(report), report["seconds"], tested, loaded(report))
    check = options.checks and options.checks.resolve() / target.name
    if check and check.exists():
        before = passing(check, target, "")
        project.testable = bool(before)
        for candidate in candidates:
            if before and candidate["verdict"] == VERIFIED:
                lost = before - passing(check, target, candidate["diff"])
                project.broken += bool(lost)
                for name in list(lost)[:5]:
                    print(f"{target.name} no longer passes {name}", flush=True)
    verified, fixable = project.funnel[VERIFIED], project.funnel.total()
    outside = {None: "not checked", True: "checked", False: "not testable"}[project.testable]
    print(
        f"{target.name:36} {verified:3} of {fixable:3} verified, {project.loaded:3} loaded, "
        f"{project.seconds:4.0f} s, "
        f"tests {'ran' if tested else 'did not run'}, {outside} outside",
        flush=True,
    )
    return project


def share(projects: list[Project]) -> float | None:
    fixable = sum(one.funnel.total() for one in projects)
    return round(sum(one.funnel[VERIFIED] for one in projects) / fixable, 3) if fixable else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("targets", type=Path, nargs="+", help="folders")
    parser.add_argument("--checks", type=Path)
    parser.add_argument("--reports", type=Path, help="keep reports here, and go on from them")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        os.environ.setdefault("NIGHTMEND_HOME", f"{scratch}/home")
        if corpus := os.environ.get("NIGHTMEND_CORPUS"):
            os.environ.setdefault("NIGHTMEND_ADVISORIES", f"{corpus}/advisories")
        options.reports = options.reports or Path(scratch)
        options.reports.mkdir(parents=True, exist_ok=True)
        projects = list(pool.map(lambda one: mend(options, one.resolve()), options.targets))
    funnel = sum((one.funnel for one in projects), Counter[str]())
    for cause, number in funnel.most_common():
        print(f"{number:5}  {cause}")
    testable = [one for one in projects if one.testable and one.funnel]
    checked = any(one.testable is not None for one in projects)
    figures = {
        "projects": len(projects),
        "fixable": funnel.total(),
        "funnel": dict(funnel.most_common()),
        "verified_and_loaded": sum(one.loaded for one in projects),
        "testable_projects": len(testable) if checked else None,
        "tested_projects": sum(one.ran_tests for one in (testable if checked else projects)),
        "verified_share": share(testable),
        "verified_share_of_all": share(projects),
        "false_verified": sum(one.broken for one in projects) if checked else None,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
