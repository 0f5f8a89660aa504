"""Recent activity that gives no turns is reported, and a healthy folder is not."""

import json
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from agent_mem_daemon.capture import reading
from agent_mem_daemon.capture.status import CaptureStatus
from agent_mem_daemon.capture.survey import Survey
from agent_mem_daemon.config import CaptureConfig
from agent_mem_daemon.hosts.registry import HOSTS
from rig import recordings

ID = "3f2b8c1e-9a4d-4e6f-8b7a-1c2d3e4f5a6b"
TALK = '{"by": "user", "says": "Fix it."}\n{"by": "assistant", "says": "Done."}\n'
SAMPLES = Path(__file__).parents[1] / "data" / "samples"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    return tmp_path


def write(path, text=TALK, days_ago=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    os.utime(path, (time.time() - days_ago * 86_400,) * 2)
    return path


def write_database(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def reported(home, name):
    host = HOSTS[name]
    config = CaptureConfig(hosts={name: [*map(str, host.transcript_roots())]})
    survey, status = Survey(config.places()), CaptureStatus(home)
    survey.sweep()
    for path in list(survey.due):
        *_, end = reading.read(host.source(path), config)
        survey.was_read(path, end.cursor)
    status.tally(survey)
    return [*map(Path, status.hosts[name].unreadable_paths)]


@pytest.mark.parametrize("host", HOSTS)
def test_a_database_that_is_not_read_is_reported_once_it_has_messages(home, host):
    path = HOSTS[host].transcript_roots()[0].with_name("v2.sqlite")
    write_database(path, "CREATE TABLE messages (text); CREATE TABLE settings AS SELECT 1")
    assert reported(home, host) == []
    write_database(path, "INSERT INTO messages VALUES ('Fix it.')")
    os.utime(path, (time.time() + 1,) * 2)
    assert reported(home, host) == [path]


@pytest.mark.parametrize("host", [name for name in HOSTS if HOSTS[name].transcript_names])
def test_a_new_file_name_is_reported_while_it_is_recent(home, host):
    path = HOSTS[host].transcript_roots()[0] / "shop" / f"{ID}.ndjson"
    assert reported(home, host) == []
    assert write(path) and reported(home, host) == [path]
    assert write(path, days_ago=30) and reported(home, host) == []


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        (
            "kimi-code",
            f".kimi-code/sessions/wd/{ID}/agents/main/wire.jsonl",
            TALK.replace("by", "type"),
        ),
        ("gemini-cli", ".gemini/tmp/shop/chats/session-1.jsonl", TALK),
        ("cursor", f".cursor/projects/shop/agent-transcripts/{ID}.jsonl", TALK),
        ("cursor", f".cursor/projects/shop/agent-transcripts/{ID}.txt", "user:\nFix it.\n"),
        ("antigravity", f".gemini/antigravity/conversations/{ID}.pb", "\x01\x02"),
    ],
)
def test_a_short_session_in_an_unknown_format_is_reported(home, host, name, text):
    path = write(home / name, text)
    assert reported(home, host) == [path]


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        (
            "claude-code",
            ".claude/projects/-shop/1.jsonl",
            '{"type": "summary", "summary": "VAT"}\n',
        ),
        ("claude-code", ".claude/projects/-shop/1/tool-results/dump.json", TALK),
        ("claude-code", ".claude/projects/-shop/1/subagents/agent-acompact-1.jsonl", TALK),
        ("claude-code", ".claude/projects/-shop/memory/MEMORY.md", TALK),
        ("gemini-cli", ".gemini/tmp/shop/logs.json", json.dumps([{"type": "user"}])),
        ("gemini-cli", ".gemini/tmp/shop/checkpoint-mine.json", TALK),
        ("cursor", ".cursor/projects/shop/mcps/chat/tools/send.json", TALK),
        ("cursor", ".cursor/projects/shop/repo.json", '{"id": "1"}'),
        ("antigravity", f".gemini/antigravity/brain/{ID}/scratch/data.json", TALK),
    ],
)
def test_a_hosts_other_files_are_no_alarm(home, host, name, text):
    write(home / name, text)
    assert reported(home, host) == []


@pytest.mark.parametrize(
    "path", sorted(recordings.RECORDINGS.glob("*/*")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_what_a_real_host_wrote_is_no_alarm(home, path):
    recordings.place(recordings.load(path.parent.name, path.stem), home)
    assert reported(home, path.parent.name) == []


def test_a_file_of_a_session_that_was_read_is_reported_only_if_it_went_on_alone(home):
    [sample] = SAMPLES.glob("copilot-cli/session-state/*/events.jsonl")
    folder, events = home / ".copilot/session-state" / ID, sample.read_text("utf-8")
    other = write(folder / "events-2.jsonl")
    assert write(folder / "events.jsonl", events) and reported(home, "copilot-cli") == []
    assert write(folder / "events.jsonl", events, 1) and reported(home, "copilot-cli") == [other]


def test_a_second_copy_in_a_database_is_reported_only_once_it_is_ahead(home):
    rollout = (SAMPLES / "codex/rollout-direct-tools.jsonl").read_text("utf-8")
    write(home / ".codex/sessions/rollout-1.jsonl", rollout, days_ago=2)
    path = home / ".codex/thread_history_1.sqlite"
    write_database(path, "CREATE TABLE turns AS SELECT strftime('%s', 'now', '-2 days') * 1 AS at")
    assert reported(home, "codex") == []
    write_database(path, "INSERT INTO turns VALUES (datetime('now'))")
    os.utime(path, (time.time() + 1,) * 2)
    assert reported(home, "codex") == [path]


def test_doctor_and_the_pack_say_so_until_it_is_gone(user, shop):
    user.say(shop, "Add refunds.")
    user.run("agent-mem", "setup", "--yes", "--no-service", "--host", "codex")
    path = write(user.home / ".codex/sessions/2026/thread-1.jsonl")
    [problem] = [c for c in user.json("doctor")["checks"] if c["status"] == "problem"]
    assert str(path) in problem["detail"]
    assert "Cannot read recent codex transcripts" in user.json("pack", cwd=shop)["text"]
    path.unlink()
    assert user.json("doctor")["ok"] and "Cannot read" not in user.json("pack", cwd=shop)["text"]
    write_database(user.home / ".codex/v2.db", "CREATE TABLE messages AS SELECT 'Fix it.'")
    assert not user.json("doctor")["ok"]
