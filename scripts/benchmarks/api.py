"""Times each page and list at two sizes of fleet, and has 500 sockets follow one job.

One repository with 100 findings and a verified fix is made by nightmend, then copied in SQL.
"""

from __future__ import annotations

import argparse
import asyncio
import http.client
import json
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from fleet import Fleet, say, wait_until
from triage import sarif, trivy
from websockets.asyncio.client import connect

Json = dict[str, Any]

MAX_GROWTH = 3
REPEATS = 15
SOCKETS = 500
STEPS = 60
PAGE, LIST = "/p/default", "/api/v1/projects/default"
FILES = {
    "app.py": "import random\n\n\ndef make_token():\n    return random.choice('ab')\n",
    "tests/test_app.py": "import unittest\n\nimport app\n\n\nclass Cases(unittest.TestCase):\n"
    "    def test_token(self):\n        self.assertEqual(len(app.make_token()), 1)\n",
}
FILTERS = [
    "",
    "?severity=critical",
    "?status=code_review",
    "?type=code_fix&severity=medium",
    "?type=infrastructure",
    "?repository={repository}",
    "?search=library",
    "?search=svc000077",
    "?search=absent",
    "?owner=nobody",
    "?sort=newest",
    "?sort=due",
    "?sort=due&severity=low",
]
PATHS = [
    PAGE,
    *(f"{PAGE}/remediations{query}" for query in FILTERS),
    *(f"{PAGE}/{name}" for name in "inbox pull-requests repositories jobs fleet".split()),
    *(f"{PAGE}/{name}" for name in "settings tokens audit jobs?state=failed".split()),
    *(f"{PAGE}/{name}" for name in "jobs?state=running jobs?kind=publish".split()),
    f"{PAGE}/pull-requests?state=merged",
    f"{PAGE}/repositories?search=svc000077",
    *(f"{PAGE}/{name}s/{{{name}}}" for name in ("remediation", "candidate", "job")),
    *(f"{LIST}/{name}" for name in "repositories findings remediations candidates jobs".split()),
    *(f"{LIST}/{name}" for name in "pull-requests requests audit report".split()),
    f"{LIST}/findings?severity=critical",
    f"{LIST}/findings?severity=info",
    f"{LIST}/findings?repository={{repository}}",
    f"{LIST}/candidates?state=awaiting_approval",
    "/api/remediations?projectId=default",
    "/api/remediations?projectId=default&severity=high&order=desc",
    "/api/remediations?projectId=default&sort=updatedAt",
]


class Site:
    """An API process on a database of this many repositories."""

    def __init__(self, fleet: Fleet, repositories: int) -> None:
        self.fleet, folder = fleet, fleet.folder / "git/app"
        self.url = f"file://{folder}"
        for name, text in FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        git = "git -c user.name=bench -c user.email=bench@nightmend.example"
        subprocess.run(f"git init -q; git add .; {git} commit -qm one", shell=True, cwd=folder)
        fleet.env["NIGHTMEND_GIT_HOSTS"] = f"file://{folder.parent}"
        fleet.run("nightmend", "repo", "add", self.url)
        for name, report in {"trivy": trivy(range(90)), "code": sarif(9)}.items():
            (fleet.folder / name).write_text(json.dumps(report))
            fleet.run("nightmend", "import", str(fleet.folder / name), "--repo", self.url)
        fleet.run("nightmend", "run", self.url)
        self.ids = {
            name: fleet.sql(f"SELECT id FROM {table} LIMIT 1")
            for name, table in zip(
                ("repository", "remediation", "candidate", "job"),
                ("repositories", "remediations", "candidates", "jobs"),
            )
        }
        script = Path(__file__).with_name("multiply.sql").read_text()
        fleet.sql(script.replace("{count}", str(repositories - 1)))
        fleet.sql("VACUUM ANALYZE")
        self.size = {
            table: fleet.sql(f"SELECT COUNT(*) FROM {table}")
            for table in ("repositories", "findings", "remediations", "candidates", "jobs")
        }
        token = fleet.spawn("nightmend", "token", "create", "bench", "--role", "admin")
        self.headers = {"Authorization": f"Bearer {token.communicate()[0].strip()}"}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        fleet.spawn("nightmend", "api", "--listen", self.address)
        wait_until(lambda: f"listening on http://{self.address}" in fleet.log_tail(), 60)
        self.connection = http.client.HTTPConnection(self.address)

    def call(self, method: str, path: str, body: Json | None = None) -> bytes:
        headers = self.headers | {"Content-Type": "application/json"}
        self.connection.request(method, path, json.dumps(body) if body else None, headers)
        response = self.connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            sys.exit(f"{path} gave {response.status}: {answer[-500:]!r}\n{self.fleet.log_tail()}")
        return answer

    def milliseconds(self, path: str) -> float:
        start = time.perf_counter()
        self.call("GET", path.format(**self.ids))
        return 1000 * (time.perf_counter() - start)


def time_paths(small: Site, large: Site) -> dict[str, Json]:
    """Medians of requests taken in turns, so that both sizes meet the same machine."""
    times = {}
    for path in PATHS:
        pairs = [(small.milliseconds(path), large.milliseconds(path)) for _ in range(REPEATS)]
        low, high = (statistics.median(side) for side in zip(*pairs))
        times[path] = {
            "small": round(low, 1),
            "large": round(high, 1),
            "growth": round(high / low, 2),
        }
        say(f"{path} {json.dumps(times[path])}")
    return times


async def follow(site: Site) -> Json:
    """The sockets attach while the job waits, and then another process's worker runs it."""
    read = {"name": "github_read", "arguments": {"file_path": "app.py"}}
    script = site.fleet.folder / "script.json"
    script.write_text(json.dumps({"turns": [{"text": "Once more.", "calls": [read]}] * STEPS}))
    site.fleet.env["NIGHTMEND_MODEL_NAME"] = f"script/{script}"
    request = {"kind": "repair", "repository": site.ids["repository"], "issue": "Look around"}
    job = json.loads(site.call("POST", f"{LIST}/jobs", request))["id"]
    address = f"ws://{site.address}/ws/cypherfix-codefix"

    async def attach() -> Any:
        client = await connect(address, additional_headers=site.headers, proxy=None)
        for message in ({"type": "init"}, {"type": "attach", "job_id": job}, {"type": "ping"}):
            await client.send(json.dumps(message))
        await client.recv(), await client.recv()
        return client

    async def numbers(client: Any) -> list[int]:
        seen = []
        async for text in client:
            frame = json.loads(text)
            seen.append(frame.get("number"))
            if frame["type"] == "codefix_complete":
                break
        return seen

    clients = [await attach() for _ in range(SOCKETS)]
    site.fleet.spawn("nightmend", "worker", "--listen", "127.0.0.1:0")
    seen = await asyncio.wait_for(asyncio.gather(*map(numbers, clients)), 600)
    lag = time.time() - site.fleet.sql(f"SELECT finished_at FROM jobs WHERE id = '{job}'") / 1000
    await asyncio.gather(*(client.close() for client in clients))
    events = site.fleet.sql(f"SELECT COUNT(*) FROM events WHERE job_id = '{job}'")
    expected = list(range(1, events + 1))
    return {
        "sockets": len(seen),
        "events": events,
        "missed": sum(len(set(expected) - set(own)) for own in seen),
        "sockets_not_in_order": sum(own != expected for own in seen),
        "last_delivery_seconds": round(lag, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path)
    parser.add_argument("--repositories", type=int, default=10_000)
    arguments = parser.parse_args()
    with Fleet(arguments.binaries) as one, Fleet(arguments.binaries) as other:
        say("Filling the databases")
        small, large = Site(one, arguments.repositories // 10), Site(other, arguments.repositories)
        one.sql("CHECKPOINT")
        times = time_paths(small, large)
        followed = asyncio.run(follow(large))
    worst = max(times, key=lambda path: times[path]["growth"])
    result = {
        "size": large.size,
        "paths": len(times),
        "worst_growth": times[worst]["growth"],
        "worst_path": worst,
        "median_ms": statistics.median(one["large"] for one in times.values()),
        "slowest_page_ms": max(one["large"] for path, one in times.items() if PAGE in path),
        "over_100_ms": {path: one["large"] for path, one in times.items() if one["large"] > 100},
        **followed,
    }
    holds = result["worst_growth"] <= MAX_GROWTH and followed["sockets_not_in_order"] == 0
    print(json.dumps(result | {"targets_met": holds}))


if __name__ == "__main__":
    main()
