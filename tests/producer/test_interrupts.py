"""A signal stops a command wherever it lands."""

import sys

import pytest

LANDS_IN = """
import signal, sys, threading, weakref
from postsort.producer import cli

def stop(*_):
    signal.raise_signal(signal.{name})

class Finalised:
    __del__ = stop

class Watched:
    pass

class Faulty:
    def __del__(self):
        raise ValueError("a fault of another kind")

@cli.postsort.result_callback()
def go_on_for_ever(_):
    Faulty()
    {statement}
    threading.Event().wait()

sys.argv = ["postsort", "migrate"]
cli.main()
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("statement", ["Finalised()", "weakref.finalize(Watched(), stop)"])
def test_a_signal_that_lands_in_a_finaliser_still_stops_the_command(postsort, name, statement):
    script = LANDS_IN.format(name=name, statement=statement)
    running = postsort.start("-c", script, program=sys.executable)
    running.wait(status=130, timeout=30)
    assert "Interrupted." in running.stderr
    assert "KeyboardInterrupt" not in running.stderr
    assert "a fault of another kind" in running.stderr
