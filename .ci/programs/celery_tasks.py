"""A Celery worker and its caller: a result, a retry, and countdowns that hold up no other task."""

import os
import subprocess
import sys
import time

from celery import Celery
from kombu import Queue

QUEUE_TYPE = os.environ["QUEUE_TYPE"]
PATIENCE_SECONDS = 40
# CI runs as root, of which Celery warns.
WORKER_ENV = {**os.environ, "PYTHONWARNINGS": "ignore:::celery.platforms"}

app = Celery("tasks", broker=os.environ["AMQP_URL"], backend="rpc://")
app.conf.update(
    task_queues=[Queue(QUEUE_TYPE, queue_arguments={"x-queue-type": QUEUE_TYPE})],
    task_default_queue=QUEUE_TYPE,
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    broker_transport_options={"confirm_publish": True},
)


@app.task(name="add")
def add(a, b):
    return a + b


@app.task(name="flaky", bind=True)
def flaky(self):
    if self.request.retries < 2:
        raise self.retry(countdown=0.1)
    return self.request.retries


@app.task(name="now")
def now():
    return time.time()


def call():
    assert add.delay(2, 3).get(PATIENCE_SECONDS) == 5
    assert flaky.delay().get(PATIENCE_SECONDS) == 2
    sent_at = time.time()
    assert now.apply_async(countdown=1).get(PATIENCE_SECONDS) >= sent_at + 1

    # The worker holds these unacknowledged, and gets more only if its raised prefetch reaches the running consumer.
    for _ in range(3):
        now.apply_async(countdown=600)
    assert add.delay(1, 1).get(PATIENCE_SECONDS) == 2
    assert app.control.ping(timeout=PATIENCE_SECONDS, limit=1)


if sys.argv[1:] == ["work"]:
    app.worker_main(["--quiet", "worker", "--concurrency=1", "--loglevel=error"])
else:
    worker = subprocess.Popen([sys.executable, __file__, "work"], env=WORKER_ENV)
    try:
        call()
    finally:
        worker.terminate()
        worker.wait()
