"""OpenCode's databases and settings, and Kilo, which shares them."""

import itertools
import json
import sqlite3
from contextlib import closing

import pytest

from agent_mem_daemon import clock
from agent_mem_daemon.hosts.registry import HOSTS
from readers.feeding import activity

both = pytest.mark.parametrize("host", ["opencode", "kilo"])
SESSION = "(id, directory, parent_id, revert, time_created, time_updated)"
TABLES = f"""
    PRAGMA journal_mode = WAL;
    CREATE TABLE session {SESSION};
    CREATE TABLE message (id, session_id, time_created, time_updated, data);
    CREATE TABLE part (id, message_id, session_id, time_created, time_updated, data);
    CREATE TABLE session_v2 {SESSION};
    CREATE TABLE session_message (id, session_id, type, seq, time_created, time_updated, data);
"""
ABORTED = {"error": {"name": "MessageAbortedError"}}


class Database:
    """One session, in the tables of either version."""

    def __init__(self, path, folder):
        self.path, self._folder = path, str(folder)
        self._times = itertools.count(clock.now() - 600_000, 1000)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.run(TABLES)

    def run(self, script):
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript(script)

    def _put(self, table, *values):
        with closing(sqlite3.connect(self.path)) as database, database:
            if table.startswith("session") and table != "session_message":
                database.execute(f"DELETE FROM {table}")
            database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(values))})", values)

    def message(self, role, *parts, **fields):
        at = next(self._times)
        self._put("session", self.path.name, self._folder, None, None, 0, at)
        data = json.dumps({"role": role, "time": {"created": at}, **fields})
        self._put("message", f"m{at}", self.path.name, at, at, data)
        for number, part in enumerate(parts):
            part = {"type": "text", "text": part} if isinstance(part, str) else part
            self._put("part", number, f"m{at}", self.path.name, at, at, json.dumps(part))
        return at

    def row(self, kind, at=None, **data):
        at = at or next(self._times)
        self._put("session_v2", self.path.name, self._folder, None, None, 0, at)
        data = json.dumps({"time": {"created": at}, **data})
        self._put("session_message", f"m{at}", self.path.name, kind, at, at, at, data)

    def talk(self, prompt, reply="Done."):
        self.message("user", prompt)
        self.message("assistant", reply, finish="stop")

    def log_failure(self, at, error, small="false"):
        head = f"timestamp={clock.iso(clock.now())} level=ERROR run=1 message="
        (self.path.parent / "log").mkdir(exist_ok=True)
        (self.path.parent / "log/opencode.log").write_text(
            f"{head}process session.id={self.path.name} messageID=m{at}\n"
            f'{head}"stream error" session.id={self.path.name} small={small}'
            f' error.error="AI_APICallError: {error}"\n'
        )

    def turns(self):
        batches = HOSTS["opencode"].source(str(self.path)).batches()
        return [turn for batch in batches for turn in batch.turns]


def database_of(user, shop, host, name=None):
    return Database(user.home / ".local/share" / host / (name or f"{host}.db"), shop)


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path / "opencode/opencode.db", "/shop")


def setup(user, host, *flags):
    return user.run("agent-mem", "setup", "--yes", "--no-service", "--host", host, *flags)


def log_of(user, shop):
    return user.run("agent-mem", "log", cwd=shop).stdout


def problems(user):
    return [f["detail"] for f in user.json("doctor")["checks"] if f["status"] == "problem"]


@both
def test_the_database_of_another_channel_is_read_though_it_comes_later(user, shop, host):
    database_of(user, shop, host, f"{host}-stable.db").talk("Mend the cart")
    setup(user, host)
    database_of(user, shop, host, "opencode-local.db").talk("Mend the till")
    assert "Mend the cart" in log_of(user, shop) and "Mend the till" in log_of(user, shop)
    assert problems(user) == []


@both
@pytest.mark.parametrize("name", ["work.sqlite", "/elsewhere/store"])
def test_a_database_that_the_environment_names_is_read(user, shop, host, name):
    name = f"{user.home}{name}" if name.startswith("/") else name
    setup(user, host)
    database_of(user, shop, host, name).talk("Mend the cart")
    user.env[f"{host.upper()}_DB"] = name
    assert "but the host writes to" in problems(user)[0]
    setup(user, host)
    assert "Mend the cart" in log_of(user, shop) and problems(user) == []


@pytest.mark.parametrize(
    ("name", "own_table", "host"),
    [("copy", "x", "opencode"), ("opencode.db", "kilo_board", "kilo"), ("kilo.db", "x", "kilo")],
)
def test_an_imported_database_is_known_by_its_tables(user, shop, name, own_table, host):
    database = Database(user.home / name, shop)
    database.talk("Mend the cart")
    database.run(f"CREATE TABLE {own_table} (id)")
    user.json("import", database.path)
    assert user.json("projects")["items"][0]["hosts"] == [host]


@both
def test_a_limit_that_only_the_log_tells_of_is_seen_when_it_is_logged(user, shop, host):
    database = database_of(user, shop, host)
    database.message("user", "Mend the cart")
    waiting = database.message("assistant")
    setup(user, host)
    assert "limit" not in user.run("agent-mem", "pack", cwd=shop).stdout
    database.log_failure(waiting, "Weekly usage limit reached.")
    assert "hit its usage limit" in user.run("agent-mem", "pack", cwd=shop).stdout


@pytest.mark.parametrize(
    ("parts", "fields", "small", "ending"),
    [
        ([], ABORTED, "false", "limit"),
        (["Done."], {"finish": "stop"}, "false", "reply"),
        (["Let me"], ABORTED, "false", "interrupted"),
        ([], {}, "true", "silence"),
    ],
)
def test_a_logged_limit_counts_until_a_retry_succeeds(database, parts, fields, small, ending):
    database.message("user", "Go")
    database.log_failure(database.message("assistant", *parts, **fields), "Rate limit", small)
    assert [turn.ending for turn in database.turns()] == [ending]


@pytest.mark.parametrize("fields", [{}, ABORTED])
def test_the_persons_own_command_leaves_the_turn_as_it_ended(database, fields):
    database.talk("Go")
    notice = "The following tool was executed by the user"
    database.message("user", {"type": "text", "text": notice, "synthetic": True})
    state = {"status": "completed", "input": {"command": "make"}, "output": ""}
    ran = {"type": "tool", "tool": "bash", "callID": "c", "state": state}
    database.message("assistant", ran, **fields)
    [turn] = database.turns()
    assert (turn.ending, turn.reply, activity(turn)) == ("reply", "Done.", [("make", None)])


def test_the_argument_of_run_loses_its_quotes_and_is_a_scripts(database):
    database.talk('"Never say \\"no\\""')
    database.talk('"Yes" or "no"')
    found = [(turn.user, turn.voice) for turn in database.turns()]
    assert found == [('Never say "no"', "script"), ('"Yes" or "no"', "person")]


def test_the_plan_that_kilo_hands_to_a_new_session_is_the_agents(database):
    plan = "Plan file: a.md\nRead this file first and treat it as the source of truth.\nNever push."
    database.talk(plan)
    assert [(turn.user, turn.proposal) for turn in database.turns()] == [("", plan)]


def test_the_words_with_a_refusal_are_the_persons_unless_a_server_could_have_written_them(database):
    database.message("user", "Go")
    refusal = "The user rejected permission to use this specific tool call with the following"
    for tool in ("bash", "other_tool"):
        error = f"{refusal} feedback: not {tool}"
        state = {"status": "error", "input": {"command": "make"}, "error": error}
        database.message("assistant", {"type": "tool", "tool": tool, "state": state})
    assert [turn.user for turn in database.turns()] == ["Go\n\nnot bash"]


def test_a_session_that_version_2_took_over_is_stored_once_and_goes_on(user, shop):
    database = database_of(user, shop, "opencode")
    asked_at = database.message("user", "Mend the cart")
    setup(user, "opencode")
    database.row("user", asked_at, text="Mend the cart")
    database.row("user", clock.now(), text="Then the till")
    assert "Then the till" in log_of(user, shop)
    assert user.json("projects")["items"][0]["turn_count"] == 2


def test_version_2_records_the_limit_that_it_waits_out(database):
    database.row("user", text="Go")
    database.row("assistant", content=[], retry={"error": {"message": "Later.", "status": 429}})
    database.row("idle", outcome="interrupted")
    assert [(turn.ending, turn.ending_detail) for turn in database.turns()] == [("limit", "Later.")]


def test_a_background_command_of_version_2_has_no_result_until_its_notice(database):
    database.row("user", text="Go")
    state = {"status": "completed", "input": {"command": "pytest"}, "metadata": {"shellID": "h"}}
    database.row(
        "assistant", content=[{"type": "tool", "id": "c", "name": "shell", "state": state}]
    )
    assert activity(database.turns()[0]) == [("pytest", None)]
    database.row("synthetic", text="Never push.", metadata={"shellID": "h", "exit": 1})
    [turn] = database.turns()
    assert (turn.user, activity(turn)) == ("Go", [("pytest", 1)])


@both
@pytest.mark.parametrize(("first", "later"), [(".json", ".jsonc"), (".jsonc", ".json")])
def test_both_files_of_settings_count(user, host, first, later):
    folder = user.home / ".config" / host
    folder.mkdir(parents=True)
    ours, other = folder / f"{host}{first}", folder / f"{host}{later}"
    ours.write_text(before := '{\n  "autoupdate": false\n}\n')
    setup(user, host)
    other.write_text("{} // mine")
    assert "already right" in setup(user, host).stdout and problems(user) == []
    for obstacle in ('{"permission": {"*": "deny"}}', '{"mcp": {"agent-mem": {"enabled": false}}}'):
        other.write_text(obstacle)
        assert str(other) in problems(user)[0]
    setup(user, host, "--remove")
    assert (ours.read_text(), other.read_text()) == (before, obstacle)


def test_kilos_marker_is_made_with_its_settings_and_outlives_them(user):
    marker = user.home / ".config/kilo/.bash-permission-migrated"
    assert str(marker) in setup(user, "kilo", "--dry-run").stdout and not marker.exists()
    setup(user, "kilo")
    setup(user, "kilo", "--remove")
    assert marker.exists()
