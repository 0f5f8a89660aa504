"""pi's session files."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_mem_daemon.hosts.registry import HOSTS
from readers.feeding import CWD, activity, read, timed

BODY = "Never edit files under src."


def user(text, **more):
    return {"role": "user", "content": [{"type": "text", "text": text}], **more}


def reply(text, stop="stop", **more):
    content = [{"type": "text", "text": text}]
    return {"role": "assistant", "content": content, "stopReason": stop, **more}


def call(name, stop="toolUse", **arguments):
    block = {"type": "toolCall", "id": "c", "name": name, "arguments": arguments}
    return {"role": "assistant", "content": [block], "stopReason": stop}


def result(text, is_error, **more):
    content = [{"type": "text", "text": text}]
    return {"role": "toolResult", "toolCallId": "c", "content": content, "isError": is_error} | more


def lines(*messages):
    """Entry N is the child of the one before, unless it is given as (parent, message)."""
    entries = [{"type": "session", "version": 3, "id": "s", "cwd": CWD}]
    for number, message in enumerate(messages, 1):
        parent, message = message if isinstance(message, tuple) else (number - 1, message)
        entry = {"type": "message", "message": message} if "role" in message else message
        entries.append({"id": f"e{number}", "parentId": f"e{parent}" if parent else None, **entry})
    return timed(entries)


def session(*messages):
    return read("pi", lines(*messages))


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        (f'<skill name="ship" location="/s">\n{BODY}\n</skill>\n\nit', "/skill:ship it"),
        (f'<skill name="ship" location="/s">\n</skill>\n\n{BODY}\n</skill>', "/skill:ship"),
        (f'<file name="/a">\n</file>\n{BODY}\n</file>\n<file name="/b"></file>\nGo', "Go"),
        (f'<file name="/a">\n{BODY}\n</file>\n', "[an image or a file]"),
    ],
)
def test_skills_and_attached_files_are_not_the_persons_words(text, typed):
    assert session(user(text), reply("Done.")).talk == [(typed, "Done.")]


def test_an_extensions_message_and_a_branchs_summary_are_not_the_persons_words():
    found = session(
        {"role": "system", "content": BODY},
        {"role": "user", "content": "Go"},
        {"type": "custom_message", "customType": "x", "content": BODY},
        {"role": "custom", "content": BODY},
        {"type": "branch_summary", "summary": BODY},
        reply("Done."),
    )
    assert (found.talk, found.skipped) == ([("Go", "Done.")], 0)
    assert BODY not in str(found.turns)


def test_only_words_that_were_queued_join_the_running_turn():
    working = user("Go"), call("bash", command="make"), result("", False)
    assert session(*working, user("Faster", timestamp=1)).talk == [("Go\n\nFaster", "")]
    assert session(*working, user("Next", timestamp=2 * 10**12)).talk == [("Go", ""), ("Next", "")]


@pytest.mark.parametrize(
    ("text", "is_error", "code"),
    [
        ("1 failed\n\nCommand exited with code 3", True, 3),
        ("Command exited with code 3", False, 0),
        ("Command exited with code 0\n\nCommand timed out after 5 seconds", True, None),
        ("3 passed in 1s\n\nCommand aborted", True, None),
    ],
)
def test_the_exit_code_is_in_the_last_line_of_a_failure(text, is_error, code):
    [turn] = session(user("Go"), call("bash", command="pytest"), result(text, is_error)).turns
    assert activity(turn) == [("pytest", code)]


def test_a_scripts_own_commands_have_no_result():
    calls = [
        {"id": "1", "name": "bash", "arguments": {"command": "pytest"}, "status": "ok"},
        {"id": "2", "name": "write", "arguments": {"path": "a.py"}, "status": "ok"},
        {"id": "3", "name": "edit", "arguments": {"path": "b.py"}, "status": "error"},
    ]
    ran = result("fine", False, nestedCalls={"calls": calls})
    [turn] = session(user("Go"), call("codemode", code="..."), ran).turns
    assert activity(turn) == [("pytest", None), "a.py"]


def test_a_command_that_the_person_kept_from_the_model_is_not_kept():
    own = {"role": "bashExecution", "output": "", "exitCode": 1}
    hidden = own | {"command": "cat key", "excludeFromContext": True}
    [turn] = session(user("Go"), reply("Done."), own | {"command": "make"}, hidden).turns
    assert (turn.ending, activity(turn)) == ("reply", [("make", 1)])


def test_a_limit_counts_only_if_no_retry_succeeded():
    refused = reply("", "error", errorMessage='429: {"message":"Slow down"}')
    retry = {"type": "context_edit", "targetId": "e2", "replacement": None}
    assert session(user("Go"), refused, retry, refused).turns[0].ending == "limit"
    assert session(user("Go"), refused, retry, reply("Done.")).turns[0].ending == "reply"


def test_the_calls_of_an_aborted_reply_never_ran():
    [turn] = session(user("Go"), call("bash", "aborted", command="pytest")).turns
    assert (turn.ending, turn.events) == ("interrupted", [])


@given(st.lists(st.integers(0, 12), min_size=1, max_size=12))
def test_the_turns_are_those_on_the_way_to_the_last_entry(choices):
    messages, paths = [], [[]]
    for number, choice in enumerate(choices):
        after = min(choice, number)
        messages += [(2 * after, user(f"Task {number}.")), reply("Done.")]
        paths.append([*paths[after], f"Task {number}."])
    reader, stored = HOSTS["pi"].reader(Path("s.jsonl")), {}
    for line in lines(*messages):
        reader.feed(line)
        batch = reader.take(at_end=True)
        stored |= {turn.turn: turn.user for turn in batch.turns}
        for turn in batch.retracted:
            stored.pop(turn.turn, None)
    assert sorted(stored.values()) == sorted(paths[-1])


def test_a_file_in_a_folder_named_as_a_session_is_a_sub_agents():
    path = Path("2026-03-01T09-00-00-000Z_parent/run-0/session.jsonl")
    [turn] = read("pi", lines(user(BODY), reply("Done.")), path).turns
    assert (turn.session, turn.delegated, turn.user) == ("parent", True, "")
