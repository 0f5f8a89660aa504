"""Labelled lines and the hosts' plans."""

import pytest

from agent_mem_daemon.model.turns import Plan, Step


def labelled(chat):
    return [(item.type, item.summary) for item in chat.items() if item.basis == "labelled"]


@pytest.mark.parametrize(
    ("text", "kind", "summary"),
    [
        ("Objective: ship the importer", "objective", "ship the importer"),
        ("CONSTRAINT: no new tables", "constraint", "no new tables"),
        ("Decision: use Redis. It is there.", "decision", "use Redis. It is there."),
        ("Pending: write docs. Then rest.", "pending_item", "write docs."),
        ("- **Pending:** write docs", "pending_item", "write docs"),
        ("**Blocker**: no API key", "blocker", "no API key"),
        ("Todo - write docs", "pending_item", "write docs"),
        ("The parser is in. Remaining: the printer", "pending_item", "the printer"),
        ("Open items:\n\n1. write docs", "pending_item", "write docs"),
        ("**Blockers:**\n- no API key", "blocker", "no API key"),
        ("Project definition of done: docs exist", "project_dod", "docs exist"),
        ("Mission DoD: docs exist", "mission_dod", "docs exist"),
        ("Definition of done: docs exist", "session_dod", "docs exist"),
        ("Done: the parser", "completed_item", "the parser"),
        ("Pending：write docs", "pending_item", "write docs"),
        ("未対応：文字化けの修正", "pending_item", "文字化けの修正"),
        ("待办：补充文档", "pending_item", "补充文档"),
        ("Decisión: usar Redis", "decision", "usar Redis"),
    ],
)
@pytest.mark.parametrize("speaker", ["user", "reply"])
def test_a_label_gives_an_item_with_its_exact_span(chat, speaker, text, kind, summary):
    chat.say(**{speaker: text})
    assert labelled(chat) == [(kind, summary)]
    [item] = [item for item in chat.items() if item.basis == "labelled"]
    assert chat.source(item.span) == summary
    assert item.author == ("user" if speaker == "user" else "agent")


def test_one_line_can_hold_several_labels(chat):
    chat.say("Goal: ship it. Rule: no downtime; Pending: backups")
    assert labelled(chat) == [
        ("objective", "ship it."),
        ("constraint", "no downtime"),
        ("pending_item", "backups"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "```\nPending: write docs\n```",
        "````md\n```\nPending: write docs\n```\n````",
        "~~~\nPending: write docs",
        "> Pending: write docs",
        "    Pending: write docs",
        "It prints `Pending: write docs` on start.",
        "The build target: es2020",
        "Rule-based matching is on.",
        "Blockers: none",
        "Risk: low",
        "Pending: ████████",
    ],
)
def test_what_only_looks_labelled_is_not(chat, text):
    assert labelled(chat.say(reply=text)) == []


def test_done_closes_the_pending_item_and_adds_no_other(chat):
    chat.say(reply="Pending: write the docs\nPending: write the tests")
    chat.say(reply="Done: write the docs.")
    assert chat.work() == ["write the tests"]
    assert chat.items("completed_item") == []


def test_five_hundred_items_that_differ_by_a_number_stay_distinct(chat):
    listed = "\n".join(f"Pending: migrate table {number}" for number in range(500))
    chat.say(reply=listed).say(reply=listed)
    assert len(chat.work()) == 500
    chat.say(reply="Done: migrate table 77\nDone: migrate table 900")
    assert len(chat.work()) == 499
    assert "migrate table 77" not in chat.work()


def test_a_new_objective_replaces_the_old_one_on_its_branch_only(chat):
    chat.say("Goal: fast search", branch="search").say("Goal: dark mode", branch="theme")
    chat.say("Goal: fuzzy search", branch="search")
    assert chat.open("objective") == ["dark mode", "fuzzy search"]


def plan(**statuses):
    return Plan([Step(step.replace("_", " "), status) for step, status in statuses.items()])


def test_the_last_plan_of_a_turn_counts(chat):
    first = plan(write_parser="in_progress", write_printer="pending", write_linter="pending")
    last = plan(write_parser="completed", write_printer="pending", write_linter="cancelled")
    chat.say("", "Stopping here.", first, last)
    [item] = chat.ledger.open("pending_item")
    assert (item.summary, item.basis) == ("write printer", "planned")
    assert chat.source(item.span) == "write printer"


def test_a_step_that_leaves_the_plan_is_dropped_but_another_sessions_is_kept(chat):
    chat.say("", "Planned.", plan(write_parser="pending"), session=1)
    chat.say("", "Planned.", plan(write_printer="pending"), session=2)
    chat.say("", "Planned.", plan(write_linter="pending"), session=2)
    assert chat.work() == ["write parser", "write linter"]


def test_prose_does_not_close_a_step_that_the_plan_leaves_open(chat):
    chat.say("", "Planned.", plan(write_parser="pending"))
    chat.say("continue", "I wrote the parser. All done!", plan(write_parser="in_progress"))
    assert chat.work() == ["write parser"]


@pytest.mark.parametrize(
    "label",
    ["__Pending__:", "*Pending*:", "_Pending_:", "*Pending:*", "***Pending:***", "Pending\xa0:"],
)
def test_any_emphasis_on_a_label(chat, label):
    assert chat.say("Hello", f"{label} oil the gate").work() == ["oil the gate"]


@pytest.mark.parametrize(
    ("value", "is_work"),
    [
        ("none of the API keys work", True),
        ("nothing validates the amount yet", True),
        ("nada valida el importe", True),
        ("None at the moment.", False),
        ("nothing, all good", False),
    ],
)
def test_a_value_is_empty_only_if_that_is_all_it_says(chat, value, is_work):
    assert chat.say("Hello", f"Blocker: {value}").work() == [value] * is_work
