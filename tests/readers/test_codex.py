import json

import pytest

from agent_mem_daemon.hosts.codex.javascript import tool_calls
from readers.feeding import CWD, activity, read, timed

PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n-a\n+b\n*** End Patch"


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def message(role, text, **fields):
    return item("message", role=role, content=[{"text": text}], **fields)


def prompt(text):
    return message("user", text), event("user_message", message=text)


def reply(text):
    return event("agent_message", message=text), message("assistant", text)


def tool(name, given, output, call="c"):
    text = given if isinstance(given, str) else json.dumps(given)
    return (
        item("function_call", name=name, arguments=text, call_id=call),
        item("function_call_output", output=output, call_id=call),
    )


def rollout(*records, **header):
    meta = {"id": "thread", "cwd": CWD, "git": {"branch": "main"}, **header}
    return read("codex", timed([{"type": "session_meta", "payload": meta}, *records]))


def test_an_old_file_without_turn_ids():
    result = rollout(
        {"type": "session_meta", "payload": {"id": "other", "cwd": "/elsewhere"}},
        message("user", "# AGENTS.md instructions for shop\n\n<INSTRUCTIONS>x</INSTRUCTIONS>"),
        message("user", "<environment_context>x</environment_context>"),
        message("user", "<newer_context>x</newer_context>"),
        *prompt("Go"),
        *reply("Looking."),
        *tool("shell", {"command": ["ls"]}, ""),
        *reply("Done"),
        {"type": "turn_context", "payload": {}},
        message("assistant", "A summary"),
        {"type": "compacted", "payload": {"message": "So far: A summary"}},
        *prompt("Go"),
        *reply("Again"),
    )
    assert result.talk == [("Go", "Done"), ("Go", "Again")]
    assert {(turn.session, turn.cwd) for turn in result.turns} == {("thread", CWD)}


def test_a_migrated_turn_keeps_the_id_under_which_it_may_have_been_forgotten():
    talk = (*prompt("Go"), *reply("Done"))
    started = event("task_started", turn_id="rollout-2")
    migrated = rollout(started, *talk, event("task_complete", turn_id="rollout-2"))
    original = rollout(event("token_count"), *talk)  # Its prompt has the same time.
    assert [turn.turn for turn in migrated.turns] == [turn.turn for turn in original.turns]


def test_queued_input_ide_context_and_a_proposed_plan():
    result = rollout(
        event("task_started", turn_id="t"),
        *prompt("# Context from my IDE setup:\n\nOpen: a.py\n\n## My request for Codex:\nPlan it"),
        message("assistant", "Reading.", phase="commentary"),
        message("user", "Keep it small"),
        event("agent_message", message="Here it is."),
        message("assistant", "Here it is.<proposed_plan>1. Fix</proposed_plan>"),
        event("task_complete", last_agent_message="Here it is."),
    )
    assert result.talk == [("Plan it\n\nKeep it small", "Here it is.")]
    assert (result.turns[0].proposal, result.turns[0].ending) == ("1. Fix", "plan")


def test_markup_for_the_app_is_no_part_of_a_reply():
    text = 'Pushed.\n\n::git-push{cwd="/x"}\n\n<oai-mem-citation>MEMORY.md</oai-mem-citation>'
    assert rollout(*prompt("Go"), *reply(text)).talk == [("Go", "Pushed.")]


@pytest.mark.parametrize(
    ("name", "given", "output", "expected"),
    [
        ("shell", {"command": ["bash", "-lc", "a"]}, '{"metadata":{"exit_code":1}}', [("a", 1)]),
        ("shell", {"command": ["apply_patch", PATCH]}, '{"metadata":{"exit_code":0}}', ["cart.py"]),
        ("shell_command", {"command": "a"}, "Exit code: 2\nOutput:\nExit code: 0", [("a", 2)]),
        ("exec_command", {"cmd": "a"}, "aborted by user", [("a", None)]),
        ("exec_command", {"cmd": "a", "workdir": "x y"}, "", [("cd 'x y' && a", None)]),
        ("exec_command", "{not json", "failed to parse", []),
        ("apply_patch", PATCH, "apply_patch verification failed", []),
        ("exec", "text(await tools.exec_command({cmd: 'a'}))", '{"exit_code":3}', [("a", 3)]),
        ("update_plan", {"plan": [{"step": "Fix"}]}, "Plan updated", [{"Fix": "pending"}]),
    ],
)
def test_each_generation_of_tools(name, given, output, expected):
    result = rollout(*prompt("Go"), *tool(name, given, output))
    assert (activity(result.turns[0]), result.skipped) == (expected, 0)


@pytest.mark.parametrize(("typed", "exit_code"), [("", 1), ("\x03", None)])
def test_a_long_command_ends_in_a_later_call(typed, exit_code):
    (turn,) = rollout(
        *prompt("Go"),
        *tool("exec_command", {"cmd": "make"}, "Process running with session ID 7"),
        *tool("write_stdin", {"session_id": 7, "chars": typed}, "Process exited with code 1", "d"),
    ).turns
    assert activity(turn) == [("make", exit_code)]


@pytest.mark.parametrize(
    ("command", "code", "branch"),
    [
        ("git checkout -b fix", 0, "fix"),
        ("git switch x", 1, "main"),
        ("git checkout a.py", 0, "main"),
    ],
)
def test_the_branch_follows_the_agents_own_checkouts(command, code, branch):
    result = rollout(
        *prompt("Go"), *tool("shell_command", {"command": command}, f"Exit code: {code}")
    )
    assert result.turns[0].branch == branch


def test_aborts_and_rollbacks():
    result = rollout(
        *(event("task_started", turn_id="1"), *prompt("Go"), event("turn_aborted")),
        message("user", "<turn_aborted>The user interrupted</turn_aborted>"),
        *(event("task_started", turn_id="2"), *prompt("Go"), *reply("Done")),
        *(event("task_started", turn_id="3"), *prompt("Oops"), *reply("Hm")),
        event("thread_rolled_back", num_turns=1),
    )
    assert (result.talk, result.retracted) == ([("Go", "Done")], ["1", "3"])


def test_a_fork_leaves_out_the_history_that_it_copied():
    before, fork, after = (f"019d000{n}-0000-7000-8000-000000000000" for n in (1, 2, 3))
    result = rollout(
        *(event("task_started", turn_id=before), *prompt("Old"), *reply("Old")),
        *(event("task_started", turn_id=after), *prompt("Review it"), *reply("Fine")),
        id=fork,
        forked_from_id="parent",
        source={"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}},
    )
    assert (result.talk, result.turns[0].session) == ([("", "Fine")], "parent")


def test_the_thread_that_reviews_approvals_is_no_conversation():
    source = {"subagent": {"other": "guardian"}}
    assert rollout(*prompt("May it run?"), *reply("allow"), source=source) == ([], [], 0)


@pytest.mark.parametrize(
    ("script", "steps"),
    [
        ("tools.update_plan({plan: [{step: 'It\\'s \\u00e9'}, {step: `b`,},]})", ["It's é", "b"]),
        ('const plan = [{"step": "a, }"}]; await tools.update_plan({plan})', ["a, }"]),
        ("tools.update_plan({explanation: 'x', /* } */ plan: [{step: 'a'}]})", ["a"]),
        ("const r = await tools.update_plan({plan: []})", []),
    ],
)
def test_plans_in_scripts(script, steps):
    ((_, given),) = tool_calls(script, ("update_plan",))
    assert [step["step"] for step in given["plan"]] == steps


@pytest.mark.parametrize(
    "script",
    [
        "// tools.update_plan({plan: []})",
        "text('tools.update_plan({plan: []})')",
        "tools.update_plan({plan: [{step: 'a'}].map(mark)})",
        "tools.update_plan({plan: " + "[" * 5000,
    ],
    ids=["comment", "string", "computed", "deep"],
)
def test_what_is_not_a_literal_plan(script):
    assert not any(given.get("plan") for _, given in tool_calls(script, ("update_plan",)))


def test_a_prompt_that_is_only_an_image_starts_a_turn():
    image = item("message", role="user", content=[{"type": "input_image", "image_url": "data:"}])
    result = rollout(
        *(*prompt("Which cache?"), *reply("Redis.")),
        *(image, event("user_message", message="", images=["data:"]), *reply("It overflows.")),
    )
    assert result.talk == [("Which cache?", "Redis."), ("[an image or a file]", "It overflows.")]


def test_turns_imported_from_another_host_are_not_read_twice():
    copied = event("task_started", turn_id="external-import-turn-1"), *prompt("Old"), *reply("1")
    own = event("task_started", turn_id="t"), *prompt("New"), *reply("2")
    assert rollout(*copied, *own).talk == [("New", "2")]


@pytest.mark.parametrize(
    ("source", "voice"), [("cli", "person"), ("exec", "script"), ("mcp", "agent")]
)
def test_the_header_gives_prompts_their_voice(source, voice):
    assert [
        turn.voice for turn in rollout(*prompt("Go"), *reply("Done."), source=source).turns
    ] == [voice]


def test_a_plan_that_the_app_sends_back_is_the_agents():
    [turn] = rollout(*prompt("PLEASE IMPLEMENT THIS PLAN:\n# Refunds"), *reply("Done.")).turns
    assert (turn.user, turn.proposal) == ("", "# Refunds")


@pytest.mark.parametrize(
    ("printed", "listed"), [('{"session_id":7,"output":""}', [("pytest", None)]), ("skipped", [])]
)
def test_a_scripts_command_is_listed_while_it_runs_and_not_if_it_never_ran(printed, listed):
    script = tool("exec", 'if (due) text(await tools.exec_command({cmd: "pytest"}))', printed)
    [turn] = rollout(*prompt("Go"), *script, history_mode="paginated").turns
    assert activity(turn) == listed
