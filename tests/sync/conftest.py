import time

import pytest

from agent_mem_daemon import clock
from support.machines import machines


@pytest.fixture
def strangers(tmp_path):
    """Three machines that see one folder."""
    with machines(*[tmp_path / "shared"] * 3) as made:
        yield made


@pytest.fixture
def a(strangers):
    strangers[0].set_up()
    return strangers[0]


@pytest.fixture
def b(a, strangers):
    strangers[1].join(a)
    return strangers[1]


@pytest.fixture
def newcomer(a, strangers):
    """Call it to have a third machine join."""

    def join():
        strangers[2].join(a)
        return strangers[2]

    return join


class Clock:
    """Never gives one time twice, and can be set forward or back."""

    def __init__(self):
        self.offset = self._last = 0

    def __call__(self):
        self._last = max(self._last + 1, time.time_ns() // 1_000_000)
        return self._last + self.offset


@pytest.fixture(autouse=True)
def time_of_day(monkeypatch):
    monkeypatch.setattr(clock, "now", found := Clock())
    return found
