"""Celery with late acks and results in PostgreSQL. Run as a script, it enqueues no-op tasks."""

import os
import sys

from celery import Celery

app = Celery(
    broker=os.environ["NIGHTMEND_BROKER_URL"], backend=f"db+{os.environ['PEER_DATABASE_URL']}"
)
app.conf.update(
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    task_default_queue=os.environ["NIGHTMEND_BROKER_PREFIX"],
    worker_enable_remote_control=False,
)


@app.task(name="nothing")
def nothing() -> None:
    return None


if __name__ == "__main__":
    # Its tables are made on first use, which workers would race to do.
    app.backend.ResultSession().close()
    for _ in range(int(sys.argv[1])):
        nothing.delay()
