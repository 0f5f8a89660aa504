"""Files that the real hosts wrote."""

import json
from pathlib import Path

import pytest

from agent_mem_daemon.hosts.registry import HOSTS, detect
from agent_mem_daemon.model.turns import Command, Edit, Plan
from readers.feeding import CWD, SAMPLES, TRANSCRIPTS, read, read_sample

each_transcript = pytest.mark.parametrize(
    "path", TRANSCRIPTS, ids=lambda path: f"{path.parent.name}/{path.name}"
)


@pytest.mark.parametrize(
    "name",
    [
        "codex/rollout-code-mode.jsonl",
        "codex/rollout-direct-tools.jsonl",
        "claude-code/transcript.jsonl",
        "gemini-cli/transcript.jsonl",
        "qwen-code/transcript.jsonl",
    ],
)
def test_a_failure_and_its_fix(name):
    first, second, third = read_sample(name).turns
    assert first.user.startswith("The cart total is wrong")
    assert first.reply.startswith("The test fails")
    assert first.events[-1].exit_code == 1
    edit, test, plan = second.events
    assert (type(edit), type(test), type(plan)) == (Edit, Command, Plan)
    assert edit.path.endswith("cart.py")
    assert (test.command, test.exit_code) == ("python3 -B test_cart.py", 0)
    assert second.started_at < edit.at < test.at <= second.active_at
    assert plan.steps[0].status == "completed"
    assert all(turn.cwd == CWD and turn.model and turn.ended for turn in (first, second, third))


def test_codex_ids_are_those_that_notify_sends():
    lines = (SAMPLES / "codex/notify.jsonl").read_text("utf-8").splitlines()
    sent = [(event["thread-id"], event["turn-id"]) for event in map(json.loads, lines[:3])]
    turns = read_sample("codex/rollout-code-mode.jsonl").turns
    assert [(turn.session, turn.turn) for turn in turns] == sent


@pytest.mark.parametrize(
    ("child", "parent", "prompts"),
    [
        ("codex/rollout-subagent-child", "codex/rollout-subagent-parent-compacted", []),
        (
            "claude-code/transcript-subagent-child",
            "claude-code/transcript-subagent-command-compaction",
            ["/ship 1.2"],
        ),
    ],
)
def test_sub_agents_and_compaction(child, parent, prompts):
    (delegated,), turns = read_sample(f"{child}.jsonl").turns, read_sample(f"{parent}.jsonl").turns
    assert delegated.delegated
    assert (delegated.user, delegated.reply) == ("", "cart.py has one function.")
    assert delegated.session == turns[0].session
    assert [t.user for t in turns] == ["Use a sub-agent to scan cart.py.", *prompts, "Continue."]
    assert turns[0].reply == "The sub-agent found one function."


@pytest.mark.parametrize("host", ["gemini-cli", "qwen-code"])
def test_rewind_compaction_and_sub_agent(host):
    result = read_sample(f"{host}/transcript-interactive.jsonl")
    assert [turn.user for turn in result.turns] == ["first prompt", "third prompt", "fourth prompt"]
    assert result.turns[1].reply.startswith("answer three")
    assert len(result.retracted) == 1
    assert read_sample(f"{host}/transcript-subagent.jsonl").talk == [("", "sub done")]


@each_transcript
def test_damage_is_counted_and_costs_nothing_else(path):
    host, lines = path.parent.name, path.read_bytes().splitlines()
    noise = [b'{"type":"from-the-future","payload":{}}', lines[-1][:-9], b"[1]", b"", b" \r"]
    clean = read(host, lines)
    damaged = read(host, [line + b"\r" for line in [*lines[:2], *noise, *lines[2:]]])
    assert (clean.skipped, damaged.skipped) == (0, 3)
    assert damaged.turns == clean.turns


@each_transcript
def test_the_newest_turn_is_given_only_at_the_end_and_only_once(path):
    reader = HOSTS[path.parent.name].reader(path)
    for line in path.read_bytes().splitlines():
        reader.feed(line)
    earlier, (newest,) = reader.take(at_end=False).turns, reader.take(at_end=True).turns
    assert newest.turn not in [turn.turn for turn in earlier]
    assert reader.take(at_end=True)[:3] == ([], [], 0)


@each_transcript
def test_a_file_is_known_by_its_content(path):
    assert detect([b"{damaged", *path.read_bytes().splitlines()[:5]]).name == path.parent.name


def test_other_files_are_not_taken_for_transcripts():
    for path in set(SAMPLES.glob("*/*.*")) - set(TRANSCRIPTS):
        assert detect(path.read_bytes().splitlines()) is None, path


@pytest.mark.parametrize(
    ("host", "name", "expected"),
    [
        ("codex", "2026/03/01/rollout-2026-03-01T09-30-00-ab.jsonl", True),
        ("codex", "2026/03/01/notes.jsonl", False),
        ("claude-code", "-shop/ab.jsonl", True),
        ("claude-code", "-shop/ab/subagents/agent-cd.jsonl", True),
        ("claude-code", "-shop/ab/subagents/agent-cd.meta.json", False),
        ("claude-code", "-shop/ab/subagents/agent-acompact-cd.jsonl", False),
        ("gemini-cli", "shop/chats/session-2026-ab.json", True),
        ("gemini-cli", "shop/chats/ab/cd.jsonl", True),
        ("gemini-cli", "shop/logs.json", False),
        ("qwen-code", "-shop/chats/ab.jsonl", True),
        ("qwen-code", "-shop/subagents/ab/agent-cd.jsonl", True),
        ("qwen-code", "-shop/chats/ab.runtime.json", False),
    ],
)
def test_a_file_is_known_by_its_name(host, name, expected):
    assert HOSTS[host].is_transcript(str(Path("root", name))) is expected
