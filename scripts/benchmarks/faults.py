"""Runs jobs under a seeded storm of faults, and counts what was lost or committed twice."""

from __future__ import annotations

import argparse
import json
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path

from fleet import REDIS, Fleet, broker, say, service, wait_until

WORKERS, CONCURRENCY, JOB_MILLIS = 4, 8, 800
MAX_RESCUE = 45

# The database itself notes each lease, expiry and result, whatever nightmend believes.
WITNESS = """
CREATE TABLE history (job TEXT, what TEXT, token BIGINT, at FLOAT);
CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE clock FLOAT := extract(epoch FROM clock_timestamp());
BEGIN
  IF NEW.crashes > OLD.crashes THEN
    INSERT INTO history VALUES (NEW.id, 'expired', OLD.lease_token, OLD.lease_expires_at / 1000.0);
  ELSIF NEW.state IN ('done', 'failed') THEN
    INSERT INTO history VALUES (NEW.id, NEW.state, NEW.lease_token, clock);
  ELSIF NEW.lease_token > OLD.lease_token THEN
    INSERT INTO history VALUES (NEW.id, 'leased', NEW.lease_token, clock);
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER witness AFTER UPDATE ON jobs FOR EACH ROW EXECUTE FUNCTION witness();
CREATE INDEX ON history (job);
"""
POISON = "payload::jsonb -> 'kills_its_worker' = 'true'"


class Storm:
    def __init__(self, fleet: Fleet, seed: int, lease: int) -> None:
        self.fleet, self.lease = fleet, lease
        self.random = random.Random(seed)
        self.roles: dict[str, subprocess.Popen[str]] = {}
        self.frozen: set[str] = set()
        self.over = threading.Event()

    def supervise(self) -> None:
        """Starts each role again when it dies, as an orchestrator would."""
        while True:
            for role in ["scheduler", *(f"worker{number}" for number in range(WORKERS))]:
                if role in self.roles and self.roles[role].poll() is None:
                    continue
                name = f"{role}-{len(self.fleet.processes)}"
                command = ["nightmend-bench", "work", name]
                self.roles[role] = self.fleet.spawn(
                    *(["nightmend", "scheduler"] if role == "scheduler" else command)
                )
            if self.over.wait(2):
                return

    def pause(self, least: float, most: float) -> None:
        time.sleep(self.random.uniform(least, most))

    def some_worker(self) -> str:
        return self.random.choice(sorted(self.roles.keys() - self.frozen - {"scheduler"}))

    def kill_worker(self) -> None:
        self.roles[self.some_worker()].kill()

    def freeze_worker(self) -> None:
        wait_until(lambda: len(self.frozen) < WORKERS // 2, 2 * self.lease)
        role = self.some_worker()
        process = self.roles[role]

        def thaw() -> None:
            process.send_signal(signal.SIGCONT)
            self.frozen.remove(role)

        self.frozen.add(role)
        process.send_signal(signal.SIGSTOP)
        threading.Timer(self.lease + self.random.uniform(2, 8), thaw).start()

    def kill_scheduler(self) -> None:
        self.roles["scheduler"].kill()

    def crash(self, name: str) -> None:
        service("stop", name)
        self.pause(0.5, 3)
        service("start", name)

    def restart_broker(self) -> None:
        self.crash("rabbitmq")

    def purge_queues(self) -> None:
        with broker() as connection:
            for lane in ("batch", "interactive"):
                queue, channel = f"{self.fleet.name}.drill.{lane}", connection.channel()
                channel.queue_declare(queue, durable=True, arguments={"x-queue-type": "quorum"})
                channel.queue_purge(queue)

    def flush_redis(self) -> None:
        subprocess.run(["redis-cli", "-u", REDIS, "flushall"], check=True, capture_output=True)

    def stop_redis(self) -> None:
        self.crash("redis")

    def restart_postgres(self) -> None:
        self.crash("postgres")

    def rage(self, rounds: int) -> Counter[str]:
        faults = rounds * [
            *(self.kill_worker, self.kill_worker, self.freeze_worker, self.kill_scheduler),
            *(self.restart_broker, self.purge_queues, self.flush_redis, self.stop_redis),
            self.restart_postgres,
        ]
        self.random.shuffle(faults)
        for fault in faults:
            # Every fault should meet jobs under way.
            if self.fleet.sql("SELECT COUNT(*) FROM jobs WHERE state = 'queued'") < 200:
                self.fleet.enqueue(200, sleep_millis=JOB_MILLIS, limited=True)
            self.pause(1, 3)
            say(fault.__name__.replace("_", " "))
            fault()
        return Counter(fault.__name__ for fault in faults)


def listen(fleet: Fleet) -> None:
    with broker() as connection:
        channel, exchange = connection.channel(), f"{fleet.name}.notices"
        channel.exchange_declare(exchange, "topic", durable=True)
        channel.queue_declare(fleet.name, durable=True, arguments={"x-queue-type": "quorum"})
        channel.queue_bind(fleet.name, exchange, "job.done.#")


def notices_heard(fleet: Fleet) -> dict[str, set[str]]:
    """The ids of the distinct `job.done` notices, by job."""
    heard = defaultdict(set)
    with broker() as connection:
        channel = connection.channel()
        waiting = channel.queue_declare(fleet.name, passive=True).method.message_count
        channel.basic_qos(prefetch_count=500)
        messages = channel.consume(fleet.name, inactivity_timeout=10)
        for _, (delivery, _, body) in zip(range(waiting), messages):
            if delivery is None:
                break
            notice = json.loads(body)
            heard[notice["data"]["id"]].add(notice["id"])
            channel.basic_ack(delivery.delivery_tag)
    return heard


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="one of each fault, and brief leases")
    options = parser.parse_args()
    least, rounds, lease = (300, 1, 5) if options.short else (5000, 4, 30)
    with Fleet(options.binaries, queue_concurrency=CONCURRENCY, queue_lease_seconds=lease) as fleet:
        fleet.sql(WITNESS)
        listen(fleet)
        fleet.enqueue(50, sleep_millis=JOB_MILLIS)
        fleet.enqueue(1, sleep_millis=JOB_MILLIS // 2, kills_its_worker=True)
        fleet.enqueue(least - 50, sleep_millis=JOB_MILLIS, limited=True)
        storm, started = Storm(fleet, options.seed, lease), time.monotonic()
        supervisor = threading.Thread(target=storm.supervise)
        supervisor.start()
        try:
            faults = storm.rage(rounds)
            wait_until(lambda: not storm.frozen and fleet.is_drained(), 600)
        finally:
            storm.over.set()
            supervisor.join()
        heard = notices_heard(fleet)
        jobs = fleet.enqueued - 1
        # From a lost lease's last renewal, which came before the fault, to the job's next start.
        rescue = fleet.sql(
            f"""SELECT MAX({lease} - lost.at + (SELECT MIN(at) FROM history WHERE job = lost.job
                    AND (what = 'leased' AND token > lost.token OR what = 'failed')))
                FROM history AS lost WHERE what = 'expired'"""
        )
        result = {
            "jobs": jobs,
            "faults": sum(faults.values()),
            "lost": jobs - fleet.sql("SELECT COUNT(*) FROM jobs WHERE state = 'done'"),
            "duplicated": fleet.sql(
                "SELECT COUNT(*) - COUNT(DISTINCT job) FROM history WHERE what = 'done'"
            ),
            "rescue_seconds": round(rescue, 1),
            "rescued": fleet.sql("SELECT COUNT(*) FROM history WHERE what = 'expired'"),
            "results_from_lost_leases": fleet.sql(
                "SELECT COUNT(*) FROM jobs WHERE (result::jsonb -> 'token')::int <> lease_token"
            ),
            "notices_lost": jobs - len(heard),
            "notices_duplicated": sum(len(ids) - 1 for ids in heard.values()),
            "worker_killer": fleet.sql(f"SELECT state FROM jobs WHERE {POISON}"),
            "by_fault": dict(faults),
            "lease_seconds": lease,
            "seconds": round(time.monotonic() - started),
            "seed": options.seed,
        }
        harms = "lost duplicated results_from_lost_leases notices_lost notices_duplicated".split()
        sound = not any(result[harm] for harm in harms) and result["worker_killer"] == "failed"
        if not sound:
            say(fleet.log_tail())
    print(json.dumps(result))
    # The short run is a test, and a test does not judge speed.
    sys.exit(0 if sound and (options.short or rescue <= MAX_RESCUE) else 1)


if __name__ == "__main__":
    main()
