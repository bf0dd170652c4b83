"""Which workers are alive: each renews its own row."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from postsort.shared.store.clock import lease_holds, now
from postsort.shared.store.tables import workers


@dataclass(frozen=True)
class LiveWorker:
    name: str
    host: str
    concurrency: int
    started_at: datetime


def report_alive(
    connection: sa.Connection, name: str, host: str, concurrency: int, seconds: float
) -> None:
    renewal = workers.update().where(workers.c.name == name).values(alive_until=now(seconds))
    if not connection.execute(renewal).rowcount:
        connection.execute(workers.delete().where(workers.c.alive_until < now(-3600)))
        times = {"started_at": now(), "alive_until": now(seconds), "lease_seconds": seconds}
        insert = workers.insert().values(name=name, host=host, concurrency=concurrency, **times)
        connection.execute(insert)


def sign_off(connection: sa.Connection, name: str) -> None:
    connection.execute(workers.delete().where(workers.c.name == name))


def live_workers(connection: sa.Connection) -> list[LiveWorker]:
    query = sa.select(*workers.c["name", "host", "concurrency", "started_at"])
    query = query.where(lease_holds(workers.c.alive_until, workers.c.lease_seconds)).order_by(
        workers.c.name
    )
    return [LiveWorker(*row) for row in connection.execute(query)]
