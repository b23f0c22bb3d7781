"""Drains no-op jobs through RabbitMQ and PostgreSQL, with nightmend and with Celery."""

from __future__ import annotations

import argparse
import json
import re
import statistics
import sys
import time
from pathlib import Path

from fleet import Fleet, say, wait_until

WORKERS, CONCURRENCY = 2, 32
# Processes and prefetch multiplier. Celery is credited with the best of them.
CELERY_SHAPES = [(2, 4), (2, 64), (4, 16), (8, 16)]

FINISHED_JOBS = """
INSERT INTO jobs (id, project_id, kind, payload, lane, urgency, state, attempts, max_attempts,
                  run_at, lease_token, worker, traceparent, result, created_at, finished_at)
SELECT '00000000-0000-7000-8000-' || lpad(to_hex(n), 12, '0'), 'default', 'drill', '{{}}', 'batch',
       4294967296, 'done', 1, 4, at, 1, 'earlier', repeat('0', 55), '{{"token":1}}', at, at
FROM generate_series(1, {count}) AS n, CAST(extract(epoch FROM now()) * 1000 AS BIGINT) AS at
"""


def nightmend_rate(fleet: Fleet, jobs: int) -> tuple[float, float]:
    """Jobs a second, from the first result to the last, and the share that came by the broker."""
    fleet.enqueue(jobs)
    fleet.sql("CHECKPOINT")
    since = int(time.time() * 1000)
    workers = [fleet.spawn("nightmend-bench", "work", f"worker{n}") for n in range(WORKERS)]
    scheduler = fleet.spawn("nightmend", "scheduler")
    if not wait_until(fleet.is_drained, 600):
        sys.exit(f"The queue did not drain.\n{fleet.log_tail()}")
    for process in [scheduler, *workers]:
        process.terminate()
    metrics = "".join(worker.communicate()[0] for worker in workers)
    by_broker = sum(map(int, re.findall(r'leases_total\{.*source="broker"\} (\d+)', metrics)))
    these = f"FROM jobs WHERE state = 'done' AND finished_at >= {since}"
    if fleet.sql(f"SELECT COUNT(*) {these}") != jobs:
        sys.exit(f"Not every job was done.\n{fleet.log_tail()}")
    millis = fleet.sql(f"SELECT MAX(finished_at) - MIN(finished_at) {these}")
    return jobs / millis * 1000, by_broker / jobs


def celery_rate(binaries: Path, jobs: int, processes: int, prefetch: int) -> float:
    with Fleet(binaries) as fleet:
        fleet.env["PEER_DATABASE_URL"] = fleet.database.replace("postgres:", "postgresql:", 1)
        fleet.env["PYTHONPATH"] += f":{Path(__file__).parent}"
        fleet.run(sys.executable, "-Bm", "celery_peer", str(jobs))
        fleet.sql("CHECKPOINT")
        worker = fleet.spawn(
            sys.executable,
            *"-Bm celery -A celery_peer worker --without-gossip --without-mingle".split(),
            *f"--without-heartbeat -c {processes} --prefetch-multiplier {prefetch}".split(),
        )
        results = "FROM celery_taskmeta WHERE status = 'SUCCESS'"
        if not wait_until(lambda: fleet.sql(f"SELECT COUNT(*) {results}") >= jobs, 600):
            sys.exit(f"Celery did not drain.\n{fleet.log_tail()}")
        worker.terminate()
        worker.wait()
        span = fleet.sql(f"SELECT MAX(date_done) - MIN(date_done) {results}")
        return jobs / span.total_seconds()


def idle_worker_mb(fleet: Fleet) -> float:
    """The peak resident size of the real `nightmend worker`, linked to all three services."""
    worker = fleet.spawn("nightmend", "worker")
    time.sleep(20)
    status = Path(f"/proc/{worker.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path)
    parser.add_argument("--jobs", type=int, default=20_000)
    parser.add_argument("--finished", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    peer_jobs = options.jobs // 4
    shapes = {shape: celery_rate(options.binaries, peer_jobs, *shape) for shape in CELERY_SHAPES}
    best = max(shapes, key=lambda shape: shapes[shape])
    say(f"Celery by processes and prefetch: { {k: round(v) for k, v in shapes.items()} }")
    celery: list[float] = []
    empty: list[float] = []
    full: list[float] = []
    shares = []
    with Fleet(options.binaries, queue_concurrency=CONCURRENCY) as crowded:
        crowded.sql(FINISHED_JOBS.format(count=options.finished))
        crowded.sql("VACUUM ANALYZE jobs")
        # In turns, so that a slow spell of the machine falls on all alike.
        for _ in range(options.runs):
            celery.append(celery_rate(options.binaries, peer_jobs, *best))
            with Fleet(options.binaries, queue_concurrency=CONCURRENCY) as fresh:
                for fleet, rates in ((fresh, empty), (crowded, full)):
                    rate, share = nightmend_rate(fleet, options.jobs)
                    rates.append(rate)
                    shares.append(share)
            say(f"Celery {celery[-1]:.0f}, nightmend {empty[-1]:.0f}, crowded {full[-1]:.0f}")
        memory = idle_worker_mb(crowded)
    peer, own, own_full = (statistics.median(rates) for rates in (celery, empty, full))
    result = {
        "jobs": options.jobs,
        "jobs_per_second": round(own),
        "celery_per_second": round(peer),
        "ratio": round(own / peer, 2),
        "finished_jobs": options.finished,
        "crowded_per_second": round(own_full),
        "crowded_share": round(own_full / own, 2),
        "least_share_by_broker": round(min(shares), 3),
        "idle_worker_mb": round(memory, 1),
        "celery_processes": best[0],
        "celery_prefetch": best[1],
    }
    print(json.dumps(result))
    met = own >= 3 * peer and own_full >= 0.8 * own and memory < 50 and min(shares) > 0.95
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
