"""The completion check, through a real bridge."""

from datetime import timedelta

import pytest


def ran(command, exit_code):
    return {"type": "command", "command": command, "exit_code": exit_code}


def edited(path):
    return {"type": "edit", "path": path}


@pytest.fixture
def agent(user, shop):
    with user.agent(shop) as client:
        yield client


def reasons(agent):
    return agent.call("mem_completion_check")["reasons"]


def test_a_claim_closes_nothing(user, shop, agent):
    user.say(shop, "Ship the invoice page.", "Blocker: no access to the staging database")
    for _ in range(2):
        user.say(shop, "Are we finished?", "All done!")
        verdict = agent.call("mem_completion_check")
        (blocker,) = verdict["blockers"]
        assert not verdict["done"] and verdict["closure_mismatch"]
        assert "staging database" in blocker["summary"]
        assert any(f"#{blocker['id']}" in step for step in verdict["next_steps"])


def test_a_failing_check_outweighs_the_words(user, shop, agent):
    user.say(
        shop, "Fix the total.", "Fixed. All tests pass.", tool_events=[ran("uv run pytest", 1)]
    )
    assert reasons(agent) == ["verification_failed"]
    assert "pytest" in agent.call("mem_context_pack")["text"].partition("Checks: FAILING")[2]
    user.say(shop, tool_events=[ran("pytest tests/test_cart.py", 0), ran("pytest | tail", 0)])
    assert reasons(agent) == ["verification_failed"]
    user.say(shop, tool_events=[ran("pytest -q", 0), ran("grep -r TODO .", 1)])
    assert reasons(agent) == []


def test_an_edit_after_the_last_passing_run_is_unverified(user, shop, agent):
    user.say(shop, tool_events=[edited("cart.py")])
    assert reasons(agent) == []  # So far the project runs no checks.
    user.say(shop, tool_events=[ran("pytest", 0), edited("cart.py")])
    verdict = agent.call("mem_completion_check")
    assert verdict["reasons"] == ["unverified_changes"]
    agent.call("mem_item_update", ids=[verdict["unverified_changes"][0]["id"]], status="dismissed")
    assert reasons(agent) == []


def test_a_failing_check_can_be_dismissed(user, shop, agent):
    user.say(shop, tool_events=[ran("npm test", 1)])
    failed = agent.call("mem_completion_check")["failed_checks"]
    agent.call("mem_item_update", ids=[failed[0]["id"]], status="dismissed")
    assert reasons(agent) == []


def test_what_the_turn_in_progress_asks_for_does_not_block(user, shop, agent):
    turn = user.say(shop, "Write the refund migration.\nTodo: add an index on orders", "")
    verdict = agent.call("mem_completion_check")
    assert verdict["done"]
    confirm = " ".join(item["summary"] for item in verdict["to_confirm"])
    assert "refund migration" in confirm and "index" in confirm

    user.ingest({**turn, "tool_events": [ran("pytest", 1)]})
    assert reasons(agent) == ["verification_failed"]


def test_a_claim_over_a_red_test_is_a_mismatch(user, shop, agent):
    claim = "Rate limiting is implemented and all tests pass. Done."
    user.say(shop, "Add rate limiting.", claim, tool_events=[ran("pytest", 1)])
    assert agent.call("mem_completion_check")["closure_mismatch"]


def test_a_turn_that_went_quiet_leaves_its_request_open(user, shop, agent):
    user.say(shop, "Add an index on the orders table.", "", ago=timedelta(hours=2))
    assert reasons(agent) == ["pending_items_open"]


def test_settling_an_item_of_the_turn_in_progress_outlasts_the_reply(user, shop, agent):
    turn = user.say(shop, "Pending: paint the fence", "")
    listed = agent.call("mem_completion_check")["to_confirm"]
    (asked,) = (item for item in listed if item["basis"] == "labelled")
    agent.call("mem_item_update", ids=[asked["id"]], status="dropped")
    user.ingest({**turn, "assistant_message": "Noted."})
    assert agent.call("mem_get", observation_id=asked["id"])["status"] == "dropped"


def busy_days(user, shop, days):
    return [user.event(shop, "What time is it?", "Noon.", ago=timedelta(days=day)) for day in days]


def test_work_goes_dormant_after_seven_active_days_and_not_after_a_holiday(user, shop, agent):
    old = "Rule: never log card numbers"
    user.say(
        shop,
        old,
        "Pending: paint the fence",
        ago=timedelta(days=200),
        tool_events=[ran("pytest", 1)],
    )
    user.ingest(*busy_days(user, shop, range(100, 106)))
    assert reasons(agent) == ["pending_items_open", "verification_failed"]
    user.ingest(*busy_days(user, shop, [150]))  # Late history counts too.
    work = agent.call("mem_open_work")
    assert (work["pending_items"], work["dormant_count"]) == ([], 1)
    assert work["constraints"][0]["summary"] == "never log card numbers"
    assert reasons(agent) == ["verification_failed"]  # Age ends no failure.
    assert agent.call("mem_search", query="fence")["items"][0]["status"] == "dormant"

    user.configure("[memory]\ndormant_after_days = 30\n")
    assert agent.open_summaries() == ["paint the fence"]


def test_months_of_history_leave_only_the_last_week_open(user, shop, agent):
    def day(n):
        tools = [
            edited(f"report{n}.py"),
            ran(f"pytest tests/test_{n}.py", n % 2),
            ran("ruff check", 0),
        ]
        reply = f"Pending: archive batch {n}"
        return user.event(
            shop, "Carry on?", reply, ago=timedelta(days=n), session_id=n, tool_events=tools
        )

    user.ingest(*map(day, range(1, 181)))
    work = agent.call("mem_open_work")
    assert len(work["pending_items"]) + work["dormant_count"] == 180
    assert [item["summary"] for item in work["pending_items"]] == [
        f"archive batch {n}" for n in range(1, 8)
    ]


def test_stated_work_never_goes_dormant(user, shop, agent):
    agent.call("mem_note_create", text="paint the fence", type="pending_item")
    user.ingest(*busy_days(user, shop, range(-10, 0)))
    assert agent.open_summaries() == ["paint the fence"]
