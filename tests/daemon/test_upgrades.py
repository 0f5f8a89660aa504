"""Builds of different ages against one data folder."""

import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from agent_mem_daemon.store import schema
from agent_mem_protocol import VERSION, locks
from agent_mem_protocol.errors import Unavailable
from daemon.builds import Build
from daemon.harness import (
    MODERN,
    Wire,
    daemon_log,
    daemon_pid,
    health,
    kill_daemon,
    query,
    snapshot_labels,
    starts,
    stop_daemon,
)
from support.platforms import posix_only
from support.waiting import wait_for

pytestmark = pytest.mark.processes

LATER = (*schema.MIGRATIONS, "CREATE TABLE second (a)", "ALTER TABLE second ADD b")
ENDLESS = """CREATE TABLE half_done (a);
CREATE TABLE slow AS
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n
"""


def connect(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def test_alternating_builds_cause_one_restart_and_lose_nothing(user, shop):
    old, new = Build(user, "1.2.0"), Build(user, "1.10.0")
    labels = [str(n) for n in range(44)]
    with old.agent(shop, "--profile", "full") as busy:
        assert health(user)["version"] == "1.2.0"
        for label in labels[:40]:
            busy.start("tools/call", name="mem_snapshot_create", arguments={"label": label})
        for build, label in zip((new, old, new, old), labels[40:], strict=True):
            with build.agent(shop, "--profile", "full") as agent:
                agent.call("mem_snapshot_create", label=label)
            if label == labels[40]:
                assert not any(busy.receive()["result"]["isError"] for _ in range(40))
        assert busy.request("ping")["result"] == {}
    assert (health(user)["version"], starts(user)) == ("1.10.0", 2)
    assert sorted(snapshot_labels(user), key=int) == labels


@posix_only
def test_a_service_managers_process_becomes_the_newer_build(user, shop):
    start = ["agent-mem-daemon", "start", "--foreground"]
    with subprocess.Popen(start, env=user.env, stderr=subprocess.DEVNULL) as service:
        try:
            assert daemon_pid(user) == service.pid
            with Build(user, "99.0.0").agent(shop):
                assert (health(user)["version"], health(user)["pid"]) == ("99.0.0", service.pid)
            os.close(locks.acquire(str(user.data), locks.START_LOCK, wait=20))
        finally:
            service.terminate()
    assert service.returncode == 0


def test_no_way_is_made_for_a_build_that_cannot_start(user, shop):
    user.run("agent-mem-daemon", "start")
    broken = Build(user, "99.0.0")
    broken.append("agent_mem_daemon/server/session.py", "import a_missing_dependency")
    with broken.agent(shop) as agent:
        assert agent.call("mem_note_create", text="The wire is the same")["created"]
    assert starts(user) == 1


def test_way_is_made_for_a_build_whose_hello_is_not_understood(user, shop):
    user.run("agent-mem-daemon", "start")
    python = os.fsencode(Build(user, "99.0.0").python).hex()
    with Wire(user, shop, version="99.0.0", python_hex=python, profile="yet to be invented"):
        wait_for(lambda: "99.0.0 started" in daemon_log(user))
    assert health(user)["version"] == "99.0.0"


def test_a_long_migration_delays_no_handshake_and_may_be_killed(user, shop):
    with user.agent(shop) as agent:
        agent.call("mem_note_create", text="From before the upgrade")
    stop_daemon(user)
    build = Build(user, "99.0.0")
    build.add_migration(ENDLESS)
    with build.agent(shop) as waiting:
        waiting.start("tools/call", name="mem_context_pack")
        backup = user.data / "backups" / f"schema-{len(schema.MIGRATIONS):03}.db"
        wait_for(backup.exists)
        assert waiting.request("ping")["result"] == {}
        with build.agent(shop) as agent:
            assert agent.request("server/discover", _meta=MODERN)["result"]["capabilities"]
            assert agent.request("tools/list")["result"]["tools"]
        assert health(user)["lazy_initialized"] is False
    kill_daemon(user)
    build.replace("agent_mem_daemon/store/schema.py", "SELECT i FROM n)", "SELECT 2)")
    with build.agent(shop) as agent:
        assert agent.call("mem_search", query="upgrade")["count"] == 1
    stop_daemon(user)
    assert query(backup, "SELECT count(*) FROM acts") == [1]

    before = (user.data / "memory.db").read_bytes()
    with user.agent(shop) as old:
        assert "Upgrade agent-mem" in old.refusal("mem_note_create", text="Too old to write")
    stop_daemon(user)
    assert (user.data / "memory.db").read_bytes() == before


@pytest.mark.parametrize("released", range(1, len(LATER)))
def test_every_schema_upgrades_to_a_fresh_one_despite_a_failure(tmp_path, released):
    old, fresh = tmp_path / "old.db", tmp_path / "fresh.db"
    with connect(fresh) as connection:
        schema.migrate(connection, tmp_path, LATER)
    assert not (tmp_path / schema.BACKUPS).exists()
    with connect(old) as connection:
        schema.migrate(connection, tmp_path, LATER[:released])
        with pytest.raises(sqlite3.OperationalError):
            schema.migrate(connection, tmp_path, (*LATER[:-1], f"{LATER[-1]}; SELECT missing"))
    assert query(old, "PRAGMA user_version") == [len(LATER) - 1]
    with connect(old) as connection:
        schema.migrate(connection, tmp_path, LATER)
        with pytest.raises(Unavailable, match="nothing was changed"):
            schema.migrate(connection, tmp_path)
    layout = "SELECT sql FROM sqlite_schema ORDER BY name"
    assert query(old, layout) == query(fresh, layout)
    backup = tmp_path / schema.BACKUPS / f"schema-{released:03}.db"
    assert query(backup, "PRAGMA user_version") == [released]


def test_a_better_extractor_rebuilds_with_no_call(user, shop):
    def summaries():
        return b" ".join(query(user.data / "memory.db", "SELECT body FROM items"))

    user.say(shop, "Add refunds", "Pending: write the migration")
    stop_daemon(user)
    assert b"write the migration" in summaries()
    build = Build(user, VERSION)
    better = """
RULES_VERSION += "+"
_fold_turn = fold_turn
def fold_turn(folding):
    folding.turn.reply = folding.turn.reply.replace("write", "merge")
    _fold_turn(folding)
"""
    build.append("agent_mem_daemon/derivation/turn_folding.py", better)
    with build.agent(shop):
        wait_for(lambda: b"merge the migration" in summaries())
    assert b"write the migration" not in summaries()
