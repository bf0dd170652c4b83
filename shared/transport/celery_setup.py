"""How Celery is set up, for those who send calls and for the workers that take them."""

from typing import Any

from celery import Celery
from kombu.entity import Queue

from postsort.shared.transport.redis_address import TIMEOUTS, RedisAddress


def celery_app(address: RedisAddress, queue_name: str) -> Any:
    # Declaring a queue is a write. A full Redis would refuse it, and no worker could empty Redis.
    queue = Queue(queue_name, routing_key=queue_name, no_declare=True)  # type: ignore[no-untyped-call]
    app = Celery("postsort", set_as_current=False, fixups=[])
    app.conf.update(
        # Unlike broker_url, these two do not give way to a CELERY_BROKER_URL of another project.
        broker_read_url=address.plain_url,
        broker_write_url=address.plain_url,
        broker_use_ssl=address.tls or False,
        # The ledger is the one way of recovery. Kombu's own record of unacknowledged
        # messages would only stop the worker when Redis is full.
        broker_transport_options=TIMEOUTS | {"ack_emulation": False, "max_retries": 1},
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        task_queues=[queue],
        task_default_queue=queue_name,
        task_ignore_result=True,
        task_publish_retry=False,
    )
    return app
