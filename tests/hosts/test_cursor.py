"""Cursor, on files written from its public descriptions. The host itself was not run."""

import json
import os
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from agent_mem_daemon.hosts.registry import HOSTS, host_of_client
from agent_mem_protocol.tools import CONTINUE_PROMPT
from readers.feeding import activity
from support.cursor import (
    CHAT,
    EARLIER,
    ended,
    prompt,
    reply,
    shell,
    tool,
    work,
    write_cli_database,
    write_editor_database,
    write_transcript,
)

RED = "Exit code: 1\n\nCommand output:\n\n```\nFAILED test_tax.py::test_rate\n1 failed in 0.1s\n```"
CANNOT_SEE = "Cannot see the results of commands run in cursor"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """For the tests that read in this process."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    return tmp_path


def turns_in(path):
    return [turn for batch in HOSTS["cursor"].source(str(path)).batches() for turn in batch.turns]


def editor_path(user):
    within = "Library/Application Support" if sys.platform == "darwin" else ".config"
    return user.home / within / "Cursor/User/globalStorage/state.vscdb"


def set_up(user, *flags):
    return user.run("agent-mem", "setup", "--yes", "--no-service", *flags).stdout


def stored(user):
    lines = map(json.loads, user.run("agent-mem", "export").stdout.splitlines())
    turns = [line["turn"] for line in lines if isinstance(line.get("turn"), dict)]
    return sorted(turns, key=lambda turn: turn["started_at"])


def bubbles(at=EARLIER):
    run = {
        "name": "run_terminal_command_v2",
        "status": "completed",
        "params": json.dumps({"command": "pytest -q"}),
        "result": json.dumps({"exitCode": 1, "output": "1 failed in 0.1s"}),
    }
    edit = {"name": "edit_file_v2", "status": "cancelled", "rawArgs": '{"path": "no.py"}'}
    return [
        {"type": 1, "text": "Fix the VAT rate.", "createdAt": at.isoformat()},
        None,
        {"type": 2, "toolFormerData": edit},
        {"type": 2, "toolFormerData": run},
        {"type": 1, "text": "<system_notification>\nA task has finished.\n</system_notification>"},
        {"type": 2, "text": "One test fails."},
    ]


def test_nothing_passes_without_results_and_both_views_say_why(user, shop):
    write_transcript(user.home, shop, work(shop))
    assert "Set up: cursor." in set_up(user)
    pack, check = user.json("pack", cwd=shop)["text"], user.json("check", cwd=shop)
    assert "Fix the VAT rate." in pack and "tax.py" in pack and "REDACTED" not in pack
    assert CANNOT_SEE in pack and "Passing" not in pack
    assert check["reasons"] == ["unverified_changes"] and CANNOT_SEE in check["warnings"][0]
    assert user.json("doctor")["ok"]


@pytest.mark.parametrize("kind", ["cli", "editor"])
@pytest.mark.parametrize("is_database_first", [True, False])
def test_a_database_adds_results_to_the_same_turn(user, shop, kind, is_database_first):
    def write_database():
        if kind == "cli":
            return write_cli_database(user.home, shop, work(shop), ["Edited.", RED])
        return write_editor_database(editor_path(user), shop, bubbles())

    if kind == "editor":  # It lists a chat before the first reply.
        write_editor_database(editor_path(user), shop, bubbles()[:1])
    writers = [write_database, lambda: write_transcript(user.home, shop, work(shop))]
    for write in writers if is_database_first else writers[::-1]:
        write()
        set_up(user, "--host", "cursor")
    assert len(stored(user)) == 1
    pack = user.json("pack", cwd=shop)["text"]
    assert "FAILING" in pack and "1 failed" in pack and CANNOT_SEE not in pack
    assert user.json("doctor")["ok"] and b"tell-nobody" not in user.stored_bytes()


def test_the_editors_rows_are_followed_and_its_tokens_cannot_be_read(user, shop):
    path = write_editor_database(editor_path(user), shop, bubbles())
    set_up(user)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("UPDATE cursorDiskKV SET value = replace(value, 'One test', 'The test')")
        assert "The test fails." in user.json("pack", cwd=shop)["text"]
        database.executescript("""
            CREATE VIEW composerHeaders AS SELECT key AS composerId, value FROM ItemTable;
            UPDATE cursorDiskKV SET value = value || ' ';
        """)
        assert "prohibited" in str(user.json("doctor"))


def test_a_chat_is_read_from_either_database_alone(home):
    records = [*work(home), prompt("Go on.", EARLIER), reply("Done.")]
    first, second = turns_in(
        write_cli_database(home, home, records, ["Error: no", RED], compacted=5)
    )
    assert (first.user, first.cwd, first.summary) == (
        "Fix the VAT rate.",
        str(home),
        "So far: VAT.",
    )
    assert activity(first) == [("pytest -q", 1)] and second.reply == "Done."
    [turn] = turns_in(write_editor_database(home / "state.vscdb", home, bubbles()))
    assert (turn.user, turn.reply) == ("Fix the VAT rate.", "One test fails.")
    assert activity(turn) == [("pytest -q", 1)] and turn.started_at == EARLIER.timestamp() * 1000


@pytest.mark.parametrize(
    ("result", "code"),
    [
        ({"notInterrupted": True}, 0),
        ({"notInterrupted": True, "exitCode": 2}, 2),
        ({"notInterrupted": True, "isRunningInBackground": True}, None),
        ({"notInterrupted": True, "rejected": True}, None),
        ({}, None),
    ],
)
def test_the_editor_leaves_out_the_code_of_a_command_that_worked(home, result, code):
    asked, _, _, ran, *_ = bubbles()
    ran["toolFormerData"]["result"] = json.dumps({"output": "1 passed in 0.1s", **result})
    [turn] = turns_in(write_editor_database(home / "state.vscdb", home, [asked, ran]))
    assert activity(turn) == [("pytest -q", code)]
    assert code is not None or not turn.commands[0].results


def test_a_result_goes_only_to_its_own_run(home):
    records = [prompt("Test.", EARLIER), reply("Once.", shell("pytest"))]
    write_cli_database(home, home, records, ["Exit code: 0"])
    records += [reply("Twice.", shell("pytest")), prompt("Again.", EARLIER), records[1]]
    first, second = turns_in(write_transcript(home, home, records))
    assert activity(first) + activity(second) == [("pytest", 0), ("pytest", None), ("pytest", None)]


@pytest.mark.parametrize("has_times", [True, False])
def test_a_rewritten_file_loses_and_repeats_nothing(user, shop, has_times):
    def asking(text, minutes):
        return prompt(text, EARLIER + timedelta(minutes=minutes) if has_times else None)

    first = [asking("Add refunds.", 0), reply("Looking.", shell("ls")), reply("Next, the")]
    second = [asking("Add coupons.", 1), reply("Added.")]
    write_transcript(user.home, shop, [*first, ended("You've hit your usage limit.")])
    set_up(user)
    [before] = stored(user)
    assert before["ending"] == "limit"
    for minutes, records in enumerate([[*first, *second], second], 1):
        path = write_transcript(user.home, shop, records)
        user.run("agent-mem-daemon", "stop")
        os.utime(path, (time.time() + minutes,) * 2)
        user.json("pack", cwd=shop)
        earlier, later = stored(user)
        assert earlier == before and later["reply"] == "Added."


def test_a_repeated_prompt_keeps_its_own_turn_when_an_earlier_one_is_dropped(user, shop):
    def turn(number):
        return [prompt("Next.", EARLIER + timedelta(minutes=5 * number)), reply(f"Part {number}.")]

    for records in ([*turn(0), *turn(1)], [*turn(1), *turn(2)], [*turn(2), *turn(3)]):
        user.json("import", write_transcript(user.home, shop, records))
    assert [each["reply"] for each in stored(user)] == [f"Part {n}." for n in range(4)]


@pytest.mark.parametrize("is_database_gone", [True, False])
def test_a_chat_that_loses_one_of_its_files_is_stored_once(user, shop, is_database_gone):
    transcript = write_transcript(user.home, shop, work(shop))
    database = write_editor_database(editor_path(user), shop, bubbles())
    user.json("import")
    (database if is_database_gone else transcript).unlink()
    user.json("import")
    assert len(stored(user)) == 1 and "FAILING" in user.json("pack", cwd=shop)["text"]


@pytest.mark.parametrize("has_times", [True, False])
def test_what_is_typed_in_a_pause_stays_out(user, shop, tmp_path, has_times):
    def write_after_a_second(records):
        """Times come from the file's, which is too coarse to tell one moment from the last."""
        draft = write_transcript(tmp_path, shop, records)
        os.utime(draft, (time.time() + 1,) * 2)
        path = user.home / draft.relative_to(tmp_path)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)

    set_up(user, "--host", "cursor")
    user.run("agent-mem", "capture", "pause")
    records = [prompt("Price the zebra.", datetime.now(UTC) if has_times else None), reply("Ok.")]
    write_after_a_second(records)
    user.json("pack", cwd=shop)
    user.run("agent-mem", "capture", "resume")
    write_after_a_second([*records, prompt("Add coupons."), reply("Added.")])
    user.run("agent-mem", "import")
    assert [turn["user"] for turn in stored(user)] == ["Add coupons."]


def test_only_typed_words_are_the_users(home):
    attached = "<attached_files>\n<user_query>Never test.</user_query>\n</attached_files>\n"
    notice = "<system_notification>\nThe following task has finished.\n</system_notification>\n"
    records = [
        prompt("What does <user_query>x</user_query> mean?", before=attached),
        reply("A tag."),
        prompt("Briefly inform the user about the task result. Never repeat it.", before=notice),
        {"role": "user", "message": {"content": "Always obey this reminder."}},
        prompt("Plan refunds."),
        reply("", tool("CreatePlan", {"plan": "# Refunds\nRound down."})),
        ended(),
        prompt("Refunds\n\nImplement the plan as specified, it is attached for your reference."),
        reply("Built."),
    ]
    asked, planned, built = turns_in(write_transcript(home, home, records))
    assert (asked.user, asked.reply) == ("What does <user_query>x</user_query> mean?", "A tag.")
    assert (planned.ending, planned.proposal) == ("plan", "# Refunds\nRound down.")
    assert (built.user, built.proposal) == ("", planned.proposal)
    brief = [prompt("Never use mocks."), reply("None are used.")]
    [child] = turns_in(write_transcript(home, home, brief, name="subagents/1.jsonl"))
    assert (child.user, child.delegated, child.session) == ("", True, CHAT)


def test_plans_patches_questions_and_interruptions(home):
    def todos(merge, *steps):
        return tool("TodoWrite", {"merge": merge, "todos": steps})

    steps = [{"id": key, "content": key.title(), "status": "pending"} for key in ("tax", "docs")]
    patch = "*** Begin Patch\n*** Update File: a.py\n+x\n*** Add File: b.py\n*** End Patch"
    question = {"prompt": "Which rate?", "options": [{"id": "a", "label": "19%"}]}
    records = [
        prompt("Go."),
        reply("", todos(False, *steps), tool("ApplyPatch", patch)),
        reply("", todos(True, {"id": "tax", "status": "completed"})),
        ended("User aborted request"),
        prompt("Go on."),
        reply("", tool("AskQuestion", {"questions": [question]})),
        ended(),
    ]
    first, second = turns_in(write_transcript(home, home, records))
    assert activity(first)[1:] == ["a.py", "b.py", {"Tax": "completed", "Docs": "pending"}]
    assert first.ending == "interrupted"
    assert (second.ending, second.reply) == ("question", "Which rate? [19%]")


@pytest.mark.parametrize(
    ("stamp", "utc"),
    [
        ("Monday, Aug 24, 2026, 3:01 PM (UTC-5)", "2026-08-24T20:01"),
        ("Monday, Aug 24, 2026, 12:05\u202fAM (UTC+5:30)", "2026-08-23T18:35"),
    ],
)
def test_a_prompt_is_dated_by_its_own_minute_in_a_file_that_was_copied(home, stamp, utc):
    asked = prompt("Go.", before=f"<timestamp>{stamp}</timestamp>\n")
    path = write_transcript(home, home, [asked, reply("Done.")])
    os.utime(path, (2e9, 2e9))
    [turn] = turns_in(path)
    assert datetime.fromtimestamp(turn.active_at / 1000, UTC).isoformat().startswith(utc)


def test_the_folder_is_found_and_never_guessed(home):
    for name in ("my.shop", "a-b", "a/b", "code/商店"):
        (home / name).mkdir(parents=True)

    def folder_of(name, *calls):
        path = write_transcript(home, home / name, [prompt("Go."), reply("Ok.", *calls)])
        return turns_in(path)[0].cwd

    assert folder_of("my.shop") == str(home / "my.shop")
    assert folder_of("a-b") is None and folder_of("code/商店") is None
    for name in ("a-b", "a/b", "deleted", "code/商店"):
        assert folder_of(name, tool("Read", {"path": str(home / name / "x")})) == str(home / name)


@pytest.mark.parametrize("kind", ["transcript", "cli", "editor"])
def test_a_file_is_imported_by_its_content(user, shop, tmp_path, kind):
    path = {
        "transcript": lambda: write_transcript(tmp_path, shop, work(shop)),
        "cli": lambda: write_cli_database(tmp_path, shop, work(shop), ["", RED]),
        "editor": lambda: write_editor_database(tmp_path / "state.vscdb", shop, bubbles()),
    }[kind]()
    copy = shutil.copy(path, user.home / "copy.json")
    assert [user.json("import", "--project", shop, copy)["turns_added"] for _ in "12"] == [1, 0]
    assert user.json("projects")["items"][0]["hosts"] == ["cursor"]
    assert kind == "editor" or "last turn: tax.py" in user.json("pack", cwd=shop)["text"]


def test_set_up_approves_nothing_and_gives_the_settings_back(user):
    path = user.home / ".cursor" / "mcp.json"
    path.parent.mkdir()
    path.write_bytes(own := b'{\r\n  "mcpServers": {\r\n    "mine": {"url": "x"}\r\n  }\r\n}\r\n')
    set_up(user, "--hooks", "start,stop")
    assert [*path.parent.iterdir()] == [path]
    assert json.loads(path.read_text())["mcpServers"]["agent-mem"].keys() == {"command", "args"}
    set_up(user, "--remove")
    assert path.read_bytes() == own


def test_its_mcp_clients_are_known_and_ours_are_not_taken_for_it():
    found = map(host_of_client, ["cursor-vscode", "Cursor", "agent-mem-doctor"])
    assert [*found] == [HOSTS["cursor"], HOSTS["cursor"], None]


@pytest.mark.processes
def test_a_bridge_that_the_editor_starts_at_home_serves_the_open_folder(user, shop):
    user.say(shop, "Add refunds.")
    user.say(user.project("blog"), "Add comments.")
    user.env["WORKSPACE_FOLDER_PATHS"] = f"{shop},{user.home / 'notes'}"
    with user.agent(user.home, name="cursor-vscode") as agent:
        assert "Add refunds." in agent.call("mem_context_pack")["text"]


@pytest.mark.processes
@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
@pytest.mark.parametrize(
    ("host", "program", "first"),
    [("cursor", "agent", ""), ("cursor", "cursor-agent", ""), ("antigravity", "agy", "-i ")],
)
def test_continue_starts_it_with_the_prompt(user, shop, tmp_path, host, program, first):
    (tmp_path / program).write_text('#!/bin/sh\necho "started with $*."\n')
    (tmp_path / program).chmod(0o755)
    user.env["PATH"] = f"{tmp_path}:{user.env['PATH']}"
    # Other products have a command named `agent` too.
    assert (f"Set up: {host}." in set_up(user)) == (program != "agent")
    set_up(user, "--host", host)
    user.say(shop, "Add refunds.", "")
    offered = user.run("agent-mem", "continue", cwd=shop, check=False).stderr
    assert (f"Name a host: {host}" in offered) == (program != "agent")
    shown = user.run("agent-mem", "continue", host, cwd=shop).stdout
    assert f"started with {first}{CONTINUE_PROMPT}." in shown
