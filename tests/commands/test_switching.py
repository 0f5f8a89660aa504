"""`continue`, `show`, and reading history in order."""

from datetime import timedelta

import pytest

from agent_mem_protocol.tools import CONTINUE_PROMPT
from support.platforms import posix_only

RED = {"type": "command", "command": "pytest", "exit_code": 1, "output": "1 failed in 0.1s"}


@pytest.fixture
def stopped(user, shop):
    user.say(shop, "Add partial refunds.", "", tool_events=[RED])


def go_on(user, shop, *argv):
    return user.run("agent-mem", "continue", *argv, cwd=shop, check=False)


def install(user, *programs):
    """Programs that only say how they were started."""
    (user.home / "bin").mkdir()
    for program in programs:
        (user.home / "bin" / program).write_text('#!/bin/sh\nprintf "[%s]" "$@"; exit 7\n')
        (user.home / "bin" / program).chmod(0o755)
    user.env["PATH"] = f"{user.home / 'bin'}:{user.env['PATH']}"


@posix_only
@pytest.mark.processes
def test_it_says_where_work_stopped_and_becomes_the_host(user, shop, stopped):
    install(user, "gemini", "kimi", "qwen")
    user.set_up("--host=gemini-cli", "--host=kimi-code")
    done = go_on(user, shop, "gemini", "--", "--model", "x")
    assert "codex stopped mid-turn" in done.stdout and "Add partial refunds." in done.stdout
    assert "1 failed in 0.1s" in done.stdout
    assert (done.returncode, done.stdout.splitlines()[-1]) == (
        7,
        f"[-i][{CONTINUE_PROMPT}][--model][x]",
    )
    assert f"type:\n  {CONTINUE_PROMPT}\n[]" in go_on(user, shop, "kimi-code").stdout
    assert "Name a host: gemini-cli, kimi-code" in go_on(user, shop).stderr
    assert "agent-mem setup --host qwen-code" in go_on(user, shop, "qwen").stderr
    assert "is no host" in go_on(user, shop, "vim").stderr


def test_print_writes_the_handoff_and_an_empty_project_has_none(user, shop, stopped):
    assert "UNFINISHED" in go_on(user, shop, "--print").stdout
    assert "Nothing to continue" in go_on(user, user.project("blog"), "--print").stdout


def test_the_prompt_is_offered_over_mcp_and_hides_no_work(user, shop, stopped):
    with user.agent(shop) as agent:
        offered = agent.request("prompts/list")["result"]["prompts"]
        assert [prompt["name"] for prompt in offered] == ["continue", "learn"]
        [message] = agent.request("prompts/get", name="continue")["result"]["messages"]
        user.say(shop, message["content"]["text"], "", session_id="next", runtime="another")
        assert "Last request, user #1: Add partial" in agent.call("mem_context_pack")["text"]
        assert agent.open_summaries() == ["Add partial refunds."]


def test_show_prints_the_latest_session_in_order(user, shop):
    user.say(shop, "Older", session_id="old", ago=timedelta(days=1))
    user.ingest(*(user.event(shop, f"Step {n}.", "**Fine**", tool_events=[RED]) for n in range(60)))
    shown = user.run("agent-mem", "show", cwd=shop).stdout
    assert "Older" not in shown and shown.index("Step 9.") < shown.index("Step 59.")
    assert "$ pytest  (exit 1)\n      failed 1 failed in 0.1s" in shown
    assert [turn["input_messages"] for turn in user.json("show", 1, cwd=shop)["turns"]] == [
        ["Older"]
    ]


def test_a_long_turn_keeps_its_ending_and_gives_the_rest_in_pages(user, shop):
    looks = [{"type": "command", "command": f"cat file{n} " + "x" * 200} for n in range(300)]
    user.say(shop, "Before")
    user.say(shop, "Go " * 9000, "語" * 30_000 + " The end.", tool_events=[*looks, RED])
    user.say(shop, "After")
    with user.agent(shop) as agent:
        turn = agent.call("mem_get", id=agent.call("mem_get", id=1)["next_id"])
        assert (
            turn["assistant_message"].endswith("The end.") and turn["omitted"]["assistant_message"]
        )
        assert turn["tool_events"][-1]["command"] == "pytest"
        assert turn["previous_id"] == 1
        assert agent.call("mem_get", id=turn["next_id"])["input_messages"] == ["After"]
        page, rest = turn, ""
        while page["next_offset"] is not None:
            page = agent.call("mem_get", id=turn["id"], offset=page["next_offset"])
            rest += page["text"]
    assert "cat file150 " in rest and rest.count("語") == 30_000


def test_search_takes_a_time_and_a_host(user, shop):
    user.say(shop, "old walnut", ago=timedelta(days=9), runtime="claude-code")
    user.say(shop, "new walnut")
    for flags, found in ((("--since", "3d"), "new"), (("--host", "claude"), "old")):
        [hit] = user.json("search", "walnut", *flags, cwd=shop)["items"]
        assert hit["summary"].startswith(found)


def test_a_small_projects_whole_match_outranks_a_large_ones_single_words(user, shop):
    said = ["walnut chair"] * 12 + [f"filler number {n}" for n in range(200)]
    user.ingest(*(user.event(shop, text) for text in said))
    user.say(user.project("blog"), "walnut desk hinges")
    hits = user.json("search", "walnut desk hinges", "--all-projects", cwd=shop)["items"]
    assert hits[0]["project_key"] == "blog"
