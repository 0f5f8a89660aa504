"""Generic events and Codex's notify."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from support.notify import deliver, notify

SAMPLES = Path(__file__).parents[1] / "data" / "samples"


def test_bad_lines_are_reported_by_number_and_the_others_kept(user, shop):
    good = user.event(shop, "Hello")
    lines = [
        json.dumps(good),
        "{not json",
        "",
        json.dumps({**good, "timestamp": "01/02/2026"}),
        json.dumps({**good, "cwd": None}),
        json.dumps({**good, "tool_events": [{"type": "command"}]}),
        "[" * 100 + "]" * 100,
        json.dumps(user.event(shop, "Again", tool_events=[{"type": "screenshot"}])),
    ]
    done = user.run("agent-mem", "ingest", "-", stdin="\n".join(lines), check=False)
    assert done.returncode == 2
    complaints = dict(line.split(": ", 1) for line in done.stderr.splitlines())
    assert list(complaints) == ["line 2", "line 4", "line 5", "line 6", "line 7"]
    assert "01/02/2026" in complaints["line 4"] and "cwd" in complaints["line 5"]
    assert user.stored_prompts() == ["Hello", "Again"]


def test_a_failing_test_is_not_lost_to_its_type(user, shop):
    failed = {"command": "pytest", "exit_code": 1}
    line = json.dumps(user.event(shop, tool_events=[failed]))
    assert "needs a `type`" in user.run("agent-mem", "ingest", "-", stdin=line, check=False).stderr
    user.say(shop, tool_events=[{**failed, "type": "Command "}])
    assert user.json("check", cwd=shop)["reasons"] == ["verification_failed"]


def test_a_file_saved_on_windows_reads_the_same(user, shop):
    event = user.event(
        shop,
        "Hi",
        "Pending: paint the fence\r\nPending: oil the gate",
        timestamp="2026-03-01 09:30",
    )
    path = user.home / "events.jsonl"
    path.write_bytes(b"\xef\xbb\xbf# exported\r\n" + json.dumps(event).encode() + b"\r\n\r\n")
    assert user.json("ingest", path)["turns_added"] == 1
    assert user.json("ingest", path)["turns_added"] == 0
    assert [i["summary"] for i in user.json("open", cwd=shop)["pending_items"]] == [
        "paint the fence",
        "oil the gate",
    ]
    path.write_text(json.dumps(event), encoding="utf-16")
    assert "UTF-16" in user.run("agent-mem", "ingest", path, check=False).stderr


@pytest.mark.parametrize("echo", ["whole", "without its wrapper", "as JSON"])
def test_an_echoed_pack_is_no_memory(user, shop, echo):
    user.say(
        shop,
        "Goal: ship refunds\nRule: never log cards",
        "Pending: paint the fence\nPending: oil the gate",
    )
    with user.agent(shop, "--profile", "full") as agent:
        result = agent.call("mem_context_pack")
        text = {
            "whole": result["text"],
            "without its wrapper": "\n".join(result["text"].splitlines()[1:-1]),
            "as JSON": json.dumps(result["text"]),
        }[echo]
        fence = agent.call("mem_search", query="fence")["items"][0]["id"]
        agent.call("mem_item_update", ids=[fence], status="done")
        before = agent.call("mem_recent", limit=50)["items"]
        notice = "<task-notification>\nPending: mend the roof\n</task-notification>"
        user.ingest(*(user.event(shop, f"{notice}\n{text}", text) for _ in range(10)))
        assert agent.call("mem_recent", limit=50)["items"] == before
        assert agent.open_summaries() == ["oil the gate"]


def test_identity_is_session_and_turn_not_text(user, shop):
    user.run("agent-mem-daemon", "start")
    for turn, prompts in (
        ("1", ["A"]),
        ("2", ["A", "B"]),
        ("2", ["A", "B"]),
        ("3", ["A", "B", "A"]),
    ):
        notify(user, shop, *prompts, turn=turn)
    assert user.stored_prompts() == ["A", "B", "A"]


def test_notify_from_a_sub_agent_and_the_title_thread(user, shop):
    for line in (SAMPLES / "codex" / "notify.jsonl").read_text().splitlines():
        deliver(user, shop, json.loads(line))
    turns = user.stored_turns()
    (child,) = [turn for turn in turns if turn.get("delegated")]
    (parent,) = [turn for turn in turns if "Use a sub-agent" in turn.get("user", "")]
    assert (child["session"], child["reply"]) == (parent["session"], "cart.py has one function.")
    assert len(turns) == 6


@pytest.mark.parametrize("notify_first", [True, False])
def test_a_turn_that_arrives_both_ways_is_one_turn(user, shop, notify_first):
    def by_notify():
        for line in (SAMPLES / "codex" / "notify.jsonl").read_text().splitlines()[:3]:
            deliver(user, shop, json.loads(line))
        user.json("projects")

    def by_transcript():
        user.json("import", "--project", shop, SAMPLES / "codex" / "rollout-code-mode.jsonl")

    for way in (by_notify, by_transcript) if notify_first else (by_transcript, by_notify):
        way()
    turns = user.stored_turns()
    assert len(turns) == 3 and turns[0]["events"]


@pytest.mark.processes
def test_half_an_emoji_and_a_legacy_code_page(user, shop):
    user.env |= {"PYTHONIOENCODING": "cp932"}
    user.say(shop, "half \ud83d here", "Pending: " + "🙂é" * 200)
    assert user.stored_turns()[0]["user"] == "half \ufffd here"
    assert "🙂é" in user.run("agent-mem", "pack", "--max-chars", "650", cwd=shop).stdout
    with user.agent(shop) as agent:
        assert agent.call("mem_note_create", text="lone \ud83d")["text"] == "lone \ufffd"


def test_a_huge_turn_is_capped_and_pruning_reclaims_space(user, shop):
    long_ago = timedelta(days=3)
    user.say(
        shop,
        "start " + "lorem ipsum " * 1_700_000 + "finish",
        "Pending: paint the fence",
        ago=long_ago,
    )
    (turn,) = user.stored_turns()
    assert len(turn["user"]) <= 64_000 and "characters cut" in turn["user"]
    assert turn["user"].startswith("start") and turn["user"].endswith("finish")

    user.ingest(
        *(
            user.event(shop, f"What is {n}?", "```\n" + f"log{n} " * 3000, ago=long_ago)
            for n in range(100)
        )
    )
    recent = user.say(shop, "And now?", "Fine.")
    (task,) = user.json("open", cwd=shop)["pending_items"]
    size = len(user.stored_bytes())
    result = user.json("forget", "--before", recent["timestamp"], "--yes")
    assert (result["turns_deleted"], result["open_work_kept"]) == (101, 1)
    assert len(user.stored_bytes()) < size / 10
    del task["turn_id"]
    assert user.json("open", cwd=shop)["pending_items"] == [task]
