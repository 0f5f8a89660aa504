"""The processes that read a large import."""

import os
import pickle
import signal
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from agent_mem_daemon.capture.worker_process import Job
from agent_mem_daemon.capture.workers import _COMMAND, _WORTH_A_PROCESS
from agent_mem_daemon.config import CaptureConfig
from daemon.harness import children, daemon_pid, is_gone, kill_daemon
from support import cursor
from support.claude import Claude
from support.platforms import linux_only
from support.waiting import wait_for

pytestmark = pytest.mark.processes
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


def test_workers_read_an_import_that_is_large_enough(user, shop, archive):
    cursor.write_transcript(
        archive, shop, [cursor.prompt("Read\r\nall \x1a of 税."), cursor.reply("Read.")]
    )
    files = [*archive.rglob("*.jsonl")]
    assert sum(path.stat().st_size for path in files) > _WORTH_A_PROCESS
    assert user.json("import", *files)["turns_added"] == SESSIONS * TURNS + 1


def test_a_worker_ends_when_its_pipe_closes():
    with subprocess.Popen(_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        pickle.dump(Job("missing.jsonl", "codex", CaptureConfig()), process.stdin)
        process.stdin.flush()
        [answer] = pickle.load(process.stdout)
        assert isinstance(pickle.loads(answer), FileNotFoundError)
        process.stdin.close()
        assert process.wait(100) == 0


@linux_only
def test_a_killed_worker_loses_no_turn_and_none_is_left(user, archive):
    with importing(user, archive) as process:
        os.kill(workers(user)[0], signal.SIGKILL)
        assert process.communicate()[0].decode() == f"{SESSIONS * TURNS} turns added.\n"
    assert not children(daemon_pid(user), "capture.worker")


@linux_only
def test_workers_die_with_the_daemon(user, archive):
    with importing(user, archive) as process:
        started = workers(user)
        kill_daemon(user)
        wait_for(lambda: all(map(is_gone, started)))
        process.communicate()
