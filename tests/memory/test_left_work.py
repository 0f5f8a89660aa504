"""What a session leaves behind, and for how long it holds up the next."""

from datetime import timedelta
from itertools import count

import pytest

EDIT = {"type": "edit", "path": "notes.md"}
PLAN = {"type": "plan", "steps": [{"step": "round the tax", "status": "pending"}]}


@pytest.fixture
def say(user, shop):
    hours = count(20, -1)

    def in_session(session, prompt, reply, *events):
        ago = timedelta(hours=next(hours))
        user.say(shop, prompt, reply, session_id=session, tool_events=[*events], ago=ago)
        return user.json("check", cwd=shop)

    return in_session


def failing(*names):
    lines = [f"FAILED test_cart.py::{name}" for name in names]
    output = "\n".join([*lines, f"{len(names)} failed in 0.1s"])
    return {"type": "command", "command": "pytest | tail", "exit_code": 0, "output": output}


def test_a_cut_off_request_and_its_plan_block_one_more_session(say):
    say("a", "Add partial refunds.", "", PLAN, EDIT)
    verdict = say("b", "Fix the footer.", "Fixed.", EDIT)
    left = {item["summary"]: item["basis"] for item in verdict["pending_items"]}
    assert left == {"Add partial refunds.": "observed", "round the tax": "planned"}
    verdict = say("c", "Fix the header.", "Fixed.", EDIT)
    assert verdict["done"]
    assert {item["summary"] for item in verdict["to_confirm"]} == left.keys()


def test_a_side_question_does_not_use_up_that_session(say):
    say("a", "Add partial refunds.", "", EDIT)
    say("b", "What is a chargeback?", "A reversal.")
    assert not say("c", "Fix the footer.", "Fixed.", EDIT)["done"]


def test_a_guess_never_blocks(say):
    verdict = say("a", "Add the table.", "It is in. I did not run the migration.", EDIT)
    assert verdict["done"]
    assert [item["summary"] for item in verdict["to_confirm"]] == ["I did not run the migration."]


def test_a_failure_from_before_the_first_edit_is_dismissed_until_another_test_fails(
    user, shop, say
):
    edit = {"type": "edit", "path": "cart.py"}
    say("a", "Add tax.", "Added.", failing("test_old"), edit, failing("test_old"))
    with user.agent(shop) as agent:
        pack = agent.call("mem_context_pack")["text"]
        assert "before this session's first edit" in pack and "test_old" in pack
        [failure] = agent.call("mem_completion_check")["failed_checks"]
        agent.call("mem_item_update", ids=[failure["id"]], status="dismissed")
    user.say(shop, session_id="a", tool_events=[failing("test_old")])
    assert "verification_failed" not in user.json("check", cwd=shop)["reasons"]
    user.say(shop, session_id="a", tool_events=[failing("test_old", "test_tax")])
    assert "verification_failed" in user.json("check", cwd=shop)["reasons"]


def test_a_run_that_cannot_be_read_verifies_nothing(say):
    unread = {"type": "command", "command": "pytest | wc -l", "exit_code": 0, "output": "12"}
    verdict = say("a", "Add tax.", "Added.", {"type": "edit", "path": "cart.py"}, unread)
    assert verdict["reasons"] == ["unverified_changes"]


def test_a_turn_dated_in_the_future_does_not_outrank_a_later_one(user, shop):
    passing = {"type": "command", "command": "pytest", "exit_code": 0}
    user.say(shop, tool_events=[passing], ago=timedelta(hours=-9))
    user.say(shop, tool_events=[failing("test_tax")])
    assert user.json("check", cwd=shop)["reasons"] == ["verification_failed"]
