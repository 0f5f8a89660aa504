"""The processes that read a large import."""

import os
import signal
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from daemon.harness import children, daemon_pid, is_gone, kill_daemon
from support.claude import Claude
from support.platforms import linux_only
from support.waiting import wait_for

pytestmark = [pytest.mark.processes, linux_only]
SESSIONS, TURNS = 6, 20


@pytest.fixture
def archive(user, shop):
    for session in range(SESSIONS):
        claude = Claude(user.home / "archive", shop)
        for number in range(TURNS):
            claude.at = datetime(2026, 3, 1 + session, tzinfo=UTC) + timedelta(minutes=number)
            claude.prompt(f"Read part {number}")
            claude.run("cat part", "x" * 40_000)
            claude.reply("Read.")
    user.run("agent-mem-daemon", "start")
    return user.home / "archive"


def importing(user, archive):
    argv = ["agent-mem", "import", str(archive)]
    return subprocess.Popen(argv, env=user.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def workers(user):
    return wait_for(lambda: children(daemon_pid(user), "capture.worker"))


def test_a_killed_worker_loses_no_turn_and_none_is_left(user, archive):
    with importing(user, archive) as process:
        os.kill(workers(user)[0], signal.SIGKILL)
        assert process.communicate()[0].decode() == f"{SESSIONS * TURNS} turns added.\n"
    assert not children(daemon_pid(user), "capture.worker")


def test_workers_die_with_the_daemon(user, archive):
    with importing(user, archive) as process:
        started = workers(user)
        kill_daemon(user)
        wait_for(lambda: all(map(is_gone, started)))
        process.communicate()
