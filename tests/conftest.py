"""Every test runs with a scratch HOME and a cleared environment."""

import os
import sqlite3
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.user import InProcessUser, User, scratch_environment, use_environment

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("AGENT_MEM_TEST_EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Replace this process's own environment, so that not even in-process code sees a real home."""
    folder = tempfile.TemporaryDirectory(prefix="am-")
    config.add_cleanup(folder.cleanup)
    use_environment(scratch_environment(Path(folder.name).resolve()))


def pytest_report_header():
    return f"sqlite: {sqlite3.sqlite_version}"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def user(request):
    kind = User if request.node.get_closest_marker("processes") else InProcessUser
    with kind.new() as person:
        yield person


@pytest.fixture
def shop(user):
    """An empty git repository in the user's home."""
    return user.project("shop")
