"""The pack for a task that is another than the last work."""

import re

import pytest

from agent_mem_daemon.model.markup import without_echoes
from agent_mem_daemon.views.text_forms import text_form
from support.project import edited, ran

GREEN = ran("just test-unit", "12 passed in 0.4s")
TASK, OTHER_TASK = "add a CSV export of customers", "translate the privacy page into Welsh"


def red(error, test="test_save"):
    return ran(
        "just test-unit", f"E   {error}\nFAILED tests/test_a.py::{test}\n1 failed in 0.4s", 1
    )


def rename_helpers(project, *prompts):
    trees = ["alder", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple"]
    for tree, prompt in zip(trees, [*prompts, *[""] * len(trees)], strict=False):
        asked = f"Rename the {tree} helper. {prompt}"
        project.say(asked, "Renamed it.", edited(f"{tree}.py"), GREEN, session=tree)


@pytest.fixture
def shop(project):
    told = "It held every row in memory. Exports now stream in pages of 500."
    project.say(
        "The CSV export of orders crashes.", told, edited("export.py"), GREEN, session="csv"
    )
    rename_helpers(project)
    return project


def test_new_work_gets_what_bears_on_it_and_not_the_last_story(shop):
    brief = shop.pack(focus=TASK)
    assert 'FINISHED: codex, 03-02, "Rename the maple helper." (session 9).' in brief
    assert "Last reply" not in brief and "birch" not in brief
    assert shop.line("Related", focus=TASK).endswith("stream in pages of 500. (export.py)")
    assert "Checked here with: `just test-unit` (9 passes)" in brief
    assert without_echoes(shop.line(("Related", "Checked"), focus=TASK)).strip() == ""


@pytest.mark.parametrize("task", [OTHER_TASK, "memory profiler for the mobile app", "fix the bug"])
def test_a_weak_match_shows_nothing(shop, task):
    assert shop.line("Related", focus=task) == ""


@pytest.mark.parametrize(
    "focus", ["carry on", "what is left?", "commit it and open a PR", "test the partial refunds"]
)
def test_a_task_that_may_be_to_go_on_gets_the_whole_handoff(shop, focus):
    shop.say("Plan the refunds.", "They need a ledger table.", session="refunds")
    shop.say("Add partial refunds.", "", edited("refund.py"), session="refunds")
    assert "ledger table" in shop.pack(focus=focus)


def test_unfinished_work_leads_another_task_in_a_few_lines(shop):
    shop.say("Plan the refunds.", "They need a ledger table.", session="refunds")
    shop.say(
        "Add partial refunds.", "", edited("refund.py"), red("KeyError: tax"), session="refunds"
    )
    lines = shop.pack(focus=TASK).splitlines()
    assert lines[1].startswith("UNFINISHED") and lines[1].endswith("pass session_id 10.")
    assert "Add partial refunds." in lines[2] and "FAILING" in lines[3]
    assert "ledger table" not in str(lines) and "pages of 500" in str(lines)


def test_decisions_in_force_stay_and_reversed_ones_are_not_quoted(project):
    project.say("Decision: use Redis for the job queue\nDecision: use Stripe for payments")
    project.say("Use Postgres instead of Redis.", session="b")
    rename_helpers(project)
    brief = project.pack(focus="add retries to the job queue")
    assert "use Stripe for payments" in brief and "use Redis" not in brief


def test_a_goal_that_later_work_left_behind_is_not_current(project):
    project.say("Goal: move billing to Stripe")
    assert project.line("Goal:")
    rename_helpers(project)
    assert not project.line("Goal:") and "Stripe" in project.line("Earlier goal:")
    assert "Stripe" not in project.pack(focus=OTHER_TASK)


def test_what_the_user_keeps_saying_is_counted_by_session_and_shown_once(project):
    wishes = ["Reply to each review comment.", "ok, reply to the review comments"] * 2
    rename_helpers(project, *wishes, "Why did you push?", *["Commit and push."] * 3)
    said = project.line("The user has said", focus=OTHER_TASK)
    assert re.findall(r"(?i)reply to .*? comments?\.? \((\d) sessions\)", said) == ["4"]
    assert "Why did you push?" in said and "Commit and push" not in said and "Rename" not in said


LOCKED = "sqlite3.OperationalError: database is locked"


def test_a_failure_comes_with_the_turn_that_mended_it(project):
    project.say("Run the suite.", "One test fails.", red(LOCKED), session="old")
    how = "Each worker now has a file of its own."
    mend = project.say("Make it green.", how, edited("/shop/conftest.py"), GREEN, session="old")
    project.say("Add stock counts.", "One fails.", red(LOCKED, "test_count"), session="new")
    check = project.call("mem_completion_check")
    assert [(found["turn_id"], found["summary"]) for found in check["mended_before"]] == [
        (mend, how)
    ]
    assert how in text_form("mem_completion_check", check)
    assert how in project.line("Failed like this before") and LOCKED in project.line("Checks")


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ([red(LOCKED)], red(LOCKED)),
        ([red("KeyError: 'coupon code'"), GREEN], red(LOCKED)),
        ([red("assert 1 == 2"), GREEN], red("assert 3 == 4", "test_count")),
        ([red("Cannot find module '@acme/ui'"), GREEN], red("Cannot find module '@acme/db'")),
    ],
    ids=["never mended", "another error", "any test's error", "another module"],
)
def test_a_failure_that_is_only_somewhat_alike_comes_alone(project, before, now):
    project.say("Make it green.", "Tried.", *before, session="old")
    project.say("Add stock counts.", "One fails.", now, session="new")
    assert project.call("mem_completion_check")["mended_before"] == []


def test_a_command_that_is_no_check_keeps_its_redacted_error_and_is_found_by_it(project):
    token = "ghp_" + "a1B2" * 9
    failed = ran(
        "./deploy up", f"starting\nError: port 5432 is already allocated ({token})\nbye", 1
    )
    how = "Stopped the old container first."
    mend = project.say("Deploy it.", how, failed, ran("docker stop db"), ran("./deploy up"))
    [hit] = project.call("mem_search", query="Error: port 6543 is already allocated")["items"]
    assert hit["id"] == mend and "already allocated ([redacted])" in str(hit["passages"])
    project.say("Deploy again.", "", edited("a.py"), failed, session="b")
    assert how in project.line("Failed like this before")
