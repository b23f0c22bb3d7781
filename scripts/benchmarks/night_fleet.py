"""An API, a scheduler and workers that triage the generated repositories. Fixes stay queued."""

from __future__ import annotations

import json
import socket
import sys
import time
import urllib.request
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, Callable

from estate.host import Host
from estate.repositories import Repository
from fleet import SCRATCH, Fleet, wait_until
from usage import cpu_seconds, peak_mb

Json = dict[str, Any]

WORKERS, CONCURRENCY = 2, 4
ASKED_FOR = 20
ADVISORY = "BENCH-1"
FEEDS = "SELECT COUNT(*) FROM shared_files WHERE name LIKE 'advisories-threats%'"
# By the indexes, so that looking costs the fleet next to nothing.
BUSY = """SELECT EXISTS (SELECT FROM jobs WHERE state = 'running') OR EXISTS (
    SELECT FROM jobs WHERE project_id = 'default' AND state = 'queued' AND kind = 'triage')"""


class NightFleet(Fleet):
    def __init__(self, binaries: Path, feeds: Path, host: Host, repositories: list[Repository]):
        super().__init__(binaries, git_hosts=host.url)
        self.sql("SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off")
        self.host, self.repositories = host, repositories
        self.packs_at_start = host.counts()["packs"]
        for file in filter(Path.is_file, feeds.rglob("*")):
            link = self.folder / "advisories" / file.relative_to(feeds)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
        urls = self.folder / "urls"
        urls.write_text("".join(f"{host.url}/{one.name}\n" for one in repositories))
        self.output("repo", "add", "--file", str(urls))
        self.token = self.output("token", "create", "bench", "--role", "admin").strip()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        self.pids = {
            "api": [self.spawn("nightmend", "api", "--listen", self.address).pid],
            "scheduler": [self.spawn("nightmend", "scheduler").pid],
        }
        # As in a real fleet, the workers get the advisories from the scheduler, and share no disk.
        del self.env["NIGHTMEND_ADVISORIES"]
        self.pids["worker"] = [self.start_worker(number) for number in range(WORKERS)]
        self.wait(lambda: self.sql(FEEDS) and self.sql("SELECT COUNT(*) FROM workers") == WORKERS)

    def __enter__(self) -> NightFleet:
        return self

    def output(self, *arguments: str) -> str:
        process = self.spawn("nightmend", *arguments)
        said = process.communicate()[0]
        return said if process.returncode == 0 else sys.exit(self.log_tail())

    def start_worker(self, number: int) -> int:
        self.env["NIGHTMEND_HOME"] = str(self.folder / f"worker-{number}")
        options = f"--kinds triage --concurrency {CONCURRENCY}".split()
        return self.spawn("nightmend", "worker", *options).pid

    def wait(self, condition: Callable[[], object]) -> None:
        if not wait_until(condition, 300 + len(self.repositories)):
            sys.exit(f"The fleet is stuck.\n{self.log_tail()}")

    def require(self, query: str, expected: int) -> None:
        if (found := self.sql(f"SELECT COUNT(*) FROM {query}")) != expected:
            sys.exit(f"{found} rows, not {expected}, in {query}\n{self.log_tail()}")

    def meters(self) -> dict[str, float]:
        postmaster = (SCRATCH / "postgres/data/postmaster.pid").read_text().split()[0]
        pids = self.pids | {
            "postgres": [int(postmaster)],
            "rabbitmq": [int((SCRATCH / "rabbitmq/pid").read_text())],
            "git_host": [self.host.process.pid or 0],
        }
        cpu = {f"{name}_cpu": sum(map(cpu_seconds, own)) for name, own in pids.items()}
        written = self.sql("SELECT CAST(pg_current_wal_lsn() - '0/0' AS FLOAT) / 1048576")
        return {**self.host.counts(), **cpu, "wal_mb": written}

    def measure(self, phase: Callable[[], Json]) -> Json:
        before = self.meters()
        figures = phase()
        return figures | {name: round(now - before[name], 1) for name, now in self.meters().items()}

    def night(self, number: int, meanwhile: Callable[[], Json]) -> Json:
        for one in self.repositories:
            one.move_to(self.host.server.folder, number)
        # The slot was half a day ago, so that it comes again in no run.
        cron = f"{number} {(time.gmtime().tm_hour + 12) % 24} * * *"
        self.output("schedule", "set", "nightly", cron, "--window-minutes", "0")
        self.sql("UPDATE schedules SET last_slot = last_slot - 86400000")
        self.wait(lambda: self.sql("SELECT COUNT(*) FROM nights") > number)
        figures = meanwhile()
        self.wait(lambda: not self.sql(BUSY))
        start = self.sql("SELECT MAX(started_at) FROM nights")
        self.require("jobs WHERE kind = 'triage' AND (state <> 'done' OR attempts > 1)", 0)
        self.require(
            f"scans WHERE status = 'complete' AND scanned_at >= {start}", len(self.repositories)
        )
        commits = json.dumps([one.commits[number] for one in self.repositories])
        heads = f"SELECT json_array_elements_text('{commits}')"
        self.require(
            f"scans WHERE document::json #>> '{{base,commit}}' IN ({heads})", len(self.repositories)
        )
        end = self.sql("SELECT MAX(finished_at) FROM jobs WHERE kind = 'triage'")
        return {"seconds": round((end - start) / 1000, 1), **figures}

    def first_night(self) -> Json:
        return self.night(0, self.ask_now_and_then)

    def second_night(self) -> Json:
        return self.night(1, dict)

    def ask_now_and_then(self) -> Json:
        """A person asks for a triage each time that the night has come a step further."""
        asked, step = {}, len(self.repositories) // (ASKED_FOR + 2)

        def has_sent(packs: int) -> bool:
            return self.host.counts()["packs"] - self.packs_at_start >= packs

        for number in range(1, ASKED_FOR + 1):
            self.wait(partial(has_sent, number * step))
            name = self.repositories[-number].name
            repository = self.sql(
                f"SELECT id FROM repositories WHERE location = '{self.host.url}/{name}'"
            )
            request = urllib.request.Request(
                f"http://{self.address}/api/v1/projects/default/jobs",
                json.dumps({"kind": "triage", "repository": repository}).encode(),
                {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"},
            )
            moment = time.time()
            with urllib.request.urlopen(request) as answer:
                asked[json.load(answer)["id"]] = moment
        waits = []
        for job, moment in asked.items():
            first_event = f"SELECT MIN(created_at) FROM events WHERE job_id = '{job}'"
            self.wait(partial(self.sql, first_event))
            waits.append(self.sql(first_event) / 1000 - moment)
        return {
            "median_start_seconds": round(median(waits), 2),
            "slowest_start_seconds": round(max(waits), 2),
        }

    def new_advisory(self, package: str) -> Json:
        """Timed from when the scheduler could first have read it."""
        events = [{"introduced": "0"}, {"fixed": "2.0.0"}]
        affected = {
            "package": {"ecosystem": "npm", "name": package},
            "ranges": [{"type": "SEMVER", "events": events}],
        }
        record = {"id": ADVISORY, "summary": "A new flaw", "affected": [affected]}
        stamp = "SELECT sha256 FROM shared_files WHERE name LIKE 'advisories-npm%'"
        old, start = self.sql(stamp), time.time()
        (self.folder / "record").write_text(json.dumps(record))
        (self.folder / "record").rename(self.folder / f"advisories/osv/npm/{ADVISORY}.json")
        self.wait(lambda: self.sql(stamp) != old)
        self.wait(lambda: not self.sql(BUSY))
        seconds, exposed = time.time() - start, sum(one.is_exposed for one in self.repositories)
        self.require(f"findings WHERE state = 'seen' AND document LIKE '%\"{ADVISORY}\"%'", exposed)
        return {"seconds": round(seconds, 1), "repositories": exposed}

    def footprint(self) -> Json:
        mirrors = (
            file.stat().st_blocks for file in self.folder.glob("worker-*/cache/mirrors/**/*")
        )
        size = "pg_total_relation_size(relid) / 1048576"
        sizes = f"SELECT json_object_agg(relname, {size}) FROM pg_stat_user_tables WHERE {size} > 4"
        return {
            "findings": self.sql("SELECT COUNT(*) FROM findings"),
            "fixes_queued": self.sql("SELECT COUNT(*) FROM jobs WHERE kind = 'codefix'"),
            "database_mb": self.sql("SELECT pg_database_size(current_database()) / 1048576"),
            "large_tables_mb": self.sql(sizes),
            "mirrors_mb": sum(mirrors) // 2048,
            "peak_mb": {role: round(max(map(peak_mb, pids))) for role, pids in self.pids.items()},
        }
