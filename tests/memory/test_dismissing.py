"""Any line of a pack can be dismissed, and nothing else goes with it."""

import re

import pytest

from agent_mem_protocol.errors import Refusal

WRONG = "The cache is thread safe."


def mark(project, *ids, status="dismissed", **more):
    return project.call("mem_item_update", ids=list(ids), status=status, **more)


def test_a_sentence_goes_with_its_repeats_and_can_come_back(project):
    first = project.say("Check the cache.", f"I read it all. {WRONG} It has a lock.")
    project.say("Sure?", "- **the cache is thread safe**\n- Nobody says the cache is thread safe.")
    done = mark(project, first, quote="cache is thread")
    for _ in range(2):
        pack = project.pack()
        assert pack.lower().count("is thread safe") == 1 and "Nobody says" in pack
        assert "I read it all. … It has a lock." in pack
        project.call("rebuild")
    project.call("undo", act_id=done["act_ids"][0])
    assert WRONG in project.pack()


@pytest.mark.parametrize(
    ("item", "kept"),
    [
        ("deploy", "Until the backfill ends you must not deploy."),
        ("run the database migration", "Do not run the database migration yet."),
        ("never restart the billing workers at night", "Restart the billing workers."),
    ],
)
def test_a_dismissed_item_takes_no_other_sentence_with_it(project, item, kept):
    project.say("What is left?", f"Pending: {item}")
    mark(project, project.call("mem_open_work")["pending_items"][0]["id"])
    project.say("Go on with the tables.", f"{kept}\n\nTODO: {item}")
    assert kept in project.pack() and f": {item}" not in project.pack()


def test_a_wish_and_a_related_turn_go_by_the_ids_that_the_brief_shows(project):
    project.say("The CSV export crashes. Don't push without asking.", "It now streams the export.")
    project.say("Rename the helper.", "Renamed.", session="b")
    task = {"focus": "add a CSV export of customers"}
    for title in ("The user has said", "Related"):
        mark(project, int(re.search(r"#(\d+)", project.line(title, **task))[1]))
        assert project.line(title, **task) == ""
        assert bool(project.line("Related", **task)) == (title != "Related")


@pytest.mark.parametrize("ending", ["dropped", "reworded"])
def test_a_rule_that_no_longer_holds_is_not_quoted(project, ending):
    project.say("Add refunds. Never use the staging database.", "Added.")
    project.say("Add coupons. Never use the staging database.", "Added.")
    [rule] = project.call("list_rules")["items"]
    if ending == "dropped":
        mark(project, rule["id"], status="dropped")
    else:
        project.call(
            "mem_note_create", type="constraint", text="Only read staging", supersedes=rule["id"]
        )
    for pack in (project.pack(), project.pack(focus="seed the staging database")):
        assert "Never use" not in pack
    assert "Never use" not in project.call("learn")["text"] and "Add refunds." in project.pack()


def test_a_quote_that_is_not_there_changes_nothing(project):
    turn = project.say("Check the cache.", WRONG)
    for arguments in ({"quote": "the queue"}, {"status": "done"}):
        with pytest.raises(Refusal, match=str(turn)):
            mark(project, turn, **arguments)
    assert WRONG in project.pack()


def test_opening_a_turn_brings_back_its_dismissed_sentences(project):
    turn = project.say("Check the cache.", f"I read it all. {WRONG}")
    mark(project, turn, quote="cache is thread")
    assert WRONG not in project.pack()
    mark(project, turn, status="open")
    assert WRONG in project.pack()
