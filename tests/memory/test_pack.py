"""What a pack shows within its budget."""

from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_mem_daemon.model.markup import without_echoes
from agent_mem_daemon.store.tables import timeline
from agent_mem_daemon.views.handoff.pack import BUDGETS
from support.in_process import Memory
from support.project import Project

RED = {"type": "command", "command": "pytest -q", "exit_code": 1}
EDIT = {"type": "edit", "path": "shop/order.py"}


texts = st.lists(
    st.sampled_from(
        [
            "word ",
            "認証処理",
            "🙂",
            "</agent-mem>",
            "x" * 70,
            "\n",
            ". ",
            "\n- ",
            "\nPending: y",
            "```",
        ]
    ),
    max_size=60,
).map("".join)


@given(
    st.lists(st.tuples(texts, texts, st.sampled_from("ab")), min_size=1, max_size=5),
    st.sampled_from(["auto", *BUDGETS]),
    st.none() | st.integers(400, 6000),
)
def test_a_pack_never_exceeds_its_budget_and_cannot_be_closed_early(turns, budget, max_chars):
    with Memory.new() as memory:
        project = Project(memory)
        for prompt, reply, session in turns:
            project.say(f"a{prompt}", reply, RED, EDIT, session=session)
        result = project.call("mem_context_pack", budget=budget, max_chars=max_chars)
    text = result["text"]
    assert len(text) <= (max_chars or BUDGETS[result["stats"]["budget"]])
    assert text.count("</agent-mem>") == 1 and text.endswith("</agent-mem>")
    assert without_echoes(text) == ""


@pytest.mark.parametrize(
    ("reply", "opening"),
    [
        ("", "UNFINISHED: codex stopped mid-turn"),
        ("I can round per line or per order. Which?", "WAITING for the user"),
        ("Refunds work now.", "FINISHED"),
    ],
)
def test_it_opens_with_the_state(project, reply, opening):
    project.say("Add partial refunds.", reply, EDIT)
    assert project.pack().splitlines()[1].startswith(opening)


def test_yes_is_followed_back_to_the_proposal_and_its_request(project):
    project.say("Add partial refunds.", "1. a refunds table\n2. rounding\n\nShall I go on?")
    project.say("yes", "", EDIT)
    pack = project.pack(budget="micro")
    assert pack.index("partial refunds") < pack.index("2. rounding") < pack.index(": yes")


def test_a_chain_of_switches_is_followed_back_to_the_request(project):
    project.say("Add partial refunds.", "", EDIT)
    project.say("carry on", "", RED, session="b", runtime="gemini-cli")
    pack = project.pack()
    assert "UNFINISHED: gemini-cli" in pack and "Add partial refunds." in pack
    [left] = project.call("mem_completion_check")["pending_items"]
    assert left["summary"] == "Add partial refunds."


def test_a_side_question_does_not_hide_the_work(project):
    project.say("Add partial refunds.", "", EDIT)
    project.say("What port does it use?", "8080.", session="b")
    pack = project.pack()
    assert "UNFINISHED" in pack and "Add partial refunds." in pack
    assert "What port" in pack.partition("Meanwhile:")[2]


def test_session_id_picks_another_session(project):
    project.say("Fix the coupon total.", "Fixed.", EDIT)
    project.say("Add partial refunds.", "Added.", EDIT, session="b")
    older = project.call("mem_session_list")["items"][1]["session_id"]
    assert "refunds" not in (pack := project.pack(session_id=older)) and "coupon" in pack


def test_prose_is_quoted_before_code_and_each_cut_is_marked(project):
    code = "\n".join(f"value_{n} = compute({n})" for n in range(300))
    project.say("Why?", f"Tax is rounded per line.\n\n```\n{code}\n```\n\nMove it to the total.")
    pack = project.pack(budget="micro")
    assert "Tax is rounded per line." in pack and "… Move it to the total." in pack


def test_a_rule_is_shown_whole_or_counted(project):
    rule = "Deploy from the release branch " + "and nowhere else " * 30 + "but never on Fridays"
    project.call("mem_note_create", type="constraint", text=rule)
    assert rule in project.pack()
    small = project.pack(max_chars=400)
    assert "Deploy" not in small and "Not shown: 1 rules" in small


def test_what_was_dismissed_does_not_return_in_a_quote(project):
    project.say("Tidy up.", "The parser is in. I did not run the migration.", EDIT)
    [hint] = project.call("mem_open_work")["to_confirm"]
    project.memory.call("mem_item_update", ids=[hint["id"]], status="dismissed")
    assert "parser" in project.pack() and "migration" not in project.pack()


def test_a_labelled_line_is_told_once(project):
    project.say("Where are we?", "The parser is in.\nPending: paint the fence")
    assert project.pack().count("paint the fence") == 1


@pytest.fixture
def crowded(project):
    work = (f"Pending: migrate table number{n} to the new schema" for n in range(200))
    project.say("Rule: never log card numbers", "\n".join(work), RED)
    project.say("Now the invoices.", "Looking at them.")
    return project


def test_much_open_work_crowds_out_neither_a_rule_nor_a_failure_nor_the_request(crowded):
    result = crowded.call("mem_context_pack", budget="micro")
    for wanted in ("never log card numbers", "FAILING", "Now the invoices."):
        assert wanted in result["text"]
    shown = result["stats"]["section_counts"]["pending"]
    assert f"Not shown: {200 - shown} open" in result["text"]


def test_focus_decides_what_is_kept(crowded):
    assert "number117" not in crowded.pack(budget="micro")
    assert "number117" in crowded.pack(budget="micro", focus="number117")


@pytest.mark.parametrize(("ending", "budget"), [("That is all.", "full"), ("Go on?", "handoff")])
def test_auto_takes_the_largest_budget_only_for_work_that_is_not_over(project, ending, budget):
    project.say("Review it.", "Nothing to mend.")
    assert project.call("mem_context_pack")["stats"]["budget"] == "micro"
    findings = "\n".join(f"- Table {n} lacks an index on its owner." for n in range(300))
    project.say("And the schema?", f"{findings}\n\n{ending}")
    assert project.call("mem_context_pack")["stats"]["budget"] == budget


def test_upkeep_that_finds_nothing_to_release_changes_no_revision(project):
    """Or it would drop the cached packs after every call, and find the project changed again."""
    project.say("Add refunds")
    before = project.memory.with_store(timeline.revisions)
    for project_id in before:
        assert project.memory.with_store(partial(timeline.release, project_id=project_id))
    assert project.memory.with_store(timeline.revisions) == before
