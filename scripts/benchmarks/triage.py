"""Times the import, correlation, ranking and storing of 10,000 findings, and of ten times as many.

A quarter each come from trivy, grype, a SARIF code scanner and nuclei. trivy and grype agree on
half of theirs, and the code and web findings gather by file and by route.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MAX_FOR_TEN_TIMES = 12
MAX_MB = 500
SEVERITIES = ["critical", "high", "medium", "low"]
WEAKNESSES = [22, 78, 79, 89, 502, 918]
FLAWS_A_PACKAGE = FLAWS_A_FILE = 5


def flaw(number: int) -> tuple[str, str, str, float]:
    """Its CVE, package, severity and score."""
    chance = random.Random(number)
    package = f"library-{number // FLAWS_A_PACKAGE}"
    score = chance.randint(20, 100) / 10
    return f"CVE-2031-{100_000 + number}", package, chance.choice(SEVERITIES), score


def trivy(numbers: range) -> Json:
    flaws = [
        {
            "VulnerabilityID": cve,
            "PkgName": package,
            "InstalledVersion": "1.0.0",
            "FixedVersion": "1.0.1",
            "Severity": severity.upper(),
            "Title": f"{package} mishandles a crafted request, which may exhaust its memory",
            "CVSS": {"nvd": {"V3Score": score}},
        }
        for cve, package, severity, score in map(flaw, numbers)
    ]
    result = {"Target": "package-lock.json", "Type": "npm", "Vulnerabilities": flaws}
    return {"SchemaVersion": 2, "ArtifactName": ".", "Results": [result]}


def grype(numbers: range) -> Json:
    matches = [
        {
            "vulnerability": {
                "id": cve,
                "severity": severity,
                "description": f"A crafted request may exhaust the memory of {package}",
                "fix": {"versions": ["1.0.1"], "state": "fixed"},
            },
            "artifact": {
                "name": package,
                "version": "1.0.0",
                "type": "npm",
                "locations": [{"path": "/package-lock.json"}],
            },
        }
        for cve, package, severity, _ in map(flaw, numbers)
    ]
    return {"matches": matches, "descriptor": {"name": "grype"}}


def sarif(count: int) -> Json:
    rules = [
        {"id": f"weakness-{cwe}", "properties": {"tags": [f"external/cwe/cwe-{cwe}"]}}
        for cwe in WEAKNESSES
    ]
    results = [
        {
            "ruleId": rules[number % len(rules)]["id"],
            "level": "error",
            "message": {"text": f"The value of field {number} reaches a sink unchecked"},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": f"/ci/work/app/m{number // FLAWS_A_FILE}.py"},
                        "region": {"startLine": 1 + number % FLAWS_A_FILE},
                    }
                }
            ],
        }
        for number in range(count)
    ]
    run = {"tool": {"driver": {"name": "checker", "rules": rules}}, "results": results}
    return {"version": "2.1.0", "runs": [run]}


def nuclei(count: int) -> list[Json]:
    return [
        {
            "template-id": f"check-{number % 200}",
            "info": {"name": f"Check {number % 200}", "severity": SEVERITIES[number % 4]},
            "type": "http",
            "host": f"https://site{number // 50}.example",
            "matched-at": f"https://site{number // 50}.example/page{number}",
        }
        for number in range(count)
    ]


def write_inputs(folder: Path, findings: int) -> list[Path]:
    each = findings // 4
    (folder / "repository/app").mkdir(parents=True)
    for number in range(each // FLAWS_A_FILE):
        lines = (f"field_{line} = {number}\n" for line in range(FLAWS_A_FILE))
        (folder / f"repository/app/m{number}.py").write_text("".join(lines))
    reports = {
        "trivy.json": trivy(range(each)),
        "grype.json": grype(range(each // 2, each // 2 + each)),
        "code.sarif": sarif(each),
        "nuclei.json": nuclei(each),
    }
    for name, report in reports.items():
        (folder / name).write_text(json.dumps(report))
    return [folder / name for name in reports]


def timed(command: list[str], environment: dict[str, str]) -> tuple[float, float]:
    """Seconds and peak megabytes. GNU time is between, or a child would inherit this one's peak."""
    start = time.perf_counter()
    ran = subprocess.run(
        ["time", "--format", "%M", *command],
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    if ran.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{ran.stderr}")
    return time.perf_counter() - start, int(ran.stderr.split()[-1]) / 1024


def measure(nightmend: str, findings: int) -> Json:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        reports, repository = write_inputs(folder, findings), str(folder / "repository")
        environment = {name: value for name, value in os.environ.items() if "NIGHTMEND" not in name}
        environment["NIGHTMEND_HOME"] = str(folder / "home")
        # An empty folder, so that nothing is downloaded.
        (folder / "advisories").mkdir()
        environment["NIGHTMEND_ADVISORIES"] = str(folder / "advisories")
        imports = [
            timed([nightmend, "import", str(report), "--repo", repository], environment)
            for report in reports
        ]
        scan, first, second = (
            timed([nightmend, command, repository], environment)
            for command in ("scan", "run", "run")
        )
        database = sqlite3.connect(folder / "home/nightmend.db")
        stored = {
            table: database.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0]
            for table in ("findings", "remediations")
        }
    return {
        "records": findings,
        **stored,
        "import_seconds": round(sum(seconds for seconds, _ in imports), 2),
        "scan_seconds": round(scan[0], 2),
        "first_run_seconds": round(first[0], 2),
        "second_run_seconds": round(second[0], 2),
        "peak_mb": round(max(peak for _, peak in [*imports, scan, first, second])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nightmend")
    parser.add_argument("--findings", type=int, default=100_000)
    arguments = parser.parse_args()
    small, large = (measure(arguments.nightmend, arguments.findings // part) for part in (10, 1))
    growth = {
        step: round(large[f"{step}_seconds"] / small[f"{step}_seconds"], 1)
        for step in ("import", "scan", "first_run", "second_run")
    }
    holds = max(growth.values()) <= MAX_FOR_TEN_TIMES and large["peak_mb"] < MAX_MB
    result = {"small": small, "large": large, "growth": growth, "peak_mb": large["peak_mb"]}
    print(json.dumps(result | {"targets_met": holds}))


if __name__ == "__main__":
    main()
