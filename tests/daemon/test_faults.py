"""Crashes, and storage that fails: a clear message, nothing lost, and recovery once mended."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from agent_mem_bridge.client import Client
from agent_mem_daemon.store import connection
from bench import faults
from daemon.builds import Build
from daemon.harness import Transcript, command, daemon_log, health, kill_daemon, query, stop_daemon
from support.agent import Agent
from support.notify import notify
from support.platforms import linux_only, posix_only
from support.waiting import wait_for

pytestmark = pytest.mark.processes


class SmallDisk:
    """A tmpfs on the data folder, in a mount namespace that only `run` and `agent` enter."""

    def __init__(self, user, holder):
        self._user = user
        self._enter = [
            "nsenter",
            f"--target={holder}",
            "--user",
            "--mount",
            "--preserve-credentials",
        ]
        self.filler = Path(f"/proc/{holder}/root{user.data}/filler")

    def run(self, *argv, **options):
        return self._user.run(*self._enter, *argv, **options)

    def agent(self, folder, *flags, **options):
        return Agent(
            [*self._enter, "env", "-C", folder, "agent-mem-bridge", *flags],
            folder,
            self._user.env,
            **options,
        )

    def fill(self):
        with pytest.raises(OSError, match="No space"), self.filler.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(1 << 16))


@pytest.fixture
def disk(user):
    user.data.mkdir()
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs unshare and nsenter")
    script = 'mount -t tmpfs -o size=8m tmpfs "$0" && echo mounted && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script, user.data], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system allows no mount namespace")
        small = SmallDisk(user, holder.pid)
        yield small
        small.run("agent-mem-daemon", "stop")


@linux_only
def test_a_short_fault_run_loses_and_doubles_nothing(user):
    report = faults.kill_run(user, kills=5, seed=1)
    assert report["ok"] and report["snapshots"]["written"] and report["turns"]["written"], report


def test_eight_writers_survive_a_kill_midway(user, shop):
    acknowledged = []

    def write(name):
        with Client(str(user.data), timeout=100) as client:
            for n in range(200):
                event = user.event(shop, f"{name} {n}", session_id=name, turn_id=str(n))
                assert client.call("ingest_event", event=event)["ok"]
                acknowledged.append(f"{name} {n}")

    with ThreadPoolExecutor(8) as threads:
        writers = [threads.submit(write, name) for name in "abcdefgh"]
        wait_for(lambda: len(acknowledged) > 600, seconds=300)
        kill_daemon(user)
    assert [writer.exception() for writer in writers] == [None] * 8
    assert sorted(user.stored_prompts()) == sorted(acknowledged)
    assert command(user, "check_database")["ok"]


@linux_only
def test_a_full_disk_is_named_and_nothing_is_lost(user, shop, disk):
    transcript = Transcript(user, shop)
    shutil.copy(user.data / "config.toml", disk.filler.parent)
    with disk.agent(shop) as agent:
        agent.call("mem_note_create", text="Keep cents", type="decision")
        agent.call("mem_context_pack")
        wait_for(lambda: not (disk.filler.parent / "memory.db-wal").stat().st_size)
        disk.fill()
        assert "disk is full" in agent.refusal("mem_note_create", text="Refused")
        transcript.say("Said while it was full", "Pending: free the disk")
        pack = agent.call("mem_context_pack")["text"]
        assert "Keep cents" in pack and "Capture is failing for qwen-code" in pack
        assert "No space left" in notify(disk, shop, "Cannot even be spooled").stderr
        assert "disk is full" in disk.run("agent-mem-daemon", "status").stdout

        disk.run("agent-mem-daemon", "restart")
        disk.fill()
        assert "disk" in agent.refusal("mem_note_create", text="Refused")

        disk.filler.unlink()
        notify(disk, shop, "There is room again")
        pack = agent.call("mem_context_pack")["text"]
        assert "Keep cents" in pack and "free the disk" in pack and "failing" not in pack
        assert agent.call("mem_search", query="refused")["count"] == 0
        assert "disk is full" not in disk.run("agent-mem-daemon", "status").stdout


@linux_only
def test_forgetting_without_room_to_rewrite_says_what_was_done(user, shop, disk):
    with disk.agent(shop, "--profile", "full") as agent:
        talk = (user.event(shop, f"topic {n} " * 6000) for n in range(20))
        disk.run("agent-mem", "ingest", "-", stdin="\n".join(map(json.dumps, talk)))
        note = agent.call("mem_note_create", text="call the zanzibar office")["id"]
        wait_for(lambda: not (disk.filler.parent / "memory.db-wal").stat().st_size)
        disk.fill()
        os.truncate(disk.filler, disk.filler.stat().st_size - 600_000)
        result = agent.call("mem_forget", ids=[note])
        assert "is forgotten" in result["warning"] and "disk is full" in result["warning"]
        assert agent.call("mem_search", query="zanzibar")["count"] == 0


@linux_only
def test_a_read_only_home_is_named_and_works_again_once_writable(user, shop, disk):
    with disk.agent(shop) as agent:
        agent.call("mem_note_create", text="Keep cents", type="decision")
        disk.run("agent-mem-daemon", "stop")
        wait_for(
            lambda: (
                not disk.run("mount", "-o", "remount,ro,bind", user.data, check=False).returncode
            )
        )
        said = agent.request("tools/call", name="mem_context_pack")["error"]["message"]
        assert f"cannot write to {user.data} (Read-only file system)" in said
        assert disk.run("agent-mem-daemon", "status", check=False).returncode == 3
        assert "Read-only" in notify(disk, shop, "Hello").stderr
        disk.run("mount", "-o", "remount,rw,bind", user.data)
        assert "Keep cents" in agent.call("mem_context_pack")["text"]


@pytest.mark.parametrize("intact_bytes", [0, 4096], ids=["header", "pages"])
def test_damage_is_reported_and_the_file_kept(user, shop, intact_bytes):
    database = user.data / "memory.db"
    Transcript(user, shop).say("Add refunds", "Pending: write the migration")
    with user.agent(shop) as agent:
        assert agent.open_summaries()
        stop_daemon(user)
        sound = database.read_bytes()
        database.write_bytes(damaged := sound[:intact_bytes].ljust(len(sound), b"\xa5"))
        assert "is damaged" in agent.refusal("mem_context_pack")
        assert "is damaged" in agent.refusal("mem_note_create", text="Refused")
        assert "is damaged" in health(user)["database_error"]
        assert database.read_bytes() == damaged
        database.rename(user.home / "aside.db")
        assert "write the migration" in agent.call("mem_context_pack")["text"]
        assert health(user)["database_error"] is None


@posix_only
@pytest.mark.parametrize("then_stopped", [False, True])
def test_a_database_replaced_in_use_is_not_mixed_with_the_old(user, shop, then_stopped):
    database, backup = user.data / "memory.db", user.home / "backup.db"
    with user.agent(shop) as agent:
        agent.call("mem_note_create", text="In the backup", type="pending_item")
        stop_daemon(user)
        shutil.copy(database, backup)
        agent.call("mem_note_create", text="After the backup", type="pending_item")
        database.rename(user.home / "old.db")
        backup.rename(database)
        if then_stopped:
            stop_daemon(user)
        assert agent.open_summaries() == ["In the backup"]
    assert command(user, "check_database")["ok"]
    assert query(user.home / "old.db", "SELECT count(*) FROM acts") == [2]


@posix_only
def test_network_storage_is_recognised_and_avoids_wal(tmp_path, monkeypatch):
    mounts = tmp_path / "mounts"
    mounts.write_text("sda / ext4 rw\nnas:/x /my\\040home nfs4 rw\nsdb /my\\040home/ssd xfs rw\n")
    folders = ("/my home/dev", "/my home/ssd/dev", "/my homework")
    assert [connection.is_on_network(Path(f), mounts) for f in folders] == [True, False, False]
    monkeypatch.setattr(connection, "is_on_network", lambda _: True)
    with closing(connection.connect(tmp_path)) as opened:
        assert opened.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_capture_goes_on_where_files_cannot_be_watched(user, shop):
    build, transcript = Build(user, "1.2.0"), Transcript(user, shop)
    build.replace("agent_mem_daemon/capture/watching.py", "from watchfiles", "from missing")
    build.append("agent_mem_daemon/capture/watching.py", "_REVIEW_SECONDS = 0.1")
    with build.agent(shop):
        wait_for(lambda: "cannot watch" in daemon_log(user))
        transcript.say("Written with nobody asking")
        wait_for(lambda: health(user)["capture"]["qwen-code"]["last_capture"])
    assert daemon_log(user).count("cannot watch") == 1


@pytest.mark.parametrize("how", ["truncated", "replaced"])
def test_a_rewritten_transcript_loses_nothing_and_is_followed_on(user, shop, how):
    transcript = Transcript(user, shop)
    transcript.say("One", "First reply")
    transcript.say("Two", "Second reply")
    with user.agent(shop) as agent:
        agent.call("mem_context_pack")
        if how == "truncated":  # Between a prompt and its reply.
            os.truncate(transcript.path, transcript.path.read_bytes().index(b"\n") + 1)
        else:
            (other := user.home / "other").write_bytes(transcript.turn("Three", "Third reply") * 3)
            other.replace(transcript.path)
        agent.call("mem_context_pack")
        assert f"{transcript.path} was truncated or replaced" in daemon_log(user)
        transcript.say("Four", "Fourth reply")
        replies = [line["turn"]["reply"].split()[0] for line in user.exported("turn")]
    assert replies == ["First", "Second", *["Third"] * (how == "replaced"), "Fourth"]
