"""The Celery app, for `postsort worker` and for `celery -A postsort.worker.app`.

Importing it opens the database of the settings, since the queue is named after that.
"""

import socket
import uuid
from typing import Any

from celery import signals

from postsort.shared import settings
from postsort.shared.cores import tune_process
from postsort.shared.store.database import open_database
from postsort.shared.transport.broker import Broker
from postsort.worker.heartbeat import Heartbeat
from postsort.worker.logs import NODE_PREFIX, start_logging, worker_name
from postsort.worker.remote_control import RemoteControl
lazy from postsort.worker.batch import prepare

tune_process(threads=False)
_database = open_database()
_broker = Broker(settings.BROKER_URL.text(), _database.identity())

app = _broker.celery
app.conf.update(
    include=["postsort.worker.tasks"],
    worker_enable_remote_control=False,  # RemoteControl takes the place of Celery's own step.
    worker_enable_prefetch_count_reduction=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_prefetch_multiplier=2,
    worker_redirect_stdouts=False,
)
app.steps["consumer"].add(RemoteControl)


@signals.worker_init.connect  # type: ignore[untyped-decorator]
def _before_the_pool_starts(sender: Any, **_: object) -> None:
    prepare()
    heartbeat = Heartbeat(_database, _broker, worker_name(sender.hostname), sender.concurrency)
    signals.worker_ready.connect(heartbeat.start, weak=False)
    signals.worker_shutting_down.connect(heartbeat.stop_soon, weak=False)
    signals.worker_shutdown.connect(lambda **_: heartbeat.exit(sender.exitcode or 0), weak=False)


def run_worker(concurrency: int) -> None:
    start_logging()
    app.Worker(
        hostname=f"{NODE_PREFIX}{socket.gethostname()}-{uuid.uuid4().hex[:6]}",
        pool="prefork",
        concurrency=concurrency,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
    ).start()
