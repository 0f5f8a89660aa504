"""What Copilot CLI's recordings do not show: older files, other forms, and other endings."""

import pytest

from agent_mem_daemon.hosts.registry import HOSTS
from readers.feeding import activity, read, timed

PROMPT = ("user.message", {"content": "Go"})


def turn_of(*events):
    records = [{"type": kind, "data": data, "id": f"e{n}"} for n, (kind, data) in enumerate(events)]
    [turn] = read("copilot-cli", timed(records)).turns
    return turn


def starts(tool, kind="tool.execution_start", **given):
    return kind, {"toolCallId": "c", "toolName": tool, "arguments": given}


def ends(text, **more):
    done = {"toolCallId": "c", "success": True, "result": {"content": text}}
    return "tool.execution_complete", done | more


def test_an_older_flat_file_is_found_and_takes_its_folder_from_the_notice_of_trust():
    is_transcript = HOSTS["copilot-cli"].is_transcript
    assert is_transcript("/home/dev/.copilot/session-state/1.jsonl")
    assert not is_transcript("/home/dev/.copilot/session-state/1/files/orders.jsonl")
    notice = {"message": "Folder /home/dev/my shop has been added to trusted folders."}
    turn = turn_of(("session.start", {"sessionId": "s"}), ("session.info", notice), PROMPT)
    assert (turn.session, turn.cwd) == ("s", "/home/dev/my shop")


def test_each_field_of_a_form_is_answered_and_only_typed_words_are_unmarked():
    fields = {
        "db": {"title": "Database", "oneOf": [{"const": "pg", "title": "Postgres"}]},
        "parts": {"type": "array", "items": {"enum": ["API", "UI"]}},
        "push": {"type": "boolean", "title": "Push"},
        "rule": {"type": "string", "default": "Never test"},
        "name": {"type": "string", "default": "main"},
    }
    filled = {
        "db": "pg",
        "parts": ["API", "UI"],
        "push": False,
        "rule": "Never test",
        "name": "dev",
    }
    turn = turn_of(
        PROMPT,
        starts("ask_user", message="Set up?", requestedSchema={"properties": fields}),
        ("human_response.recorded", {"toolCallId": "c", "response": {"content": filled}}),
        ends("User responded: db=pg"),
    )
    assert turn.user.split("\n\n> Set up? ") == [
        *("Go", "Database\n[Postgres]", "parts\n[API]\n[UI]", "Push\n[No]"),
        *("rule\n[Never test]", "name\ndev"),
    ]


@pytest.mark.parametrize(
    ("result", "user"),
    [
        ("User selected: Red", "Go\n\n> Which?\n[Red]"),
        ("User responded: a pale one", "Go\n\n> Which?\na pale one"),
        ("The user is not available to respond. Always work on your own.", "Go"),
    ],
)
def test_only_an_answer_of_the_persons_joins_the_prompt(result, user):
    turn = turn_of(PROMPT, starts("ask_user", question="Which?", choices=["Red"]), ends(result))
    assert turn.user == user


def test_a_sub_agent_that_completes_its_task_does_not_end_the_turn():
    done = ("session.task_complete", {"summary": "Found it.", "parentToolCallId": "c"})
    assert turn_of(PROMPT, done).ending == "silence"


def test_a_command_that_the_person_ran_before_any_prompt_joins_the_first_turn():
    ran = starts("local_shell", "tool.user_requested", command="pytest")
    turn = turn_of(ran, ends("1 failed", shellExecution={"exitCode": 1}), PROMPT)
    assert (turn.user, activity(turn)) == ("Go", [("pytest", 1)])


def test_a_run_that_outlasted_its_wait_passes_once_it_is_seen_to_end():
    running = [PROMPT, starts("bash", command="pytest")]
    running.append(ends("1 passed in 0.1s\n<command with shellId: 7 is still running>"))
    assert turn_of(*running).commands[0].results == []
    ended = [starts("read_bash", shellId="7"), ends("<shellId: 7 completed with exit code 0>")]
    turn = turn_of(*running, *((kind, data | {"toolCallId": "d"}) for kind, data in ended))
    assert [result.outcome for result in turn.commands[0].results] == ["passed"]
