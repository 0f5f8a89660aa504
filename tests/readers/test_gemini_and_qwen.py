import json
from hashlib import sha256

import pytest

from agent_mem_daemon.hosts.registry import detect
from readers.feeding import CWD, activity, chained, read, timed

HEADER = {"sessionId": "s", "projectHash": sha256(CWD.encode()).hexdigest()}


def user(text, shown=None):
    return {"type": "user", "content": [{"text": text}], "displayContent": shown}


def gemini(text="", *calls):
    return {"type": "gemini", "content": text, "model": "pro", "toolCalls": calls}


def copied(text):
    return {"type": "gemini", "content": [{"text": text}]}


def call(name, output="", status="success", **given):
    result = [{"functionResponse": {"response": {"output": output}}}]
    return {"id": name, "name": name, "args": given, "status": status, "result": result}


def lines(*messages):
    return timed([HEADER, *({"id": f"m{n}", **message} for n, message in enumerate(messages))])


def log(*messages):
    return read("gemini-cli", lines(*messages))


def test_an_older_document_with_one_damaged_message():
    edit = call("replace", file_path=f"{CWD}/src/cart.py")
    messages = lines(user("Go"), {"type": 7}, gemini("", edit), gemini("Done"))[1:]
    document = json.dumps(HEADER | {"messages": [*map(json.loads, messages)]}, indent=2).encode()
    assert detect(document.splitlines()[:4]).name == "gemini-cli"
    result = read("gemini-cli", [document])
    assert (result.talk, result.skipped, result.turns[0].cwd) == ([("Go", "Done")], 1, CWD)


@pytest.mark.parametrize(
    ("name", "content"),
    [("tmp/shop/.project_root", "/a/b\n"), ("projects.json", '{"projects": {"/a/b": "shop"}}')],
)
def test_the_folder_and_a_sub_agents_parent_come_from_the_files_place(tmp_path, name, content):
    path = tmp_path / "tmp/shop/chats/parent/child.jsonl"
    path.parent.mkdir(parents=True)
    (tmp_path / name).write_text(content)
    records = timed([HEADER | {"kind": "subagent"}]) + lines(user("Look"), gemini("Seen"))[1:]
    (turn,) = read("gemini-cli", records, path).turns
    assert (turn.cwd, turn.session, turn.delegated, turn.user) == ("/a/b", "parent", True, "")


@pytest.mark.parametrize(
    ("output", "status", "exit_code"),
    [
        ("Output: x\nExit Code: 2\nProcess Group PGID: 1", "success", 2),
        ("Output: x\nExit Code: 2\nmore output\nProcess Group PGID: 1", "success", 0),
        ("Output: x\nExit Code: (none)\nSignal: 9", "success", None),
        ("Command moved to background (PID: 1).", "success", None),
        ("Command was automatically cancelled because it exceeded the timeout", "success", None),
        ("Output: x", "cancelled", None),
    ],
)
def test_exit_codes(output, status, exit_code):
    (turn,) = log(
        user("Go"), gemini("", call("run_shell_command", output, status, command="a"))
    ).turns
    assert activity(turn) == [("a", exit_code)]


def test_messages_that_compaction_copies_are_not_new_turns():
    result = log(
        *(user("One"), gemini("1"), user("Two")),
        *(user("<state_snapshot>x</state_snapshot>"), copied("Got it.")),
        *(user("One"), copied("1"), user("Two"), {"$patch": {"removeIds": ["m0"]}}),
        *(gemini("2"), user("One"), gemini("1 again")),
    )
    assert result.talk == [("One", "1"), ("Two", "2"), ("One", "1 again")]


def test_a_whole_list_of_messages_repeats_nothing():
    records = lines(user("One"), gemini("1"), user("Two"), gemini("2"))
    again = json.dumps({"$set": {"messages": [*map(json.loads, records[1:])]}}).encode()
    assert read("gemini-cli", [*records, again]).talk == [("One", "1"), ("Two", "2")]


def test_hooks_steering_and_plans_stay_in_their_turn():
    plan = call("write_file", file_path="/g/plans/fix.md", content="# Plan")
    result = log(
        user("A long template", shown="/fix"),
        gemini("", plan, call("exit_plan_mode")),
        user("User steering update:\n<user_input>\nGently\n</user_input>\nRe-plan."),
        gemini("Done"),
        user("A hook wants tests", shown="/fix"),
        gemini("Tested"),
    )
    assert result.talk == [("/fix\n\nGently", "Tested")]
    assert result.turns[0].proposal == "# Plan"


def test_a_cancelled_prompt_that_is_sent_again():
    cancelled = {"type": "info", "content": "Request cancelled."}
    result = log(user("Go"), gemini("I will"), cancelled, user("Go"), gemini("Done"))
    assert (result.talk, result.retracted) == ([("Go", "Done")], ["m0"])


def test_qwen_commands_notifications_and_queued_input():
    def record(kind, text, **fields):
        return {"type": kind, "message": {"parts": [{"text": text}]}, **fields}

    command = {"phase": "invocation", "rawCommand": "/ship 2", "sentToModel": True}
    records = [
        {"type": "system", "subtype": "slash_command", "systemPayload": command},
        record("user", "A long template"),
        record("user", "Tag it too", subtype="mid_turn_user_message"),
        record("assistant", "Waiting"),
        record("user", "The build ended", subtype="notification"),
        record("assistant", "Shipped"),
    ]
    result = read("qwen-code", chained(records, sessionId="s", cwd=CWD, gitBranch="fix"))
    assert (result.talk, result.turns[0].branch) == ([("/ship 2\n\nTag it too", "Shipped")], "fix")


def ran(command, result):
    fenced = f"```sh\n{command}\n```\n\nThis produced the following result:\n```\n{result}\n```"
    return user(f"I ran the following shell command:\n{fenced}")


@pytest.mark.parametrize("opening", ["was cancelled.", "terminated by signal: 9.", "moved to b"])
def test_the_persons_own_run_that_did_not_end_has_no_result(opening):
    [turn] = log(user("Go"), gemini("Done"), ran("pytest", f"Command {opening}\n1 passed")).turns
    assert (activity(turn), turn.commands[0].results) == ([("pytest", None)], [])


def test_the_persons_own_run_is_not_repeated_by_a_compaction():
    passing = ran("pytest", "1 passed")
    compaction = user("<state_snapshot>So far</state_snapshot>"), copied("Got it"), passing
    [turn] = log(user("Go"), gemini("Done"), passing, *compaction, {"$patch": {}}, passing).turns
    assert activity(turn) == [("pytest", 0)] * 2
