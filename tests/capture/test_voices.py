"""A prompt that an agent gave another host is not the user's, in whatever order they are read."""

import json
from datetime import timedelta

import pytest

from readers.feeding import chained
from readers.test_claude_code import TEAMMATE, says, user
from support.in_process import Memory
from support.project import START, Project, ran

BRIEF = "Review the tax module. Never edit any file."


@pytest.fixture
def project():
    with Memory.new() as memory:
        yield Project(memory)


def after(project, command, runtime, seconds):
    parent = project.event(
        "Get a second opinion.", "It agrees.", ran(command), runtime="claude-code"
    )
    child = project.event(BRIEF, "", session="child", runtime=runtime)
    return [parent, child | {"timestamp": (START + timedelta(seconds=seconds)).isoformat()}]


@pytest.mark.parametrize("step", [1, -1], ids=["parent first", "child first"])
@pytest.mark.parametrize(
    ("command", "runtime", "seconds"),
    [
        (f'codex exec "{BRIEF}"', "codex", 300),
        (f"cd /tmp && timeout 600 claude -p '{BRIEF}'", "claude-code", 3),
        ("cat brief.md | npx @google/gemini-cli -p -", "gemini-cli", 3),
        ('opencode run "$(cat brief.md)"', "opencode", 3),
    ],
)
def test_a_brief_from_an_agents_shell_is_an_agents_run(project, step, command, runtime, seconds):
    events = after(project, command, runtime, seconds)
    for event in (*events[::step], *events):
        project.memory.ingest(event)
    assert project.rules() == [] and project.call("mem_open_work")["pending_items"] == []
    assert "Get a second opinion." in project.pack() and "tax module" not in project.pack()
    assert project.call("mem_search", query="tax module")["count"]


@pytest.mark.parametrize(
    ("command", "runtime", "seconds"),
    [
        ("gemini --version", "gemini-cli", 3),
        ("gemini -p hi", "gemini-cli", 90),
        ("gemini -p hi", "codex", 3),
    ],
)
def test_the_user_who_types_beside_such_a_command_is_still_the_user(
    project, command, runtime, seconds
):
    project.memory.ingest(*after(project, command, runtime, seconds))
    assert project.rules() == ["Never edit any file."]


@pytest.mark.parametrize(
    ("prompt", "kept"),
    [
        ("Add refunds.\n\n/model opus\n\nAnd coupons.", "Add refunds.\n\nAnd coupons."),
        ("Add refunds.\n\n/compact keep the plan in mind", "Add refunds."),
        ("/review the tax module", None),
        ("/status returns 500 on staging", None),
        ("/models/user.py is broken", None),
    ],
)
def test_a_built_in_command_is_no_request(project, prompt, kept):
    turn = project.call("mem_get", id=project.say(prompt))
    assert turn["input_messages"] == [kept or prompt]


def test_reading_again_takes_back_what_an_older_reader_took_for_a_prompt(project, tmp_path):
    def read(notice):
        records = [user("Review it"), says("On it."), user(notice), says("One fault.")]
        (tmp_path / "s.jsonl").write_bytes(
            b"\n".join(chained(records, sessionId="s", cwd=str(tmp_path)))
        )
        project.memory.import_file(tmp_path / "s.jsonl")
        lines = map(json.loads, project.memory.export(tmp_path / "out").read_text().splitlines())
        return [line["turn"]["user"] for line in lines if line["type"] == "turn"]

    assert read("Never round up.") == ["Review it", "Never round up."]
    assert read(TEAMMATE) == ["Review it"]
