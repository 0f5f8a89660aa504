"""Waiting for what happens between calls."""

import time


def wait_for(condition, seconds=60):
    """The condition's first true result. The deadline is only there to end a test that fails."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return outcome
