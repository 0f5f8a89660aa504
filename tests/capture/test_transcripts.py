"""Transcripts reaching the store: by import, and live."""

import json
import os
import re
import shutil
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from daemon.harness import query
from support.notify import notify
from support.waiting import wait_for

SAMPLES = Path(__file__).parents[1] / "data" / "samples"


def record(folder, kind, content, **message):
    return json.dumps(
        {
            "type": kind,
            "uuid": str(uuid.uuid4()),
            "parentUuid": str(uuid.uuid4()),
            "sessionId": "session",
            "timestamp": datetime.now(UTC).isoformat(),
            "cwd": str(folder),
            "message": {"role": kind, "content": content, **message},
        }
    )


def claude_turn(folder, reply):
    answer = record(folder, "assistant", [{"type": "text", "text": reply}], stop_reason="end_turn")
    return f"{record(folder, 'user', 'Where do we stand?')}\n{answer}\n"


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


@pytest.fixture
def root(user):
    folder = user.home / ".claude" / "projects"
    user.configure(f"[capture.hosts]\nclaude-code = '{folder}'\n")
    return folder


@pytest.mark.parametrize(
    "sample",
    [
        "codex/rollout-code-mode",
        "codex/rollout-direct-tools",
        "claude-code/transcript",
        "gemini-cli/transcript",
        "qwen-code/transcript",
    ],
)
def test_importing_twice_adds_nothing(user, shop, sample):
    path = user.home / "renamed.txt"  # Its content tells the host.
    shutil.copy(SAMPLES / f"{sample}.jsonl", path)
    first, second = (user.json("import", "--project", shop, path) for _ in range(2))
    assert (
        first["turns_added"],
        first["skipped"],
        second["turns_added"],
        second["turns_updated"],
    ) == (3, 0, 0, 0)
    verdict = user.json("check", cwd=shop)
    left = ["Add a changelog entry"] if sample.startswith(("codex", "claude")) else []
    assert [item["summary"] for item in verdict["pending_items"]] == left
    assert verdict["failed_checks"] == []


def test_a_file_of_no_known_kind_is_named(user):
    (path := user.home / "notes.txt").write_text("hello\n")
    done = user.run("agent-mem", "import", path, check=False)
    assert done.returncode == 2 and f"{path}: this is not" in done.stderr


def test_nothing_is_read_until_capture_is_on(user, shop):
    append(user.home / ".claude/projects/p/s.jsonl", claude_turn(shop, "Pending: paint the fence"))
    assert user.json("check", cwd=shop)["reasons"] == ["missing_evidence"]
    assert user.json("import", "--host", "claude-code")["turns_added"] == 1


def test_a_call_first_catches_up_and_a_half_written_line_waits(user, shop, root):
    with user.agent(shop, name="claude-code") as agent:
        assert agent.open_summaries() == []
        text = claude_turn(shop, "Pending: paint the fence")
        append(root / "p" / "s.jsonl", text[:-40])
        assert agent.open_summaries() == []
        append(root / "p" / "s.jsonl", text[-40:] + "{damaged\n" + '{"type": "novel-record"}\n')
        append(root / "p" / "s.jsonl", claude_turn(shop, "Pending: oil the gate"))
        assert agent.open_summaries() == ["oil the gate", "paint the fence"]
    capture = user.status()["capture"]["claude-code"]
    assert (capture["skipped"], capture["last_error"]) == (2, None) and capture["last_capture"]


def wait_for_turns(user, count):
    wait_for(lambda: query(user.data / "memory.db", "SELECT count(*) FROM turns") == [count])


def test_turns_are_stored_between_calls_and_at_once_when_watched(user, shop, root):
    for number in range(150):
        append(path := root / "p" / f"old-{number}.jsonl", claude_turn(shop, "Fine."))
        os.utime(path, (1e9 + number, 1e9 + number))
    with user.agent(shop) as agent:
        agent.call("mem_context_pack")
        wait_for_turns(user, 150)
        append(root / "p" / "old-0.jsonl", claude_turn(shop, "Pending: paint the fence"))
        wait_for_turns(user, 151)
        # Until the old files are folded in.
        wait_for(lambda: not agent.call("mem_open_work").get("warnings"))
        for number, name in enumerate(["p/new.jsonl", "q/new.jsonl", "q/new.jsonl"]):
            append(root / name, claude_turn(shop, f"Pending: oil gate {number}"))
            assert agent.open_summaries()[0] == f"oil gate {number}"


def test_a_pause_also_holds_for_a_later_import(user, shop, root):
    path = root / "p" / "s.jsonl"
    append(path, claude_turn(shop, "Pending: paint the fence"))
    for action, task in (("pause", "hide the ledger"), ("resume", "oil the gate")) * 2:
        assert user.json("capture", action)["paused"] == (action == "pause")
        append(path, claude_turn(shop, f"Pending: {task}"))
        assert ("Capture is paused" in user.json("pack", cwd=shop)["text"]) == (action == "pause")
    user.json("import")
    assert len(user.json("open", cwd=shop)["pending_items"]) == 2
    assert b"hide the ledger" not in user.stored_bytes()


def test_what_is_forgotten_or_excluded_stays_out(user, shop, root):
    private = user.project("private")
    user.json("capture", "exclude", private)
    append(
        root / "p" / "s.jsonl",
        claude_turn(shop, "Pending: call the zanzibar office\nPending: oil the gate"),
    )
    append(root / "q" / "s.jsonl", claude_turn(private, "Pending: count the doubloons"))
    hit = user.json("search", "zanzibar", cwd=shop)["items"][0]
    user.json("forget", str(hit["id"]), "--yes")

    user.run("agent-mem-daemon", "stop")
    notify(user, private, "doubloons")
    assert not list(user.data.glob("spool/*"))
    append(root / "p" / "s.jsonl", claude_turn(shop, "Fine."))
    user.json("import")
    user.json("rebuild")
    assert [item["summary"] for item in user.json("open", cwd=shop)["pending_items"]] == [
        "oil the gate"
    ]
    assert user.json("search", "zanzibar", cwd=shop)["items"] == []
    everything = user.stored_bytes() + user.run("agent-mem", "export").stdout.encode()
    assert b"zanzibar" not in everything and b"doubloon" not in everything
    assert "excluded" in user.run("agent-mem", "note", "a fact", cwd=private, check=False).stderr

    user.json("capture", "exclude", "--undo", private)
    assert user.json("import")["turns_added"] == 1


def test_an_unreadable_transcript_is_named_and_warns_only_its_own_project(user, shop, root):
    blog = user.project("blog")
    path = root / re.sub(r"\W|_", "-", str(shop)) / "session.jsonl"
    append(path, '{"type": "a format from the future!"}\n' * 30)
    assert "Cannot read" in user.json("pack", cwd=shop)["text"]
    assert "Cannot read" not in user.json("pack", cwd=blog)["text"]
    assert str(path) in user.run("agent-mem-daemon", "status").stdout


def test_a_newer_reader_reads_stored_transcripts_again_and_ids_survive(user, shop, root):
    append(root / "shop" / "session.jsonl", claude_turn(shop, "Pending: paint the fence"))
    [before] = user.json("open", cwd=shop)["pending_items"]
    user.run("agent-mem-daemon", "stop")
    with closing(sqlite3.connect(user.data / "memory.db")) as database, database:
        database.execute("UPDATE cursors SET body = json_remove(body, '$.reader_version')")
        database.execute("UPDATE turns SET more = '{}'")
    user.run("agent-mem-daemon", "start")

    def has_gained_its_ending():
        assert user.json("open", cwd=shop)["pending_items"] == [before]
        return "reply" in query(user.data / "memory.db", "SELECT more FROM turns")[0]

    wait_for(has_gained_its_ending)
