"""Moving memory: to a second machine, and from codex-agent-mem."""

import json
import sqlite3
from contextlib import closing

from support.in_process import Memory
from support.user import InProcessUser

THREAD = "01a2acce-2d30-7820-ad4f-180ab07e5700"
OLD_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE projects (id INTEGER PRIMARY KEY, project_key, name, root_path, created_at);
CREATE TABLE sessions (id INTEGER PRIMARY KEY, project_id, runtime, external_session_id,
    cwd, metadata_json);
CREATE TABLE turns (id INTEGER PRIMARY KEY, session_id, external_turn_id, captured_at,
    input_messages_json, assistant_message, tool_events_json);
CREATE TABLE observations (id INTEGER PRIMARY KEY, project_id, type, title, summary, detail,
    importance, source_kind, created_at);
CREATE TABLE memory_policies (id INTEGER PRIMARY KEY, project_id, policy_kind, rule_json,
    enabled, created_at);
CREATE TABLE project_inheritances (id INTEGER PRIMARY KEY, target_project_id, source_project_id,
    mode, selector_json, enabled, created_at);
"""


def open_work(user, folder):
    return sorted(item["summary"] for item in user.json("open", cwd=folder)["pending_items"])


def test_two_machines_merge_without_duplicates(user, shop):
    user.git(shop, "commit", "-qm", "first", "--allow-empty")
    shared = user.say(shop, reply="Pending: paint the fence\nPending: mend the roof")
    user.json("mark", "done", str(user.json("search", "roof", cwd=shop)["items"][0]["id"]))
    user.run("agent-mem", "export", there := user.home / "there.jsonl")
    with InProcessUser.new() as other:
        other.git(other.home, "clone", "-q", shop, clone := other.home / "work" / "store")
        other.say(clone, reply="Pending: oil the gate", session_id="laptop")
        other.ingest({**shared, "cwd": str(clone)})
        assert other.json("import", there)["turns_added"] == 0
        assert open_work(other, clone) == ["oil the gate", "paint the fence"]
        other.run("agent-mem", "export", back := user.home / "back.jsonl")
    result = user.json("import", back)
    assert (result["turns_added"], result["acts_added"]) == (1, 0)
    assert open_work(user, shop) == ["oil the gate", "paint the fence"]
    assert user.json("projects")["count"] == 1


def test_memory_imported_before_its_repository_is_cloned_finds_it(user, shop):
    user.git(shop, "commit", "-qm", "first", "--allow-empty")
    user.say(shop, reply="Pending: paint the fence")
    user.run("agent-mem", "export", exported := user.home / "export.jsonl")
    origin = shop.rename(user.home / "origin")
    with InProcessUser.new() as other:
        other.json("import", exported)
        other.git(other.home, "clone", "-q", origin, clone := other.home / "work" / "store")
        assert open_work(other, clone) == ["paint the fence"]


def test_a_damaged_cut_or_newer_export_is_reported(user, shop):
    user.ingest(*(user.event(shop, f"Question {n}?") for n in range(3)))
    lines = user.run("agent-mem", "export").stdout.splitlines()
    path = user.home / "export.jsonl"
    with InProcessUser.new() as other:
        path.write_text("\n".join([lines[0].replace(":3,", ":99,", 1), *lines[1:]]))
        assert "upgrade" in other.run("agent-mem", "import", path, check=False).stderr
        path.write_text("\n".join(lines[:3]))
        assert "cut short" in other.run("agent-mem", "import", path, check=False).stderr
        path.write_bytes(
            b"\xef\xbb\xbf" + "\r\n".join([*lines[:2], "{oops", "", *lines[2:]]).encode()
        )
        result = other.json("import", path)
        assert (result["turns_added"], result["skipped"]) == (2, 1)


def test_a_codex_agent_mem_database_is_read_and_left_unchanged(user, shop):
    (folder := user.home / "old").mkdir()
    at = "2026-03-01T09:30:00+00:00"
    rows = {
        "projects": [(1, "shop", "shop", str(shop), at), (2, "base", "base", None, at)],
        "sessions": [(1, 1, "codex", THREAD, str(shop), "{}"), (2, 2, "generic", "s", None, "{}")],
        "turns": [
            (1, 1, "t1", at, '["Rule: never log cards"]', "Pending: paint the fence", "[]"),
            (
                2,
                1,
                "t2",
                at,
                '["Rule: never log cards", "And then?"]',
                "Pending: oil the gate",
                "[]",
            ),
            (3, 2, "t1", at, '["Which one?"]', "Decision: prefer Postgres", "[]"),
            (4, 2, "t2", "some day", "[]", "", "[]"),
        ],
        "observations": [
            (7, 1, "pending_item", "", "oil the gate", "", 5, "turn_extract", at),
            (
                8,
                1,
                "session_summary",
                "Staging",
                "It is slow",
                "Staging is slow\n\nTags: ops, Infra",
                4,
                "manual_note",
                at,
            ),
        ],
        "memory_policies": [
            (
                1,
                1,
                "exclude_from_pack",
                json.dumps({"selector": {"ids": [7]}, "apply_to": ["pack"]}),
                1,
                at,
            )
        ],
        "project_inheritances": [(1, 1, 2, "stable_decisions", '{"limit": 8}', 1, at)],
    }
    with closing(sqlite3.connect(folder / "old.db")) as old, old:
        old.executescript(OLD_SCHEMA)
        for table, values in rows.items():
            old.executemany(
                f"INSERT INTO {table} VALUES ({','.join('?' * len(values[0]))})", values
            )
    before = {path: path.read_bytes() for path in folder.iterdir()}

    first, second = (user.json("import", folder / "old.db") for _ in range(2))
    assert (first["turns_added"], first["acts_added"], first["skipped"]) == (3, 3, 1)
    assert (second["turns_added"], second["acts_added"]) == (0, 0)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert open_work(user, shop) == ["oil the gate", "paint the fence"]
    pack = user.json("pack", cwd=shop)["text"]
    assert "never log cards" in pack and "prefer Postgres" in pack and "gate" not in pack
    assert user.json("search", "cards", cwd=shop)["count"] == 1
    note = user.json("get", str(user.json("search", "staging", cwd=shop)["items"][0]["id"]))
    assert (note["detail"], note["tags"], note["importance"]) == (
        "Staging is slow",
        ["ops", "infra"],
        4,
    )


def test_a_failed_export_leaves_the_earlier_file(user, shop):
    user.say(shop, "word " * 9000)
    (path := user.home / "memory.jsonl").write_text("the earlier export")
    limited = f"ulimit -f 4; agent-mem export {path}"
    assert user.run("sh", "-c", limited, check=False).returncode
    assert path.read_text() == "the earlier export"
    assert not list(user.home.glob(".memory*"))


def test_an_import_does_not_erase_what_the_other_machine_forgot(user, shop):
    turn = user.say(shop, reply="Pending: call the zanzibar office")
    user.run("agent-mem", "export", there := user.home / "there.jsonl")
    with InProcessUser.new() as other:
        other.json("import", there)
        other.json("forget", str(other.json("open", cwd=shop)["pending_items"][0]["id"]), "--yes")
        other.run("agent-mem", "export", back := user.home / "back.jsonl")
    user.json("import", back)
    user.ingest({**turn, "assistant_message": turn["assistant_message"] + "\nThat is all."})
    user.json("rebuild")
    assert open_work(user, shop) == ["call the zanzibar office"]


def test_a_word_that_was_erased_everywhere_stays_out_after_moving_memory(user, shop):
    user.say(shop, "Name the launch", "It is Zanzibar.")
    user.run("agent-mem", "forget", "--word", "Zanzibar", "--yes")
    user.run("agent-mem", "export", path := user.home / "all.jsonl")
    assert '"project":"*"' not in user.run("agent-mem", "export", "-", "--project", "shop").stdout
    with Memory.new() as moved:
        moved.import_file(path)
        moved.ingest(user.event(shop, "What was it?", "The launch is Zanzibar."))
        [latest] = moved.call("log", limit=1)["items"]
    assert latest["outcome"].startswith("The launch is") and "Zanzibar" not in latest["outcome"]
