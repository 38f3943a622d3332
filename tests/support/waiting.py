"""Waiting on a condition, with patience enough for a loaded machine."""

import time


def wait_for(condition, seconds=120, what=None):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what or condition} after {seconds} s"
        time.sleep(0.02)
    return value
