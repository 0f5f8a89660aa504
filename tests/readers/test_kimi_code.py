"""What Kimi Code's recordings do not show: older and migrated sessions, and a goal's ending."""

import json
from pathlib import Path

import pytest

from readers.feeding import activity, read

MET = {"type": "goal.update", "status": "complete"}
CANCELLED = {"type": "turn.ended", "reason": "cancelled"}


def wire(*records, path=Path("wire.jsonl")):
    """All at one time, as in a migrated session."""
    return read("kimi-code", [json.dumps(each | {"time": 1}).encode() for each in records], path)


def prompt(text):
    return {"type": "turn.prompt", "origin": {"kind": "user"}, "input": [{"text": text}]}


def loop(kind, **more):
    return {"type": "context.append_loop_event", "event": {"type": kind, **more}}


def message(role, text, **more):
    content = {"role": role, "content": [{"type": "text", "text": text}], **more}
    return {"type": "context.append_message", "message": content}


def migrated_call(call_id, tool, result, **given):
    call = {"id": call_id, "function": {"name": tool, "arguments": json.dumps(given)}}
    return [message("assistant", "", toolCalls=[call]), message("tool", result, toolCallId=call_id)]


@pytest.mark.parametrize(
    "state", [{"cwd": "/shop"}, {"workDir": "/shop"}, {"custom": {"cwd": "/shop"}}, {}, "damaged"]
)
def test_the_folder_comes_from_any_state_file_or_else_from_the_index(tmp_path, state):
    session = tmp_path / "sessions" / "wd" / "session_1"
    session.mkdir(parents=True)
    (session / "state.json").write_text(json.dumps(state))
    entries = [{"sessionId": f"session_{n}", "workDir": f"/listed{n}"} for n in (1, 12)]
    (tmp_path / "session_index.jsonl").write_text("\n".join([*map(json.dumps, entries), "{"]))
    [turn] = wire(prompt("Go"), path=session / "agents" / "main" / "wire.jsonl").turns
    assert turn.cwd == ("/shop" if "/shop" in str(state) else "/listed1")


def test_migrated_turns_keep_their_order_though_they_share_a_time():
    talk = [(f"Step {n}?", f"Done {n}.") for n in range(12)]
    found = wire(*(r for asked, said in talk for r in (prompt(asked), message("assistant", said))))
    assert [(turn.user, turn.reply) for turn in sorted(found.turns, key=lambda t: t.tie)] == talk


def test_a_migrated_turn_keeps_its_commands_and_edits_and_not_the_hosts_notes():
    failed = "<system>ERROR: Command failed with exit code: 1.</system>\n1 failed"
    [turn] = wire(
        prompt("<system>CHECKPOINT 0</system>"),
        prompt("Go"),
        *migrated_call("a", "Shell", failed, command="pytest"),
        *migrated_call("b", "StrReplaceFile", "<system>File edited.</system>", path="a.py"),
        *migrated_call("c", "WriteFile", "<system>ERROR: Rejected</system>", path="b.py"),
        *migrated_call(
            "d", "Shell", "<system>Command executed successfully.</system>", command="ls"
        ),
        *migrated_call("e", "Shell", "[tool result unavailable]", command="pytest"),
    ).turns
    assert turn.user == "Go"
    assert activity(turn) == [("pytest", 1), "a.py", ("ls", 0), ("pytest", None)]


@pytest.mark.parametrize(
    ("between", "ending", "reply"),
    [
        ([MET], "reply", "Moved."),
        ([MET | {"status": "paused"}], "interrupted", ""),
        ([MET, {"type": "turn.ended"}, prompt("More") | {"promptId": "p"}], "interrupted", ""),
    ],
)
def test_a_turn_that_is_cancelled_because_its_goal_is_met_is_finished(between, ending, reply):
    said = loop("content.part", part={"type": "text", "text": "Moved."})
    turn = wire(prompt("Move it"), said, loop("step.begin"), *between, CANCELLED).turns[-1]
    assert (turn.ending, turn.reply) == (ending, reply)
