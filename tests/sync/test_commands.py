"""The commands, and the daemon that syncs by itself."""

import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from agent_mem_daemon.sync import folder
from agent_mem_protocol.redaction import redact

OTHER_KEY = f"amsync1_{'0' * 80}"


@pytest.fixture
def shared(tmp_path):
    return tmp_path


@pytest.fixture
def other(user):
    with type(user).new() as person:
        yield person


def sync(user, *argv, stdin="", check=True):
    done = user.run("agent-mem", "sync", *argv, stdin=stdin, check=check)
    return done.stdout + done.stderr


def wait_for(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_setup_says_what_will_leave_and_waits_for_a_yes(user, shop, shared):
    user.say(shop, "Add refunds.")
    user.say(user.project("blog"), "Write a post.")
    assert "All projects (blog, shop)" in sync(user, "setup", shared, check=False)
    assert user.json("sync", "status")["state"] == "off" and not any(shared.iterdir())
    assert "Only shop, blog will" in sync(user, "setup", shared, "--project", "shop", "blog", "-y")
    assert "sync off" in sync(user, "setup", shared, "--yes", check=False)


def test_a_folder_that_is_missing_or_holds_a_sync_starts_none(user, other, shared):
    assert "is missing" in sync(user, "setup", shared / "typo" / "sync", "--yes", check=False)
    sync(user, "setup", shared, "--yes")
    assert "already holds a sync" in sync(other, "setup", shared, "--yes", check=False)
    assert other.json("sync", "status")["state"] == "off"


def test_a_wrong_key_is_told_apart_and_a_pasted_one_is_taken(user, other, shared):
    sync(user, "setup", shared, "--yes")
    key = sync(user, "key").strip()
    mistyped = key[:-1] + ("1" if key[-1] == "0" else "0")
    for given, told in ((OTHER_KEY, "not the key"), (mistyped, "typing"), ("", "not a sync key")):
        assert told in sync(other, "join", shared, "--yes", stdin=given, check=False)
        assert other.json("sync", "status")["state"] == "off"
    pasted = f"\ufeff {key[:40].upper()}\r\n{key[40:]}\r\n"
    sync(other, "join", shared / folder.NAME, "--yes", stdin=pasted)
    assert len(other.json("sync", "status")["machines"]) == 2


def test_the_key_is_in_one_private_file_and_goes_with_off_or_uninstall(user, other, shop, shared):
    other.configure('[daemon]\ntelemetry = "debug"\n')
    shown = sync(user, "setup", shared, "--yes")
    key = sync(user, "key").strip()
    user.say(shop, f"My key is {key}")
    shown += sync(other, "join", shared, "--yes", stdin=key) + sync(user, "now")
    shown += sync(other, "now") + sync(other, "status", "--json")
    other.run("agent-mem", "export", other.data / "export.jsonl")
    assert key[8:] not in shown + redact(key)
    for person in (user, other):
        files = [path for path in person.data.rglob("*") if path.is_file()]
        [holder] = [path for path in files if key[8:].encode() in path.read_bytes()]
        assert sys.platform == "win32" or stat.S_IMODE(holder.stat().st_mode) == 0o600
    sync(other, "off")
    assert key.encode() not in other.stored_bytes() and "off" in sync(other, "key", check=False)
    assert shared.name in user.run("agent-mem", "uninstall", "--erase-memory", "--yes").stdout
    assert not user.data.exists()


def test_status_and_doctor_name_each_machine_and_each_bad_file(user, other, shared):
    sync(user, "setup", shared, "--yes")
    sync(other, "join", shared, "--yes", stdin=sync(user, "key"))
    (shared / folder.NAME / f"{'a' * 32}.seg").write_bytes(b"rubbish" * 9)
    assert "is damaged" in sync(user, "now")
    doctor = user.run("agent-mem", "doctor", check=False)
    assert doctor.returncode == 1
    for text in (sync(user, "status"), doctor.stdout):
        assert "last heard from" in text and f"{'a' * 32}.seg is damaged" in text


def test_an_unreadable_sync_file_is_named_and_can_be_left(user, shared):
    sync(user, "setup", shared, "--yes")
    (user.data / "sync.json").write_text("{")
    assert "sync.json cannot be read" in sync(user, "status", check=False)
    sync(user, "off")
    assert user.json("sync", "status")["state"] == "off"


@pytest.mark.processes
def test_the_daemons_sync_by_themselves_and_only_then_load_the_library(user, other, shop, shared):
    def has_library():
        return "cryptography" in Path(f"/proc/{user.status()['pid']}/maps").read_text()

    user.say(shop, "Fix the total.")
    user.json("sync", "status")
    assert sys.platform != "linux" or not has_library()
    sync(user, "setup", shared, "--yes")
    assert sys.platform != "linux" or has_library()
    sync(other, "join", shared, "--yes", stdin=sync(user, "key"))
    user.say(shop, "Add refunds.")
    wait_for(lambda: other.json("search", "--project", "shop", "refunds")["items"])


_HANGING_DAEMON = """
import os, pathlib, sys, threading
from agent_mem_daemon.server.daemon import run

def listdir(path, plain=os.listdir):
    if str(path).endswith("agent-mem-sync"):
        pathlib.Path("~/stuck").expanduser().touch()
        threading.Event().wait()
    return plain(path)

os.listdir = listdir
sys.exit(run(sys.argv[1], False))
"""


@pytest.mark.processes
def test_a_hanging_folder_does_not_keep_the_daemon_from_stopping(user, shared):
    sync(user, "setup", shared, "--yes")
    user.run("agent-mem-daemon", "stop")
    command = [sys.executable, "-c", _HANGING_DAEMON, user.data]
    with subprocess.Popen(command, env=user.env, stderr=subprocess.DEVNULL) as daemon:
        try:
            wait_for((user.home / "stuck").exists)
            user.run("agent-mem-daemon", "stop")
            assert daemon.wait(60) == 0
        finally:
            daemon.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes")
@pytest.mark.processes
def test_the_files_are_as_open_to_others_as_their_folder(user, shared):
    shared.chmod(0o770)
    sync(user, "setup", shared, "--yes")
    assert sorted(stat.S_IMODE(path.stat().st_mode) for path in shared.rglob("*")) == [0o660, 0o770]


def test_an_agents_shell_gets_no_key_and_neither_starts_nor_ends_a_sync(user, other, shared):
    sync(user, "setup", shared, "--yes")
    key = sync(user, "key").strip()
    user.env["CLAUDECODE"] = other.env["CODEX_THREAD_ID"] = "1"
    for person, *argv in (
        (user, "key"),
        (user, "off"),
        (other, "setup", other.home, "--yes"),
        (other, "join", shared, "--yes"),
    ):
        shown = sync(person, *argv, stdin=key, check=False)
        assert "your own terminal" in shown and key not in shown
    sync(user, "now")
    assert [person.json("sync", "status")["state"] for person in (user, other)] == ["ok", "off"]
