import signal

import pytest

from daemon.harness import repository


@pytest.fixture
def shop(user):
    """Made without git, which Wine lacks."""
    return repository(user, "shop")


@pytest.fixture(autouse=True)
def deadline():
    """These tests read from pipes, so a lost reply would otherwise hang the whole run."""
    if not hasattr(signal, "SIGALRM"):
        yield
        return
    previous = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("no end after 150 s"))
    signal.alarm(150)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, previous)
