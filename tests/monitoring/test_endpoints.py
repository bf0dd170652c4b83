"""/healthz and /metrics on the real server, and the manual's lines for them."""

import re
import signal
from contextlib import closing

import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from postsort.shared.store.clock import now
from postsort.shared.store.tables import batches, pieces
from tests.faults.conftest import only_postgres
from tests.monitoring.test_check import add_batch
from tests.project.manual import lines_under, paste
from tests.support.desks import StoreDesk
from tests.support.programs import ROOT
from tests.support.waiting import wait_until
from tests.web.client import Visitor, serve

PAGE = "docs/monitoring.md"


def get(server, path):
    with closing(Visitor(server.link)) as visitor:
        return visitor.request("GET", path)


def as_written(postsort, server, heading):
    address = server.link.partition("/login")[0]
    lines = [line.replace("http://127.0.0.1:8000", address) for line in lines_under(PAGE, heading)]
    return paste(postsort, lines, no_proxy="127.0.0.1").stdout


def test_the_metrics_are_the_databases_figures_and_name_nobody(local, mailroom):
    job = mailroom.job("secret-customer")
    mailroom.accepted(job, 4, audit=True)
    desk = StoreDesk(mailroom, "secret-keyer")
    for piece in desk.claim(2):
        desk.answer(piece, "12345")
    mailroom.waiting(job, 3)
    mailroom.blank(job)
    mailroom.failed(job)
    add_batch(mailroom, job)
    mailroom.change(batches, created_at=now(-600))
    mailroom.change(pieces, created_at=now(-7200))
    server = serve(local)

    assert get(server, "/metrics").status == 401
    text = as_written(local, server, "`/metrics`")

    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    value = {(s.name.removeprefix("postsort_"), *s.labels.values()): s.value for s in samples}
    counted = {
        (s.labels["status"], s.labels["reason"] or None, s.value)
        for s in samples
        if s.name == "postsort_pieces" and s.value
    }
    assert counted == set(
        mailroom.sql("SELECT status, reason, count(*) FROM results GROUP BY 1, 2")
    )
    assert value["sorting_backlog_pieces",] == 1
    assert (
        600 <= value["sorting_backlog_age_seconds",] < 7200 <= value["review_backlog_age_seconds",]
    )
    assert (value["review_backlog_pieces", "review"], value["review_backlog_pieces", "audit"]) == (
        4,
        2,
    )
    assert (value["audited_pieces",], value["missort_rate",], value["workers",]) == (2, 0, 0)
    assert (value["jobs", "queued"], value["problems", "no_worker"]) == (1, 1)
    labels = {label for sample in samples for label in sample.labels.values()}
    assert "secret" not in text and not any(map(re.compile(r"\d").search, labels))

    manual = (ROOT / PAGE).read_text()
    assert set(re.findall(r"postsort_\w+", manual)) == {sample.name for sample in samples}
    _, rules = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", manual, re.S))
    assert all(rule["alert"] and rule["expr"] for rule in rules["groups"][0]["rules"])


@only_postgres
def test_health_follows_the_database_and_redis(cluster, mailroom, redis_server, postgres_server):
    server = serve(cluster)
    assert as_written(cluster, server, "`/healthz`") == "ok\n"

    for needed in (redis_server, postgres_server):
        needed.stop()
        answer = get(server, "/healthz")
        assert (answer.status, answer.text) == (503, "unavailable\n")
        needed.start()
        wait_until(lambda: get(server, "/healthz").status == 200, "health")

    postgres = psutil.Process(postgres_server.process.pid)
    frozen = [postgres, *postgres.children()]
    try:
        for process in frozen:
            process.send_signal(signal.SIGSTOP)
        assert [get(server, "/healthz").status for _ in range(20)] == [503] * 20
    finally:
        for process in frozen:
            process.send_signal(signal.SIGCONT)
    wait_until(lambda: get(server, "/healthz").status == 200, "health")
