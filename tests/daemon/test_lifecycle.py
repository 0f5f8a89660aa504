"""Starting, finding and stopping the daemon."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from agent_mem_protocol import locks
from agent_mem_protocol.endpoint import endpoint
from daemon.builds import Build
from daemon.harness import (
    Transcript,
    daemon_log,
    daemon_pid,
    frozen_daemon,
    health,
    is_gone,
    is_running,
    kill_daemon,
    open_files,
    process_status,
    query,
    repository,
    starts,
)
from support.platforms import linux_only, posix_only
from support.waiting import wait_for

pytestmark = pytest.mark.processes


@contextmanager
def bystander():
    waiting = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE) as process:
        yield process


def test_start_status_restart_logs_and_stop(user):
    assert user.run("agent-mem-daemon", "status", check=False).returncode == 3
    assert not user.data.exists()
    user.run("agent-mem-daemon", "start")
    first = user.status()["pid"]
    assert f"process {first}" in user.run("agent-mem-daemon", "start").stdout
    user.run("agent-mem-daemon", "restart")
    assert f"process {first}," not in user.run("agent-mem-daemon", "status").stdout
    assert user.run("agent-mem-daemon", "logs").stdout.count("started as process") == 2
    assert user.run("agent-mem-daemon", "stop").stdout == "Stopped.\n"
    assert not is_running(user)


def test_twenty_bridges_start_one_daemon(user, shop):
    with ExitStack() as stack:
        agents = [stack.enter_context(user.agent(shop, version=None)) for _ in range(20)]
        for n, agent in enumerate(agents):
            agent.start("tools/call", name="mem_note_create", arguments={"text": f"Fact {n}"})
        assert len({agent.receive()["result"]["structuredContent"]["id"] for agent in agents}) == 20
    assert starts(user) == 1


def test_daemons_started_at_once_leave_one(user):
    start = [sys.executable, "-m", "agent_mem_daemon.server"]
    with ExitStack() as stack:
        rivals = [
            stack.enter_context(subprocess.Popen(start, env=user.env, stderr=subprocess.DEVNULL))
            for _ in range(3)
        ]
        try:
            wait_for(lambda: [rival.poll() for rival in rivals].count(0) == 2)
        finally:
            user.run("agent-mem-daemon", "stop")
    assert [rival.returncode for rival in rivals] == [0, 0, 0]
    assert starts(user) == 1


def test_a_stale_socket_and_a_reused_pid_mislead_nobody(user, shop):
    with user.agent(shop) as agent, bystander() as stranger:
        agent.request("ping")  # With the handshake unanswered, the bridge would revive the daemon.
        kill_daemon(user)
        (user.data / locks.DAEMON_LOCK).write_text(f"{stranger.pid:<10}")
        assert user.run("agent-mem-daemon", "stop").stdout == "No daemon is running.\n"
        assert agent.call("mem_completion_check")["reasons"]
        assert daemon_pid(user) != stranger.pid
        assert stranger.poll() is None


@linux_only
def test_a_pid_from_another_namespace_is_not_signalled(user, monkeypatch):
    from agent_mem_daemon.cli import daemon as commands

    lock = locks.acquire(str(user.data), locks.DAEMON_LOCK)
    try:
        with bystander() as stranger:
            os.write(lock, f"{stranger.pid:<10}".encode())
            monkeypatch.setattr(commands, "_let_it_listen", lambda _: None)
            monkeypatch.setattr(commands, "_is_gone", lambda *_: False)
            with pytest.raises(commands.Failure, match="did not stop"):
                commands.main(["stop", "--home", str(user.data)], standalone_mode=False)
    finally:
        os.close(lock)
    assert stranger.returncode == 0


@posix_only
def test_a_slow_daemon_is_not_displaced(user, shop):
    user.run("agent-mem-daemon", "start")
    with user.agent(shop, version=None) as agent:
        with frozen_daemon(user) as pid:
            agent.start("tools/list")
            rival = user.run("agent-mem-daemon", "start", "--foreground")
            assert "already running" in rival.stderr
        assert agent.receive()["result"]["tools"]
    assert health(user)["pid"] == pid


@posix_only
def test_a_long_path_gives_every_client_one_private_endpoint(user, shop):
    user.data = user.home / ("long folder " * 12) / "memory"
    user.env["AGENT_MEM_HOME"] = str(user.data)
    with user.agent(shop):
        user.env |= {"XDG_RUNTIME_DIR": str(user.home), "TMPDIR": str(user.home)}
        assert user.status()["connection_count"] == 1
    address = Path(endpoint(str(user.data)))
    assert len(os.fsencode(address)) < 100
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (address, address.parent, user.data)]
    assert modes == [0o600, 0o700, 0o700]


@posix_only
def test_a_denied_socket_is_reported_and_nothing_is_respawned(user):
    # Root passes every permission check until it gives that up in a namespace.
    sandbox = ["unshare", "--user"] if os.getuid() == 0 else []
    if sandbox and (not shutil.which("unshare") or subprocess.call([*sandbox, "true"])):
        pytest.skip("root needs a user namespace to be denied anything")
    user.run("agent-mem-daemon", "start")
    (user.data / "daemon.sock").chmod(0)
    denied = user.run(*sandbox, "agent-mem", "projects", check=False)
    (user.data / "daemon.sock").chmod(0o600)
    assert denied.returncode == 2
    assert "Permission denied" in denied.stderr and "sandbox" in denied.stderr
    assert starts(user) == 1


def test_capture_outlives_the_folder_that_started_the_daemon(user, shop):
    transcript, worktree = Transcript(user, shop), repository(user, "worktree")
    user.run("agent-mem", "projects", cwd=worktree)  # Returns only once its pipes are let go.
    shutil.rmtree(worktree)
    transcript.say("Written with nobody asking")
    wait_for(lambda: query(user.data / "memory.db", "SELECT user FROM turns"))
    assert health(user)["capture"]["qwen-code"]["last_error"] is None


@linux_only
def test_the_daemon_keeps_nothing_of_its_starter(user, shop):
    user.env["OPENAI_API_KEY"] = "dummy"
    with user.agent(shop) as agent:
        pid = daemon_pid(user)
        assert os.readlink(f"/proc/{pid}/cwd") == "/"
        assert os.getsid(pid) != os.getsid(agent.process.pid)
        assert int(process_status(pid)["PPid"]) != agent.process.pid
        assert {os.readlink(f"/proc/{pid}/fd/{n}") for n in range(3)} == {"/dev/null"}
        assert not [path for path in open_files(pid) if "pipe:" in path]
        assert b"dummy" not in Path(f"/proc/{pid}/environ").read_bytes()


@linux_only
def test_sigterm_stops_a_daemon_whose_starter_had_blocked_it(user, shop):
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        user.say(shop, "Kept")
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    os.kill(pid := daemon_pid(user), signal.SIGTERM)
    wait_for(lambda: is_gone(pid))
    assert not {"daemon.sock", "memory.db-wal"} & {path.name for path in user.data.iterdir()}


@linux_only
def test_a_daemon_leaves_when_its_lock_file_is_deleted(user):
    user.run("agent-mem-daemon", "start")
    pid = daemon_pid(user)
    (user.data / locks.DAEMON_LOCK).unlink()
    wait_for(lambda: is_gone(pid))
    assert "stopped" in daemon_log(user)


def test_a_fault_between_calls_does_not_end_the_daemon(user, shop):
    build = Build(user, "1.2.0")
    fault = "async def _fail(self): raise KeyError(self)\nUpkeep._watch = _fail"
    build.append("agent_mem_daemon/operations/upkeep.py", fault)
    with build.agent(shop) as agent:
        agent.call("mem_note_create", text="Kept")
        wait_for(lambda: "KeyError" in daemon_log(user))
        assert agent.call("mem_search", query="kept")["count"] == 1
    assert starts(user) == 1
    assert "Upkeep object" not in daemon_log(user)
