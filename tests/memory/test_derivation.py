"""State is a function of the record, however the record came about."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict

from agent_mem_daemon.derivation import evidence, fold, hints, rules, wishes
from agent_mem_daemon.model import ledger
from agent_mem_daemon.model.items import TYPES
from agent_mem_daemon.store.tables import items
from support.in_process import Memory

START = datetime(2026, 1, 1, tzinfo=UTC)
PROMPTS = [
    "Add partial refunds. Never log card numbers.",
    "Use Redis for the queue.",
    "Use SQS instead of Redis.",
    "Goal: ship refunds",
    "carry on",
    "yes",
    "What does the footer do?",
]
REPLIES = [
    "",
    "I chose Redis because it is already there. Shall I go on?",
    "I did not run the migration.\n\n## Remaining\n- [ ] translate the footer",
    "All tests pass. Done.",
]
TASKS = ["write the refund migration", "translate the footer", "rotate the certificate"]

spoken = st.fixed_dictionaries(
    {"user": st.sampled_from(PROMPTS), "assistant": st.sampled_from(REPLIES)}
)
labelled = st.builds(
    lambda label, task: {"user": "Go on.", "assistant": f"{label}: {task}"},
    st.sampled_from(["Pending", "Done", "Blocker", "Decision"]),
    st.sampled_from(TASKS),
)
tool_event = st.one_of(
    st.builds(
        lambda code: {"type": "command", "command": "pytest", "exit_code": code}, st.integers(0, 1)
    ),
    st.just({"type": "edit", "path": "cart.py"}),
    st.builds(
        lambda task, status: {"type": "plan", "steps": [{"step": task, "status": status}]},
        st.sampled_from(TASKS),
        st.sampled_from(["pending", "completed"]),
    ),
)


def event(number, user, assistant, hours=0, **fields):
    return {
        "runtime": "codex",
        "session_id": f"s{number // 3}",
        "turn_id": str(number),
        "timestamp": (START + timedelta(hours=hours, minutes=number)).isoformat(),
        "project_key": "shop",
        "input_messages": [user],
        "assistant_message": assistant,
        **fields,
    }


@st.composite
def histories(draw):
    texts = draw(st.lists(spoken | labelled, min_size=4, max_size=18))
    hours, events = 0, []
    for number, text in enumerate(texts):
        hours += draw(st.sampled_from([0, 0, 24, 24, 100]))
        tools = draw(st.lists(tool_event, max_size=3))
        branch = draw(st.sampled_from([None, "main", "feature"]))
        events.append(
            event(number, text["user"], text["assistant"], hours, tool_events=tools, branch=branch)
        )
    return events


def whole(memory):
    return [(asdict(item), history) for item, history in memory.items()]


def without_ids(memory):
    return [
        (
            i.type,
            i.summary,
            i.author,
            i.branch,
            i.state.status,
            [(e.rule, e.status) for e in history],
        )
        for i, history in memory.items()
    ]


def act_at_random(memory, data, count):
    snapshots = []
    for number in range(count):
        ids = [item.id for item, _ in memory.items() if item.type in TYPES]
        kind = data.draw(st.sampled_from(["note", "mark", "undo", "snapshot", "restore", "policy"]))
        chosen = data.draw(st.sampled_from(ids)) if ids else None
        if kind in ("mark", "undo") and chosen:
            status = data.draw(st.sampled_from(["done", "dismissed", "open"]))
            marked = memory.call("mem_item_update", ids=[chosen], status=status)
            if kind == "undo":
                memory.call("undo", act_id=marked["act_ids"][0])
        elif kind == "snapshot":
            snapshots.append(
                memory.call("mem_snapshot_create", project_key="shop", label="s")["id"]
            )
        elif kind == "restore" and snapshots:
            memory.call("mem_snapshot_restore", project_key="shop", snapshot_id=snapshots[0])
        elif kind == "policy" and chosen:
            rule = {"selector": {"ids": [chosen]}}
            memory.call(
                "mem_policy_add", project_key="shop", policy_kind="never_archive", rule=rule
            )
        else:
            memory.call(
                "mem_note_create",
                project_key="shop",
                text=f"Use plan {number}",
                type="decision",
                supersedes=chosen,
            )


@pytest.fixture(params=[False, True], ids=["whole reach", "short reach"])
def reach(request, monkeypatch):
    """Items must also leave the working set alike, which takes hundreds of turns otherwise."""
    if request.param:
        for module in (ledger, items):
            monkeypatch.setattr(module, "CLOSED_REACH", 2)
            monkeypatch.setattr(module, "NUMEROUS_REACH", 4)


@given(histories(), st.data())
def test_incremental_state_equals_a_rebuild(reach, history, data):
    with Memory.new() as memory:
        for each in data.draw(st.permutations(history)):
            if data.draw(st.booleans()):
                memory.ingest(
                    {**each, "assistant_message": "", "tool_events": each["tool_events"][:1]}
                )
            memory.ingest(each)
            if data.draw(st.integers(0, 5)) == 0:
                act_at_random(memory, data, 2)
        incremental = whole(memory)
        memory.call("rebuild")
        assert whole(memory) == incremental


@given(histories(), st.data())
def test_the_order_of_arrival_does_not_matter(history, data):
    with Memory.new() as in_order, Memory.new() as shuffled:
        in_order.ingest(*history)
        for each in data.draw(st.permutations(history)):
            shuffled.ingest(each)
        assert without_ids(shuffled) == without_ids(in_order)


@given(histories(), st.data())
def test_export_then_import_gives_equal_state(history, data):
    with Memory.new() as first, Memory.new() as second, Memory.new() as busy:
        first.ingest(*history)
        act_at_random(first, data, 6)
        exported = first.export(first.home / "export.jsonl")
        second.import_file(exported)
        assert whole(second) == whole(first)
        again = second.import_file(exported)
        assert (again["turns_added"], again["acts_added"], again["skipped"]) == (0, 0, 0)
        assert whole(second) == whole(first)

        # Where its ids are taken, it gets others.
        busy.ingest(*({**event(n, "", "█"), "project_key": "other"} for n in range(30)))
        busy.import_file(exported)
        assert without_ids(busy) == without_ids(first)


def recut(memory, monkeypatch, pieces):
    """Rebuild with an extractor that finds just these pieces of each reply."""

    def fold_turn(context):
        for piece in pieces:
            start = context.turn.reply.index(piece)
            span = context.span("agent", start, start + len(piece))
            context.ledger.add(
                "pending_item", piece, span, author="agent", basis="inferred", rule="new"
            )

    monkeypatch.setattr(fold, "fold_turn", fold_turn)
    memory.call("rebuild")
    return {item.summary: (item.id, item.state.status) for item, _ in memory.items()}


def test_an_explicit_act_survives_an_extractor_that_cuts_differently(monkeypatch):
    with Memory.new() as memory:
        memory.ingest(event(1, "", "Pending: paint the fence green\nThe gate squeaks."))
        (item_id,) = [item.id for item, _ in memory.items() if item.type == "pending_item"]
        memory.call("mem_item_update", ids=[item_id], status="dismissed")

        found = recut(memory, monkeypatch, ["paint the", "fence green", "The gate squeaks"])
        assert found["paint the"] == (item_id, "dismissed")
        assert found["fence green"][1] == "dismissed"
        assert found["The gate squeaks"][1] == "open"

        assert list(recut(memory, monkeypatch, []).values()) == [(item_id, "dismissed")]


RED = [{"type": "command", "command": "pytest", "exit_code": 1}]


@pytest.mark.parametrize("guessing", [hints, rules, wishes])
def test_a_hint_that_fails_hides_no_fact_and_is_reported(monkeypatch, guessing):
    monkeypatch.setattr(guessing, "track", lambda context: 1 / 0)
    with Memory.new() as memory:
        memory.ingest(event(1, "Fix it.", "Pending: paint the fence", tool_events=RED))
        verdict = memory.call("mem_completion_check", project_key="shop")
        assert verdict["reasons"] == ["pending_items_open", "verification_failed"]
        assert "could not read" in verdict["warnings"][0]


def test_facts_that_cannot_be_read_block_the_verdict(monkeypatch):
    monkeypatch.setattr(evidence, "track", lambda context: 1 / 0)
    with Memory.new() as memory:
        memory.ingest(event(1, "Fix it.", "Done.", tool_events=RED))
        [blocker] = memory.call("mem_completion_check", project_key="shop")["blockers"]
        assert "could not read the checks and edits" in blocker["summary"]
