"""Cline's sessions, and the tasks of its editor extension."""

import json

import pytest

from agent_mem_daemon.hosts.registry import HOSTS, detect
from readers.feeding import CWD, activity

BODY = "Never edit files under src."


def prompt(text, mode="act", **metadata):
    return said("user", f'<user_input mode="{mode}">{text}</user_input>', **metadata)


def said(role, text, **metadata):
    return {"role": role, "content": [{"type": "text", "text": text}], "metadata": metadata}


def tool(name, given, content):
    use = {"type": "tool_use", "id": "c", "name": name, "input": given}
    result = {"type": "tool_result", "tool_use_id": "c", "content": content}
    return {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))
    return path


def turns_of(path):
    return [turn for batch in HOSTS["cline"].source(str(path)).batches() for turn in batch.turns]


@pytest.fixture
def session(tmp_path):
    def read(*messages, origin="user", **manifest):
        write(
            tmp_path / "s/s.json", {"session_id": "s", "workspace_root": CWD, "cwd": CWD} | manifest
        )
        timed = [{"id": f"m{n}", "ts": 1000 * n, **each} for n, each in enumerate(messages, 1)]
        head = {"agent": "lead", "sessionId": "s", "origin": {"mode": origin}}
        return turns_of(write(tmp_path / "s/s.messages.json", head | {"messages": timed}))

    return read


@pytest.mark.parametrize(
    "injected",
    [
        said("user", BODY, userRunSpan=0),
        said("user", BODY, kind="recovery_notice"),
        prompt(BODY, userRunSpan=0, displayRole="system"),
        prompt(f"System-delivered teammate async run updates:\n{BODY}"),
        prompt(f"[TASK RESUMPTION] {BODY}"),
        prompt("The user approved switching to act mode. Continue with the approved plan now."),
        prompt(f"<agent-mem project=shop hook=stop>\n{BODY}\n</agent-mem>", userRunSpan=0),
        tool("read_files", {}, f'<user_input mode="act">{BODY}</user_input>')[1],
    ],
)
def test_what_cline_puts_in_the_users_role_is_no_prompt(session, injected):
    [turn] = session(prompt("Go"), injected, said("assistant", "Done."))
    assert (turn.user, turn.reply, turn.voice) == ("Go", "Done.", "person")


def test_a_prompt_is_kept_without_its_notice_and_workflow(session):
    text = f'<mode_notice>{BODY}</mode_notice>\n<user_command slash="ship">{BODY}</user_command> it'
    [turn] = session(prompt(text), prompt("Faster", userRunSpan=0))
    assert turn.user == "/ship it\n\nFaster"


@pytest.mark.parametrize(
    ("message", "how"),
    [
        (prompt(BODY, "yolo"), {}),
        (prompt(BODY), {"interactive": False}),
        (prompt(BODY), {"origin": "automation"}),
        (said("user", BODY), {}),
    ],
)
def test_a_prompt_that_nobody_is_known_to_have_typed_is_a_scripts(session, message, how):
    assert [turn.voice for turn in session(message, **how)] == ["script"]


def test_the_turns_that_cline_imported_are_left_to_their_own_host(session):
    talk = said("user", "Old"), said("assistant", "Older."), prompt("New")
    turns = session(*talk, metadata={"importedFrom": {"tool": "codex"}})
    assert [turn.user for turn in turns] == ["New"]


@pytest.mark.parametrize(
    ("outcome", "code"),
    [
        ({"success": True, "result": "Command exited with code 3"}, 0),
        ({"success": False, "error": "Command exited with code 3"}, 3),
        ({"success": False, "error": "Command failed: Command timed out after 30000ms"}, None),
        ({"success": True, "result": "[Command is still running. Output will continue]"}, None),
    ],
)
def test_each_command_of_a_call_has_its_own_result(session, outcome, code):
    commands = {"commands": ["ls", {"command": "pytest", "args": ["a b"]}, "make"]}
    [turn] = session(prompt("Go"), *tool("run_commands", commands, [{"success": True}, outcome]))
    assert activity(turn) == [("ls", 0), ("pytest 'a b'", code), ("make", None)]


def test_only_edits_that_succeeded_are_kept(session):
    patch = "*** Begin Patch\n*** Update File: c.py\n*** End Patch"
    [turn] = session(
        prompt("Go"),
        *tool("editor", {"path": "a.py"}, '{"success": true}'),
        *tool("editor", {"path": "b.py"}, '{"success": false}'),
        *tool("apply_patch", {"input": patch}, '{"success": true}'),
    )
    assert activity(turn) == ["a.py", "c.py"]


def test_an_unattended_run_ends_with_its_submission(session):
    [turn] = session(prompt("Go", "yolo"), *tool("submit_and_exit", {"summary": "Done."}, "Noted"))
    assert (turn.reply, turn.ending) == ("Done.", "reply")


def test_an_error_is_no_reply(session):
    [turn] = session(prompt("Go"), said("assistant", "Too many requests", displayRole="error"))
    assert (turn.reply, turn.ending) == ("", "limit")


def test_a_summary_belongs_to_the_turn_before_the_compaction(session, tmp_path):
    summary = said("user", "", summary="Half done.", generatedAt=2500)
    write(tmp_path / "s/s.compaction.json", {"messages": [summary]})
    turns = session(prompt("Go"), said("assistant", "Done."), prompt("More"))
    assert [turn.summary for turn in turns] == ["Half done.", ""]


def test_a_damaged_message_costs_no_other(session):
    [turn] = session(prompt("Go"), {"content": 5}, said("assistant", "Done."))
    assert turn.reply == "Done."


@pytest.fixture
def task(tmp_path):
    def edit(path):
        return json.dumps({"tool": "editedExistingFile", "path": path})

    panel = [
        ("say", "task", "Fix the rate"),
        ("say", "text", "Looking."),
        ("say", "task_progress", "- [x] Look\n- [ ] Mend"),
        ("ask", "followup", '{"question": "Which?", "options": ["Twenty", "Seven"]}'),
        ("say", "user_feedback", "Twenty"),
        ("ask", "tool", edit("refused.py")),
        ("say", "api_req_started", '{"request": "The user denied this operation."}'),
        ("ask", "tool", edit("tax.py")),
        ("say", "api_req_started", '{"request": "The content was successfully saved to tax.py."}'),
        ("ask", "command", "pytestREQ_APP"),
        ("say", "command_output", "collected 3 items"),
        ("say", "completion_result", "Fixed.HAS_CHANGES"),
        ("ask", "completion_result", ""),
        ("say", "user_feedback", "Now the docs"),
        ("ask", "api_req_failed", '{"message": "429 Rate limit reached"}'),
    ]
    history = [{"role": "user", "content": [{"type": "text", "text": "<task>\nFix\n</task>"}]}]
    write(tmp_path / "state/taskHistory.json", [{"id": "7", "cwdOnTaskInitialization": CWD}])
    write(tmp_path / "tasks/7/api_conversation_history.json", history)
    shown = [{"ts": n, "type": by, by: kind, "text": t} for n, (by, kind, t) in enumerate(panel, 1)]
    return write(tmp_path / "tasks/7/ui_messages.json", shown)


def test_a_task_of_the_extension_is_read_from_its_panel(task):
    first, second = turns_of(task)
    assert (first.cwd, first.session, first.reply) == (CWD, "7", "Fixed.")
    assert first.user == "Fix the rate\n\n> Which?\n[Twenty]"
    assert activity(first) == [{"Look": "completed", "Mend": "pending"}, "tax.py", ("pytest", None)]
    assert (second.user, second.ending) == ("Now the docs", "limit")


def test_either_file_of_a_session_or_a_task_is_known_by_its_content(session, task, tmp_path):
    pairs = {
        "s/s.json": session(prompt("Go")),
        "s/s.messages.json": session(prompt("Go")),
        "tasks/7/ui_messages.json": turns_of(task),
        "tasks/7/api_conversation_history.json": turns_of(task),
    }
    for name, turns in pairs.items():
        assert detect((tmp_path / name).read_bytes().splitlines(True)[:30]) is HOSTS["cline"]
        assert turns_of(tmp_path / name) == turns != []
