"""Passwords, TLS and ACLs mean the same to redis-py, which carries bytes, and to Celery."""

import re
import subprocess
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kombu import Connection

from postsort.shared.errors import UsageError
from postsort.shared.outages import Outage
from postsort.shared.transport.broker import Broker
from postsort.shared.transport.redis_address import RedisAddress
from tests.support.programs import ROOT
from tests.support.scans import write_digits
from tests.support.servers import HOST, RedisServer, free_port


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.text(min_size=1), st.text(";+:@=&,!", min_size=1))
def test_celery_gets_the_password_that_was_meant(escaped, bare):
    address = RedisAddress.parse(f"redis://ann:{quote(escaped, safe='')}{bare}@{HOST}:1/3")
    parsed = Connection(address.plain_url)
    assert address.password == parsed.password == escaped + bare
    assert (parsed.userid, parsed.hostname, parsed.port, parsed.virtual_host) == (
        "ann",
        HOST,
        1,
        "3",
    )


@pytest.mark.parametrize(
    "options",
    ["ssl_cert_reqs=maybe", "ssl_check_hostname=", "ssl_certfile=a&ssl_certfile=b", "db=1", "ssl"],
)
def test_an_option_that_could_mean_two_things_is_refused(options):
    with pytest.raises(UsageError, match="ssl_cert_reqs"):
        RedisAddress.parse(f"rediss://{HOST}/0?{options}")


def test_both_clients_check_a_certificate_alike(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "a;b.pem", free_port()
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=other"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key]
    trusted = f"ssl_ca_certs={certificate}"
    with RedisServer(*tls, "--tls-auth-clients", "no"):
        cases = {
            "ssl_check_hostname=false": False,
            trusted: False,
            f"{trusted}&ssl_check_hostname=0": True,
            "ssl_cert_reqs=CERT_NONE": True,
        }
        # Celery keeps one pool of connections for each numbered database, whatever its options.
        for number, (options, connects) in enumerate(cases.items()):
            broker = Broker(f"rediss://{HOST}:{port}/{number}?{options}", "test")
            for use in (broker.call_worker, broker.calls_waiting):
                if connects:
                    use()
                else:
                    with pytest.raises(Outage, match="certificate"):
                        use()
        assert broker.calls_waiting() == 1


def test_the_manuals_acl_is_enough_and_a_password_may_hold_a_semicolon(postsort, redis_server):
    rules = re.search(
        r"^user (postsort .*?)```", (ROOT / "docs/cluster.md").read_text(), re.S | re.M
    )
    redis_server.client.execute_command(
        "ACL SETUSER", *rules[1].replace("PASSWORD", "s3;cret").split()
    )
    postsort.env["POSTSORT_BROKER_URL"] = f"redis://postsort:s3;cret@{HOST}:{redis_server.port}/2"
    worker = postsort.start_worker()
    write_digits(postsort.cwd / "mail", 3)
    postsort.run("submit", "mail")
    pinged = postsort.run("-A", "postsort.worker.app", "inspect", "ping", program="celery")
    worker.process.terminate()
    worker.wait()
    assert len(postsort.rows()) == 3 and "pong" in pinged.stdout
    # A client goes on without the CLIENT commands, by which it only introduces itself.
    refused = [entry["object"] for entry in redis_server.client.acl_log()]
    assert [name for name in refused if not name.startswith("client")] == []
    assert not any("cret" in command.output for command in postsort.started)
