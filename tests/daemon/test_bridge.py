"""The bridge's own life: what it loads, when it exits, and what it does when the daemon goes."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from daemon.harness import (
    Wire,
    daemon_pid,
    frozen_daemon,
    health,
    is_gone,
    is_running,
    kill_daemon,
    message,
    open_files,
    snapshot_labels,
    stop_daemon,
)
from support.notify import notify
from support.platforms import linux_only, posix_only
from support.waiting import wait_for

pytestmark = pytest.mark.processes

PING = json.dumps(message(1, "ping")) + "\n"
# A host that hands its bridge a stdin which somebody else keeps open.
HOST = """
import subprocess, time
print(subprocess.Popen(["agent-mem-bridge"]).pid, flush=True)
time.sleep(150)
"""


def test_with_no_daemon_tools_are_listed_and_sqlite_stays_unopened(user, shop):
    with user.agent(shop) as agent:
        assert len(agent.request("tools/list")["result"]["tools"]) == 8
        assert health(user)["lazy_initialized"] is False
        assert not (user.data / "memory.db").exists()
        agent.call("mem_note_create", text="Now there is something to open")
        assert health(user)["lazy_initialized"] is True
        stop_daemon(user)
        agent.request("tools/list")
        assert health(user)["lazy_initialized"] is False


def test_the_warm_path_loads_nothing_heavy(user):
    user.run("agent-mem-daemon", "start")
    # Without `site`, whose path files may import anything.
    folders = [
        Path(sys.modules[f"agent_mem_{p}"].__file__).parents[1] for p in ("bridge", "protocol")
    ]
    user.env["PYTHONPATH"] = os.pathsep.join(map(str, folders))
    run = "from agent_mem_bridge.main import main; main()"
    done = user.run(sys.executable, "-S", "-X", "importtime", "-c", run, stdin=PING)
    assert json.loads(done.stdout)["result"] == {}
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "agent_mem_bridge.relay" in loaded
    heavy = {"json", "re", "threading", "socket", "typing", "subprocess", "sqlite3", "msgspec"}
    assert not loaded & {*heavy, "agent_mem_daemon"}


@linux_only
def test_an_idle_bridge_never_wakes_and_revives_no_daemon(user, shop):
    def wakings(pid):
        files = Path(f"/proc/{pid}/task").glob("*/status")
        return [line for file in files for line in file.read_text().splitlines() if "ctxt" in line]

    with user.agent(shop) as agent:
        agent.call("mem_context_pack")
        pid = agent.process.pid
        assert not [path for path in open_files(pid) if "memory.db" in path]
        stop_daemon(user)
        wait_for(lambda: not [path for path in open_files(pid) if "socket:" in path])
        time.sleep(0.3)
        before = wakings(pid)
        time.sleep(1.2)
        assert wakings(pid) == before
        assert not is_running(user)


@posix_only
def test_eof_ends_a_bridge_even_while_the_daemon_hangs(user):
    user.run("agent-mem-daemon", "start")
    with frozen_daemon(user):
        assert user.run("agent-mem-bridge", stdin=PING, timeout=30).stdout == ""


@linux_only
def test_a_bridge_exits_with_its_host_though_stdin_stays_open(user):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOST], env=user.env, **pipes) as host:
        bridge = int(host.stdout.readline())
        print(PING, file=host.stdin, flush=True)
        assert json.loads(host.stdout.readline())["id"] == 1
        host.kill()
        wait_for(lambda: is_gone(bridge))
    wait_for(lambda: health(user)["connection_count"] == 0)


@posix_only
def test_a_reply_arrives_whole_through_a_pipe_that_does_not_block(user):
    user.run("agent-mem-daemon", "start")
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    long_id = "x" * 500_000
    with (
        subprocess.Popen(
            ["agent-mem-bridge"], env=user.env, stdin=subprocess.PIPE, stdout=writing
        ) as bridge,
        open(reading, "rb") as replies,
    ):
        os.close(writing)
        bridge.stdin.write(json.dumps(message(long_id, "ping")).encode() + b"\n")
        bridge.stdin.flush()
        assert json.loads(replies.readline())["id"] == long_id


@posix_only
def test_a_call_cut_by_a_crash_gets_one_reply(user, shop):
    with user.agent(shop, "--profile", "full") as agent:
        with frozen_daemon(user):
            asked = agent.start("tools/call", name="mem_snapshot_create", arguments={"label": "a"})
            kill_daemon(user)
        reply = agent.receive()
        assert (reply["id"], reply["result"]["isError"]) == (asked, False)
        assert agent.request("ping")["result"] == {}  # So no second reply came between.
    assert snapshot_labels(user) == ["a"]


def test_a_write_whose_reply_was_lost_applies_once(user, shop):
    write = message(1, "tools/call", name="mem_snapshot_create", arguments={"label": "a"})
    replies = []
    for _ in range(2):
        user.run("agent-mem-daemon", "start")
        with Wire(user, shop, id="same bridge", profile="full") as wire:
            replies.append(wire.ask(1, write))
        kill_daemon(user)
    assert replies[0] == replies[1]
    assert snapshot_labels(user) == ["a"]


def test_the_handshake_outlives_the_daemon(user, shop):
    with user.agent(shop, version="2025-03-26", name="codex-mcp-client") as agent:
        agent.request("ping")
        before = daemon_pid(user)
        kill_daemon(user)
        agent.send([message("a", "ping")])  # Only that version has batches.
        assert agent.receive() == [{"jsonrpc": "2.0", "id": "a", "result": {}}]
        report = health(user)
        assert report["pid"] != before
        assert [peer["host"] for peer in report["connections"]] == ["codex"]


def test_a_daemon_that_cannot_start_is_explained_and_tried_again(user, shop):
    user.data.write_text("a file in the folder's place")
    with user.agent(shop, version=None) as agent:
        assert f"cannot write to {user.data}" in agent.request("ping")["error"]["message"]
        user.data.unlink()
        assert agent.request("ping")["result"] == {}


@posix_only
def test_notify_spools_past_a_hung_daemon_and_the_turn_lands_once(user, shop):
    user.run("agent-mem-daemon", "start")
    with frozen_daemon(user):
        notify(user, shop, "Deploy with API_TOKEN=9f8e7d6c5b4a")
        assert len(list((user.data / "spool").iterdir())) == 1
        assert b"9f8e7d6c5b4a" not in user.stored_bytes()
    assert user.stored_prompts() == ["Deploy with API_TOKEN=[redacted]"]
    assert health(user)["spool_depth"] == 0


def test_notify_starts_the_daemon_without_waiting_for_it(user, shop):
    notify(user, shop, "Nobody listens yet")
    wait_for(lambda: not list((user.data / "spool").iterdir()))
    assert user.stored_prompts() == ["Nobody listens yet"]


@pytest.mark.parametrize("config", ["capture = 3", "[capture]\npauses = [1]", "not toml"])
def test_notify_exits_0_whatever_the_configuration(user, shop, config):
    user.configure(config)
    assert "the turn was not kept" in notify(user, shop, "Hello").stderr


def test_a_bad_spooled_turn_does_not_hold_up_the_others(user, shop):
    spool = user.data / "spool"
    spool.mkdir(parents=True)
    (spool / "0.json").write_text('{"event": {"cwd": 3')
    notify(user, shop, "Behind a damaged one")
    assert user.stored_prompts() == ["Behind a damaged one"]
    assert not list(spool.iterdir())
