"""Celery's remote control, which `celery inspect` and Flower use."""

from typing import Any

from celery.worker.consumer.control import Control
from redis import ResponseError

_RETRY_SECONDS = 5


class RemoteControl(Control):  # type: ignore[misc]
    """To start listening is a write. If a full Redis refuses it, the worker sorts meanwhile.

    With Celery's own step the worker would wait for room, which only its sorting can make.
    """

    def __init__(self, consumer: Any, **options: Any) -> None:
        super().__init__(consumer, **options)
        self.start = self._listen

    def include_if(self, consumer: Any) -> bool:
        return True

    def _listen(self, consumer: Any) -> None:
        connection = consumer.connection

        def retry() -> None:
            if consumer.connection is connection:  # A new connection starts this step anew.
                self._listen(consumer)

        try:
            self.box.start(consumer)
        except ResponseError:
            self.box.stop(consumer)
            consumer.timer.call_after(_RETRY_SECONDS, retry)
