"""Waiting for something that another process does."""

import time


def wait_until(condition, what, timeout=90.0, interval=0.05):
    """Return the first true value of `condition()`. The timeout only keeps a hang from lasting."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:.0f} s for {what}.")
        time.sleep(interval)
    return value
