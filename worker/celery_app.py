"""How Celery is set up to take a broker's calls."""

from typing import Any

from celery import Celery
from kombu.entity import Queue

from postsort.shared.transport.broker import TIMEOUTS, Broker


def celery_app(broker: Broker) -> Any:
    # Undeclared, since declaring is a write: a full Redis must let a new worker empty it.
    queue = Queue(broker.queue, routing_key=broker.queue, no_declare=True)  # type: ignore[no-untyped-call]
    app = Celery("postsort", set_as_current=False, fixups=[])
    app.conf.update(
        broker_read_url=broker.url,
        broker_write_url=broker.url,
        # The ledger is the one way of recovery. Kombu's own record of unacknowledged
        # messages would only stop the worker when Redis is full.
        broker_transport_options=TIMEOUTS | {"ack_emulation": False, "max_retries": 1},
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        task_queues=[queue],
        task_default_queue=broker.queue,
        task_ignore_result=True,
        worker_enable_remote_control=False,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_prefetch_multiplier=2,
    )
    return app
