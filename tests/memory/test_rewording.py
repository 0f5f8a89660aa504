"""Rewording, reopening and dismissing leave one true version of each thing."""

import re
from datetime import timedelta

import pytest

RED = {"type": "command", "command": "pytest", "exit_code": 1}


def plan(*statuses):
    names = ("Migrate the invoices", "Rotate the keys")
    steps = [{"step": name, "status": s} for name, s in zip(names, statuses, strict=True)]
    return {"type": "plan", "steps": steps}


def note(user, folder, text, kind, *options):
    return user.json("note", text, "--type", kind, *options, cwd=folder)["id"]


def reword(user, folder, item_id, text, kind="pending_item"):
    return note(user, folder, text, kind, "--supersedes", item_id, "--tag", "reworded")


def pack(user, folder):
    return user.json("pack", cwd=folder)["text"]


def decisions(user, folder):
    return [line for line in pack(user, folder).splitlines() if line.startswith("Decisions:")]


def open_items(user, folder, key="pending_items"):
    return {item["summary"]: item["id"] for item in user.json("open", cwd=folder)[key]}


def test_rewording_an_old_version_replaces_the_latest(user, shop):
    first = note(user, shop, "Use Redis", "decision")
    reword(user, shop, first, "Use Valkey", "decision")
    third = reword(user, shop, first, "Use Postgres", "decision")
    [line] = decisions(user, shop)
    assert f"#{third}" in line and "|" not in line


@pytest.mark.parametrize("versions", [2, 3])
def test_reopening_an_old_version_ends_the_latest(user, shop, versions):
    first = latest = note(user, shop, "Use Redis", "decision")
    for name in ("Valkey", "Postgres")[: versions - 1]:
        latest = note(user, shop, f"Use {name}", "decision", "--supersedes", latest)
    [act_id] = user.json("mark", "open", first)["act_ids"]
    [line] = decisions(user, shop)
    assert "Redis" in line and "|" not in line
    user.json("repair", "undo", act_id)
    [line] = decisions(user, shop)
    assert f"#{latest}" in line and "|" not in line


def test_another_branchs_task_stays_on_its_branch(user, shop):
    user.git(shop, "commit", "--allow-empty", "-m", "start")
    user.git(shop, "switch", "-c", "refunds")
    user.git(shop, "commit", "--allow-empty", "-m", "more")
    task = note(user, shop, "Add the table", "pending_item")
    user.git(shop, "switch", "main")
    reword(user, shop, task, "Add the refunds table")
    assert open_items(user, shop) == {}
    user.git(shop, "switch", "refunds")
    assert [*open_items(user, shop)] == ["Add the refunds table"]


@pytest.mark.parametrize("is_same_turn", [True, False])
def test_a_reworded_step_closes_when_the_agent_ticks_it(user, shop, is_same_turn):
    began = user.say(shop, "Do both", "", tool_events=[plan("completed", "in_progress")])
    step = reword(user, shop, open_items(user, shop)["Rotate the keys"], "Rotate both API keys")
    assert f"[>] #{step} Rotate both API keys" in pack(user, shop)
    ticked = plan("completed", "completed")
    if is_same_turn:
        events = [*began["tool_events"], ticked]
        user.ingest(began | {"assistant_message": "Both are in.", "tool_events": events})
    else:
        user.say(shop, "Go on", "Both are in.", ago=timedelta(seconds=-5), tool_events=[ticked])
    assert user.json("check", cwd=shop)["done"]


@pytest.mark.parametrize("exit_code", [0, 1])
def test_a_check_reworded_in_mid_turn_follows_its_next_run(user, shop, exit_code):
    began = user.say(shop, "Test it", "", tool_events=[RED])
    [check] = open_items(user, shop, "failed_checks").values()
    reword(user, shop, check, "The total is off")
    events = [RED, RED | {"exit_code": exit_code}]
    user.ingest(began | {"assistant_message": "Ran it again.", "tool_events": events})
    assert [*open_items(user, shop, "failed_checks")] == ["The total is off"] * exit_code


@pytest.mark.parametrize("status", ["dismissed", "dropped"])
@pytest.mark.parametrize("session", ["first", "second"])
def test_the_headline_stays_true_when_a_cut_off_request_is_taken_back(user, shop, status, session):
    user.say(shop, "Paint the fence", "Painted.", ago=timedelta(hours=3), session_id="first")
    edit = {"type": "edit", "path": "gate.md"}
    cut = {"ago": timedelta(hours=2), "session_id": session, "tool_events": [edit]}
    user.say(shop, "Oil the gate", "", **cut)
    request = open_items(user, shop)["Oil the gate"]
    user.json("mark", status, request)
    headline = (text := pack(user, shop)).splitlines()[1]
    assert "mid-turn" in headline and f"#{request} has since been marked {status}" in headline
    assert "replied" not in headline and "Oil the gate" not in text


def test_a_reworded_request_is_still_cut_off_on_the_board_and_in_the_pack(user, shop):
    user.say(shop, "Oil the gate", "", ago=timedelta(hours=2))
    reword(user, shop, open_items(user, shop)["Oil the gate"], "Oil both gates")
    assert [line["state"] for line in user.json("board")["items"]] == ["cut_off"]
    assert pack(user, shop).splitlines()[1].startswith("UNFINISHED")


def test_turning_down_a_decision_without_naming_it_ends_none(user, shop):
    user.say(shop, "Which store?", "Decision: This decision is to keep sessions in Redis.")
    user.say(shop, "Use tabs instead of that decision.")
    assert "Redis" in "".join(decisions(user, shop))


def test_the_next_turn_follows_the_work_across_hosts_but_not_branches(user, shop):
    for minutes, host, branch in (
        (9, "codex", "main"),
        (8, "qwen-code", "other"),
        (7, "claude-code", "main"),
        (6, "codex", "main"),
    ):
        user.say(shop, f"At {minutes}", ago=timedelta(minutes=minutes), runtime=host, branch=branch)
    with user.agent(shop) as agent:
        turns = [agent.call("mem_get", id=1)]
        while turns[-1]["next_id"]:
            turns.append(agent.call("mem_get", id=turns[-1]["next_id"]))
    assert [turn["input_messages"] for turn in turns] == [["At 9"], ["At 7"], ["At 6"]]
    assert turns[2]["previous_id"] == turns[1]["id"]


@pytest.mark.parametrize("typed", ["pkg/__init__.py", "2*3*4", "2**10", "f(**kwargs)"])
def test_a_pack_quotes_code_as_it_was_typed(user, shop, typed):
    user.say(shop, f"Why is {typed} wrong here?")
    assert typed in pack(user, shop)


@pytest.mark.parametrize("settle", [("rules", "confirm"), ("mark", "dropped")])
def test_a_settled_wish_is_still_quoted_when_it_is_the_last_request(user, shop, settle):
    wish = "again, reply to each review comment"
    for days in (3, 2, 1):
        user.say(shop, wish, session_id=f"s{days}", ago=timedelta(days=days))
    user.json(*settle, re.search(r"The user has said: #(\d+)", pack(user, shop))[1])
    user.say(shop, wish, "Replied to all.", session_id="today")
    text = pack(user, shop)
    assert re.search(rf"Last request, user #\d+: {wish}", text) and "has said" not in text


@pytest.mark.parametrize(
    ("said", "reversal"),
    [
        (["Never use emoji in commit messages."], "You can use emoji in commit messages now."),
        (
            ["Never use emoji in commit messages.", "again, no emoji in commit messages"],
            "You can use emoji in commit messages now.",
        ),
        (["Always squash the commits."], "From now on, never squash the commits."),
    ],
)
def test_a_reversed_rule_does_not_come_back_as_a_wish(user, shop, said, reversal):
    for days, prompt in enumerate([reversal, *said], 1):
        user.say(shop, prompt, session_id=f"s{days}", ago=timedelta(days=days))
    user.say(shop, "Paint the fence", session_id="today")
    brief = user.json("pack", "--focus", "Add a CSV importer for suppliers", cwd=shop)["text"]
    assert not [prompt for prompt in said if prompt in brief]


@pytest.mark.parametrize("take_back", [("repair", "undo"), ("mark", "dismissed")])
def test_taking_back_a_middle_version_leaves_only_the_latest(user, shop, take_back):
    first = note(user, shop, "Use Redis", "decision")
    second = reword(user, shop, first, "Use Valkey", "decision")
    reword(user, shop, second, "Use Postgres", "decision")
    user.json(*take_back, second)
    [line] = decisions(user, shop)
    assert "Postgres" in line and "|" not in line


def test_reopening_a_dismissed_version_ends_the_one_that_had_come_back(user, shop):
    second = reword(user, shop, note(user, shop, "Use Redis", "decision"), "Use Valkey", "decision")
    for status, live in [("dismissed", "Redis"), ("open", "Valkey")] * 2:
        user.json("mark", status, second)
        [line] = decisions(user, shop)
        assert live in line and "|" not in line


def test_a_rewording_keeps_tags_and_importance(user, shop):
    first = note(user, shop, "Use Redis", "decision", "--tag", "infra", "--importance", 5)
    second = reword(user, shop, first, "Use Valkey", "decision")
    with user.agent(shop) as agent:
        found = agent.call("mem_get", observation_id=second)
    assert (found["tags"], found["importance"]) == (["infra", "reworded"], 5)


def test_a_rule_that_holds_everywhere_is_still_one_when_replaced(user, shop):
    user.say(shop, "Hello")
    first = user.json("note", "Never push to main", "--everywhere")["id"]
    user.json("note", "Never push to trunk", "--supersedes", first, cwd=shop)
    assert "(everywhere) Never push to trunk" in pack(user, shop)
