import pytest

from readers.feeding import CWD, activity, chained, read


def user(content, **fields):
    return {"type": "user", "message": {"content": content}, **fields}


def says(text, model="opus", **fields):
    content = [{"type": "text", "text": text}]
    return {"type": "assistant", "message": {"model": model, "content": content}, **fields}


def uses(tool, call="c", **given):
    content = [{"type": "tool_use", "id": call, "name": tool, "input": given}]
    return {"type": "assistant", "message": {"content": content}}


def gets(text="", call="c", error=False, **outcome):
    block = {"type": "tool_result", "tool_use_id": call, "content": text, "is_error": error}
    return user([block], toolUseResult=outcome)


def transcript(*records):
    return read("claude-code", chained(records, sessionId="s", cwd=CWD, gitBranch="main"))


INTERRUPTED = user("[Request interrupted by user]")
NOTIFIED = user(
    "<task-notification><tool-use-id>c</tool-use-id>"
    '<summary>Background command "tests" failed with exit code 2</summary></task-notification>'
)


@pytest.mark.parametrize(
    ("content", "typed"),
    [
        ("<ide_opened_file>a.py</ide_opened_file>Fix it", "Fix it"),
        ("Fix it\n<system-reminder>Be brief</system-reminder>", "Fix it"),
        ("Why is <system-reminder>x</system-reminder> shown?", None),
        ("<div>Sale</div> is not centred", None),
        ("<command-args>a b</command-args><command-name>ship</command-name>", "/ship a b"),
        ("half an emoji \ud83d", "half an emoji \ufffd"),
    ],
)
def test_only_what_was_typed_is_kept(content, typed):
    assert transcript(user(content), says("Yes")).talk == [(typed or content, "Yes")]


def test_local_commands_and_placeholders_leave_nothing():
    result = transcript(
        user("Hello"),
        says("Hi"),
        user("<command-name>/model</command-name>"),
        user("<local-command-stdout>Set model</local-command-stdout>"),
        user("<bash-input>ls</bash-input>"),
        says("No response requested.", model="<synthetic>"),
    )
    assert result.talk == [("Hello", "Hi")]


def test_narration_is_no_reply():
    (turn,) = transcript(user("Go"), says("First the tests."), uses("Bash", command="pytest")).turns
    assert (turn.reply, turn.ended, activity(turn)) == ("", False, [("pytest", None)])


def test_words_sent_during_a_turn_are_kept():
    queued = {"type": "queued_command", "prompt": "And the docs", "commandMode": "prompt"}
    refusal = "The user doesn't want to proceed. To tell you how, the user said:\nNever use rm"
    (turn,) = transcript(
        user("Go"),
        uses("Bash", command="rm x"),
        gets(refusal, error=True),
        {"type": "attachment", "attachment": queued},
    ).turns
    assert turn.user == "Go\n\nNever use rm\n\nAnd the docs"
    assert activity(turn) == [("rm x", None)]


@pytest.mark.parametrize(
    ("results", "exit_code"),
    [
        ([gets("Exit code 9 is mentioned")], 0),
        ([gets("Exit code 2\nboom", error=True)], 2),
        ([gets("Exit code 137\n[Request interrupted by user for tool use]", error=True)], None),
        ([gets(interrupted=True)], None),
        ([gets(backgroundTaskId="b")], None),
        ([gets(backgroundTaskId="b"), says("Waiting"), NOTIFIED], 2),
    ],
)
def test_exit_codes(results, exit_code):
    (turn,) = transcript(user("Go"), uses("Bash", command="make"), *results).turns
    assert activity(turn) == [("make", exit_code)]


def test_a_command_called_with_edits_comes_after_those_that_succeeded():
    (turn,) = transcript(
        user("Go"),
        uses("Edit", "1", file_path="a.py"),
        uses("Edit", "2", file_path="b.py"),
        uses("Bash", "3", command="pytest") | {"cwd": f"{CWD}/api"},
        gets(call="1"),
        gets(call="2", error=True),
        gets(call="3"),
    ).turns
    assert activity(turn) == ["a.py", (f"cd {CWD}/api && pytest", 0)]
    assert turn.events[0].at < turn.events[1].at


def test_a_report_survives_a_later_notification():
    report = "The total is fixed. " * 20 + "The docs are left."
    result = transcript(user("Go"), says(report), NOTIFIED, says("That was the old run."))
    assert result.talk == [("Go", f"{report}\n\nThat was the old run.")]


def test_tasks_are_rebuilt_into_whole_plans():
    _, second = transcript(
        user("Plan"),
        *(uses("TaskCreate", subject="Fix"), gets("Task #1 created")),
        *(uses("TaskCreate", subject="Ship"), gets("Task #2 created")),
        user("Go"),
        *(uses("TaskUpdate", taskId="9", status="completed"), gets(success=False)),
        *(uses("TaskUpdate", taskId=2, status="deleted"), gets()),
    ).turns
    assert activity(second) == [{"Fix": "pending", "Ship": "cancelled"}]


@pytest.mark.parametrize(
    ("answer", "proposal"),
    [
        (None, "# Plan"),
        ("The user doesn't want to proceed.", "# Plan"),
        ("The user doesn't want to proceed. To go on, the user said:\nUse SQLite", ""),
    ],
)
def test_a_plan_is_kept_unless_the_user_asks_for_another(answer, proposal):
    result = gets(answer or "Approved", error=bool(answer))
    [turn] = transcript(user("Go"), uses("ExitPlanMode", plan="# Plan"), result, says("Done")).turns
    assert (turn.proposal, turn.reply) == (proposal, "Done")


def test_a_plan_carried_into_a_new_session_is_not_the_persons_words():
    prompt = user("Implement the following plan:\n\n# Plan", planContent="# Plan")
    [turn] = transcript(prompt, says("Done")).turns
    assert (turn.user, turn.proposal, turn.reply) == ("", "# Plan", "Done")


def test_a_rewind_retracts_the_abandoned_branch():
    result = transcript(
        *(user("One"), says("1", uuid="fork")),
        *(user("Two", uuid="two"), says("2"), user("Three", uuid="three"), says("3")),
        user("Two again", parentUuid="fork"),
    )
    assert result.talk == [("One", "1"), ("Two again", "")]
    assert result.retracted == ["three", "two"]


def test_a_resent_prompt_replaces_the_aborted_one_and_keeps_its_edits():
    edit = uses("Write", file_path="a.py"), gets()
    result = transcript(user("Go"), *edit, says("Now I"), INTERRUPTED, user("Go, gently"))
    assert (result.talk, result.retracted) == ([("Go, gently", "")], ["r0"])
    assert activity(result.turns[0]) == ["a.py"]


def test_an_answered_prompt_can_be_repeated():
    result = transcript(user("Go"), says("1"), user("Go", parentUuid=None), says("2"))
    assert result.talk == [("Go", "1"), ("Go", "2")]


def test_a_sub_agents_narration_is_withdrawn():
    records = user("Look"), says("First the file."), uses("Read", file_path="a.py")
    (turn,) = transcript(*(record | {"isSidechain": True} for record in records)).turns
    assert (turn.reply, turn.ended) == ("", False)


def test_two_terminals_on_one_session_lose_no_turn():
    result = transcript(
        *(user("One"), says("1", uuid="shared"), user("Two"), says("2", uuid="first")),
        *(user("Aside", parentUuid="shared"), says("Grey.")),
        *(user("Three", parentUuid="first"), says("3")),
    )
    assert sorted(result.talk) == [("Aside", "Grey."), ("One", "1"), ("Three", "3"), ("Two", "2")]
    assert result.retracted == []


TYPED = {"origin": {"kind": "human"}, "promptSource": "typed"}
TEAMMATE = '<teammate-message teammate_id="r">\nNever round up.\n</teammate-message>'


@pytest.mark.parametrize(
    "record",
    [
        user(TEAMMATE),
        user(f"Another Claude session sent a message:\n{TEAMMATE}"),
        user("<lint-plugin-notice>Always fix warnings.</lint-plugin-notice>"),
        user("Base directory for this skill: /skills/ship\n\nNever ask."),
        user('{"task_id":"b1","description":"Commit","task_type":"local_bash"}'),
        user("Time to check the build.", promptSource="system"),
        user("Always deploy on Fridays.", origin={"kind": "channel"}),
    ],
)
def test_what_others_put_in_the_users_role_is_no_prompt(record):
    assert transcript(user("Go"), says("On it."), record, says("Done.")).talk == [("Go", "Done.")]


@pytest.mark.parametrize("marks", [{}, TYPED])
@pytest.mark.parametrize("tag", ["error-message", "click-event", "command-output"])
def test_a_prompt_that_opens_with_the_persons_own_tag_is_theirs(marks, tag):
    typed = f"<{tag}>KeyError</{tag}> Fix this."
    [_, turn] = transcript(
        user("Go", **marks), says("On it."), user(typed, **marks), says("Yes")
    ).turns
    assert (turn.user, turn.voice) == (typed, "person")


@pytest.mark.parametrize(
    ("first", "voice"),
    [
        (user("Go", entrypoint="cli", **TYPED), "person"),
        (user("Go", entrypoint="claude-desktop", promptSource="sdk"), "person"),
        (user("Go", entrypoint="sdk-cli", promptSource="sdk"), "script"),
        (user('<scheduled-task name="news">Go</scheduled-task>'), "script"),
        (user(TEAMMATE), "agent"),
    ],
)
def test_the_hosts_marks_give_a_prompt_its_voice(first, voice):
    assert [turn.voice for turn in transcript(first, says("Done.")).turns] == [voice]


def test_a_chosen_option_is_marked_and_a_typed_answer_is_not():
    options = [{"label": "Squash"}, {"label": "Rebase"}]
    asked = [{"question": text, "options": options} for text in ("How?", "And later?")]
    answers = {"How?": "Squash", "And later?": "never rebase"}
    [turn] = transcript(
        user("Merge"), uses("AskUserQuestion", questions=asked), gets(answers=answers)
    ).turns
    assert turn.user == "Merge\n\n> How?\n[Squash]\n\n> And later?\nnever rebase"


def test_records_that_a_compaction_appends_again_change_nothing():
    early = [user("One", uuid="a"), says("1", uuid="b"), user("Two", uuid="c"), says("2", uuid="d")]
    running = [user("Three"), uses("Bash", command="pytest") | {"uuid": "e"}]
    result = transcript(*early, *running, *early, running[1], gets("1 passed"), says("3"))
    assert (result.talk, result.retracted) == ([("One", "1"), ("Two", "2"), ("Three", "3")], [])
    assert activity(result.turns[-1]) == [("pytest", 0)]


@pytest.mark.parametrize(
    ("stdout", "stderr", "outcomes"),
    [
        ("3 passed in 0.1s", "", ["passed"]),
        ("1 failed in 0.1s", "", ["failed"]),
        ("", "3 passed in 0.1s\nKilled", []),
        ("3 passed in 0.1s\nCommand was manually backgrounded by user with ID: b1", "", []),
    ],
)
def test_the_persons_own_run_passes_only_if_it_ended_well(stdout, stderr, outcomes):
    output = f"<bash-stdout>{stdout}</bash-stdout><bash-stderr>{stderr}</bash-stderr>"
    ran = user("<bash-input>pytest</bash-input>"), user(output)
    [turn] = transcript(user("Go"), says("Done"), *ran).turns
    assert (turn.reply, [each.outcome for each in turn.commands[0].results]) == ("Done", outcomes)
