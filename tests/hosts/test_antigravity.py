"""Antigravity, on files written from its public descriptions. The host itself was not run."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from agent_mem_daemon.hosts.registry import HOSTS, host_of_client
from readers.feeding import activity
from support.antigravity import (
    SESSION,
    exited,
    numbered,
    prompt,
    reply,
    result,
    run,
    system,
    tool,
    work,
    write_transcript,
)


def turns_in(path):
    source = HOSTS["antigravity"].source(str(path))
    return [turn for batch in source.batches() for turn in batch.turns]


def read(home, *steps):
    return turns_in(write_transcript(home, numbered(steps)))


def shortened(step):
    calls = [
        {**call, "args": {key: json.dumps(value) for key, value in call["args"].items()}}
        for call in step.get("tool_calls", ())
    ]
    return {**step, "tool_calls": calls, "content": step["content"][:22]}


def test_it_is_found_read_once_and_unwired(user, shop):
    write_transcript(user.home, work(shop))
    write_transcript(user.home, map(shortened, work(shop)), name="transcript.jsonl")
    settings = user.home / ".gemini/config/mcp_config.json"
    settings.parent.mkdir()
    settings.write_text(own := '{\n  "mcpServers": {\n    "mine": {"serverUrl": "x"}\n  }\n}\n')

    assert "Set up: antigravity." in user.run("agent-mem", "setup", "-y", "--no-service").stdout
    pack = user.json("pack", cwd=shop)["text"]
    assert all(fact in pack for fact in ("Fix the VAT rate.", "limit", "tax.py", "test_rate"))
    assert "clock" not in pack and "wants something" not in pack
    assert user.json("projects")["items"][0]["turn_count"] == 1 and user.json("doctor")["ok"]
    assert [*settings.parent.iterdir()] == [settings]
    user.run("agent-mem", "setup", "--remove", "--no-service")
    assert settings.read_text() == own


def test_a_copy_is_imported_by_its_content(user, shop, tmp_path):
    copy = shutil.copy(write_transcript(tmp_path, work(shop)), user.home / "chat.txt")
    assert [user.json("import", copy)["turns_added"] for _ in "12"] == [1, 0]
    assert user.json("projects")["items"][0]["hosts"] == ["antigravity"]
    assert host_of_client("antigravity-client").name == "antigravity"


def test_the_order_of_lines_does_not_matter(tmp_path):
    steps = work(tmp_path)
    [turn] = turns_in(write_transcript(tmp_path, steps))
    assert activity(turn) == [str(tmp_path / "tax.py"), ("pytest -q", 1)]
    assert turns_in(write_transcript(tmp_path, steps[::-1])) == [turn]


def test_the_shorter_transcript_is_read_if_it_is_alone(tmp_path):
    steps = map(shortened, work(tmp_path))
    [turn] = turns_in(write_transcript(tmp_path, steps, name="transcript.jsonl"))
    assert activity(turn) == [str(tmp_path / "tax.py"), ("pytest -q", None)]


@pytest.mark.parametrize(
    ("step", "code"),
    [
        (exited(3, "The command exited with code 0."), 3),
        (result("The command completed successfully.\nStdout:\nexited with code 1"), 0),
        (result("The command failed with exit code: 2\nOutput:\n"), 2),
        (result("", "RUN_COMMAND", exit_code=4), 4),
        (result("Permission denied.", status="ERROR"), None),
        (result("Output:\nThe command completed successfully."), None),
    ],
)
def test_only_the_hosts_own_words_give_an_exit_code(tmp_path, step, code):
    [turn] = read(tmp_path, prompt("Go."), reply("", run("make")), step)
    assert activity(turn) == [("make", code)] and not turn.reply


def test_a_call_without_a_result_takes_no_other(tmp_path):
    steps = numbered(
        [
            *(prompt("Go."), reply("", run("pytest"), run("ls")), exited(1), exited(0)),
            *(reply("", run("mypy")), prompt("Stop."), reply("", run("pwd")), exited(0)),
        ]
    )
    first, second = turns_in(write_transcript(tmp_path, steps[:2] + steps[3:]))
    assert activity(first) == [("pytest", None), ("ls", 0), ("mypy", None)]
    assert activity(second) == [("pwd", 0)]


def test_a_background_command_gets_its_result_later(tmp_path):
    started = result(f"Running with task id: {SESSION}/task-2", status="RUNNING")
    done = f'Task id "{SESSION}/task-2" finished with result:\nThe command exited with code 1.'
    steps = [prompt("Go."), reply("", run("pytest")), started, reply("Waiting.")]
    [turn] = read(tmp_path, *steps, system("SYSTEM_MESSAGE", done), reply("It fails."))
    assert (activity(turn), turn.user, turn.reply) == ([("pytest", 1)], "Go.", "It fails.")


def test_its_own_documents_are_a_plan_and_no_edit(tmp_path):
    own = tmp_path / ".gemini/antigravity-cli/brain" / SESSION

    def writing(name, text):
        return reply("", tool("write_to_file", TargetFile=str(own / name), CodeContent=text))

    ticking = tool("edit_file", Path=str(own / "task.md"), Target="[/]", Replacement="[x]")
    approval = "Comments on artifact URI: file:///p.md\n\nThe user has approved this document.\n"
    planned, built = read(
        tmp_path,
        *(prompt("Plan it."), writing("implementation_plan.md", "Round down."), result()),
        *(prompt("", before=approval), writing("task.md", "- [/] Tax\n- [ ] Docs"), result()),
        *(reply("", ticking), result(), system("CHECKPOINT", "{{ CHECKPOINT 1 }}\nSo far: tax.")),
    )
    assert (planned.proposal, activity(planned)) == ("Round down.", [])
    assert (built.user, built.proposal, built.summary) == ("", "Round down.", "So far: tax.")
    assert activity(built)[1:] == [{"Tax": "completed", "Docs": "pending"}]


def test_a_sub_agents_brief_is_not_the_users(tmp_path):
    parent = SESSION.replace("7", "8")
    brief = f"[Message] timestamp=now sender={parent} priority=HIGH content=Never use mocks."
    [turn] = read(tmp_path, system("SYSTEM_MESSAGE", brief), reply("None are used."))
    assert (turn.user, turn.delegated, turn.session) == ("", True, parent)


@pytest.mark.parametrize("index", ["summaries", "newest", "history"])
def test_the_folder_comes_from_an_index(tmp_path, index):
    path = write_transcript(tmp_path, numbered([prompt("Why?"), reply("Because.")]))
    root, folder = path.parents[4], tmp_path / "my shop"
    assert turns_in(path)[0].cwd is None
    if index == "summaries":
        with closing(sqlite3.connect(root / "conversation_summaries.db")) as database, database:
            database.execute(
                "CREATE TABLE conversation_summaries AS"
                " SELECT ? AS conversation_id, ? AS workspace_uris",
                (SESSION, json.dumps([folder.as_uri()])),
            )
    elif index == "newest":
        (root / "cache").mkdir()
        (root / "cache/last_conversations.json").write_text(json.dumps({str(folder): SESSION}))
    else:
        entry = {"conversationId": SESSION, "workspace": str(folder)}
        (root / "history.jsonl").write_text(json.dumps(entry))
    assert turns_in(path)[0].cwd == str(folder)


def test_doctor_counts_the_sessions_that_name_no_folder(user):
    write_transcript(user.home, numbered([prompt("Why?"), reply("Because.")]))
    user.set_up()
    [found] = [c for c in user.json("doctor")["checks"] if c["subject"] == "antigravity capture"]
    assert found["status"] == "note" and "name no folder: 1" in found["detail"]
