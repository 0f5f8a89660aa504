"""Policies, inheritance, health, repairs and snapshots."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from agent_mem_daemon.model.policies import validate

FENCE = {"text_contains": ["FENCE"]}


def pack(agent, **arguments):
    return agent.call("mem_context_pack", **arguments)["text"]


def is_found(agent, query):
    return bool(agent.call("mem_search", query=query)["items"])


def add_policy(agent, kind, selector=FENCE, **rule):
    return agent.call("mem_policy_add", policy_kind=kind, rule={"selector": selector, **rule})["id"]


@pytest.mark.parametrize(
    ("kind", "rule", "named"),
    [
        ("hide", {}, "policy_kind"),
        ("never_archive", {}, "rule.selector"),
        ("never_archive", {"selector": {"typs": []}}, "typs"),
        ("never_archive", {"selector": {"types": ["task"]}}, "types"),
        ("never_archive", {"selector": {"ids": ["x"]}}, "rule.selector.ids"),
        ("never_archive", {"selector": FENCE, "apply_to": ["all"]}, "rule.apply_to"),
        ("auto_archive_after", {"selector": FENCE}, "rule.days"),
        ("auto_archive_after", {"selector": FENCE, "days": 0}, "rule.days"),
        ("tag_as", {}, "rule.tags"),
    ],
)
def test_validation_names_the_bad_field(kind, rule, named):
    assert named in validate(kind, rule).errors[0]


def test_exclusion_follows_apply_to(user, shop, agent):
    user.say(shop, reply="Pending: paint the fence")
    policy = add_policy(agent, "exclude_from_pack")
    assert "fence" not in pack(agent) and "1 by policy" in pack(agent)
    assert is_found(agent, "fence") and not agent.call("mem_completion_check")["done"]
    agent.call("mem_policy_remove", policy_id=policy)
    add_policy(agent, "exclude_from_pack", apply_to="retrieval")
    assert "fence" in pack(agent) and not is_found(agent, "fence")
    assert agent.call("mem_recent")["items"] == []


def test_a_disabled_policy_has_no_effect(user, shop, agent):
    user.say(shop, reply="Pending: paint the fence")
    agent.call(
        "mem_policy_add", policy_kind="exclude_from_pack", rule={"selector": FENCE}, enabled=False
    )
    assert "fence" in pack(agent) and agent.call("mem_policy_list")["count"] == 1


def test_archiving_and_protection(user, shop, agent):
    user.say(shop, reply="Pending: paint the fence", ago=timedelta(days=5))
    user.say(shop, reply="Pending: oil the gate")
    add_policy(agent, "auto_archive_after", {"types": ["pending_item"]}, days=3)
    assert agent.open_summaries() == ["oil the gate"] and not is_found(agent, "fence")
    add_policy(agent, "never_archive")
    assert len(agent.open_summaries()) == 2 and is_found(agent, "fence")


def test_never_archive_wakes_dormant_work_and_keeps_it_awake(user, shop, agent):
    user.say(shop, reply="Pending: paint the fence", ago=timedelta(days=50))
    user.ingest(*(user.event(shop, "Time?", ago=timedelta(days=day)) for day in range(1, 9)))
    assert agent.open_summaries() == []
    add_policy(agent, "never_archive")
    user.ingest(*(user.event(shop, "Time?", ago=timedelta(days=-day)) for day in range(1, 9)))
    assert agent.open_summaries() == ["paint the fence"]


def test_a_tag_can_give_priority(user, shop, agent):
    user.say(shop, reply="Pending: paint the fence")
    user.say(shop, reply="\n".join(f"Pending: paint wall number {n}" for n in range(60)))
    assert "fence" not in pack(agent, budget="micro")
    add_policy(agent, "tag_as", tag="Urgent")
    add_policy(agent, "always_keep_priority", {"tags": ["urgent"]})
    assert "fence" in pack(agent, budget="micro") and agent.open_summaries()[0] == "paint the fence"
    first = agent.call("mem_search", query="paint")["items"][0]
    assert agent.call("mem_get", observation_id=first["id"])["tags"] == ["urgent"]


@pytest.fixture
def personal(user):
    def note(*argv):
        return user.json("note", "--project", "personal", *argv)["id"]

    ids = {
        "tabs": note("--type", "constraint", "Indent with tabs"),
        "Postgres": note("--type", "decision", "Prefer Postgres"),
        "staging": note("--tag", "inheritable", "The staging box is slow"),
        "diary": note("My diary is in the drawer"),
    }
    user.json(
        "policy",
        "add",
        "exclude_from_pack",
        '{"selector": {"text_contains": "fence"}}',
        "--project",
        "personal",
    )
    return ids


@pytest.mark.parametrize(
    ("mode", "taken"),
    [
        ("rules_only", {"tabs"}),
        ("stable_decisions", {"Postgres"}),
        ("marked_inheritable", {"staging"}),
        ("combined", {"tabs", "Postgres", "staging"}),
    ],
)
def test_inheritance_modes(user, shop, agent, personal, mode, taken):
    user.say(shop, reply="Pending: paint the fence")
    link = user.json("inherit", "add", "personal", "--mode", mode, cwd=shop)["id"]
    user.json("inherit", "add", "shop", "--mode", "combined", "--project", "personal")  # A cycle.
    text = pack(agent)
    assert {word for word in personal if word in text} == taken
    assert text.count("from personal") == len(taken)
    assert ("fence" in text) == ("tabs" not in taken)  # Policies come with the rules.
    for word, item_id in personal.items():
        assert agent.result("mem_get", observation_id=item_id)["isError"] == (word not in taken)
        agent.refusal("mem_item_update", ids=[item_id], status="dropped")
    agent.call("mem_inheritance_remove", inheritance_id=link)
    assert "personal" not in pack(agent)


def test_personal_rules_reach_every_project_and_are_never_stale(user, agent, personal):
    user.configure('[memory]\ninherit_everywhere = ["personal"]\n')
    (rule,) = agent.call("mem_open_work")["constraints"]
    assert rule["inherited_from_project_key"] == "personal" and "tabs" in pack(agent)
    user.json("mark", "dropped", str(personal["tabs"]))
    assert "tabs" not in pack(agent)


def test_health_finds_each_kind_of_trouble_and_a_repair_can_be_undone(user, shop, agent):
    user.say(
        shop, "DoD: the changelog is updated", "Pending: mend the roof", ago=timedelta(days=40)
    )
    for kind, text in (
        ("decision", "Store prices as integer cents"),
        ("decision", "store prices as integer cents!"),
        ("constraint", "Always squash commits before merging feature branches"),
        ("constraint", "Never squash commits before merging feature branches"),
        ("pending_item", "migrate the orders table on shard 3"),
        ("pending_item", "migrate the orders table on shard 4"),
    ):
        agent.call("mem_note_create", type=kind, text=text)
    health = agent.call("mem_health")
    counts = [
        health[f"{name}_count"]
        for name in ("duplicate", "contradiction", "stale_item", "dod_missing")
    ]
    assert (counts, health["score"]) == ([1, 1, 2, 1], 100 - 4 - 15 - 6 - 8)
    assert [p["supported_apply"] for p in agent.call("mem_repair_propose")["items"]] == [
        True,
        True,
        False,
        False,
    ]

    add_policy(agent, "never_archive", {"types": ["session_dod"]}, apply_to=["repair"])
    repair = agent.call("mem_repair_apply", repair_kind="archive_stale_open_items")
    agent.call("mem_repair_apply", repair_kind="archive_duplicate_observations")
    health = agent.call("mem_health")
    assert (health["stale_item_count"], health["duplicate_count"]) == (1, 0)
    assert "nothing to do" in agent.refusal(
        "mem_repair_apply", repair_kind="archive_stale_open_items"
    )
    user.json("repair", "undo", str(repair["id"]))
    assert "mend the roof" in agent.open_summaries()
    assert [r["undone"] for r in user.json("repair", "list", cwd=shop)["items"]] == [False, True]


def test_restoring_returns_the_state_and_deletes_no_turn(user, shop, agent):
    user.say(shop, "Rule: never log cards", "Pending: paint the fence")
    snapshot = agent.call("mem_snapshot_create", label="start")["id"]
    user.say(shop, reply="Done: paint the fence\nBlocker: no ladder\nDecision: hire a painter")
    add_policy(agent, "exclude_from_pack")
    changes = user.json("snapshot", "diff", str(snapshot), cwd=shop)["items"]
    assert sorted(item["restored_status"] for item in changes) == ["dropped"] * 3 + ["open"]

    restored = agent.call("mem_snapshot_restore", snapshot_id=snapshot)
    user.json("rebuild")
    assert restored["exact"] and agent.open_summaries() == ["paint the fence"]
    assert "painter" not in pack(agent) and agent.call("mem_policy_list")["items"] == []
    assert is_found(agent, "ladder")

    assert agent.call("mem_snapshot_restore", snapshot_id=restored["undo_snapshot_id"])["exact"]
    assert agent.open_summaries() == ["no ladder"] and agent.call("mem_policy_list")["count"] == 1


@pytest.mark.parametrize(
    ("field", "value", "message"), [("state_hash", "0", "hash"), ("version", 2, "newer")]
)
def test_a_changed_snapshot_is_refused(user, agent, field, value, message):
    snapshot = agent.call("mem_snapshot_create", label="start")["id"]
    with closing(sqlite3.connect(user.data / "memory.db")) as database, database:
        database.execute("UPDATE acts SET body = json_set(body, ?, ?)", (f"$.{field}", value))
    assert message in agent.refusal("mem_snapshot_restore", snapshot_id=snapshot)


def test_word_order_tells_opposites_from_duplicates_and_the_newer_is_kept(user, shop, agent):
    rules = [
        "Always use tabs instead of spaces",
        "Always use spaces instead of tabs",
        "Always run the linter before each commit to main",
        "Always run the linter before each commit to main please",
    ]
    ids = [agent.call("mem_note_create", text=rule, type="constraint")["id"] for rule in rules]
    agent.call("mem_repair_apply", repair_kind="archive_duplicate_observations")
    statuses = [agent.call("mem_get", id=each)["status"] for each in ids]
    assert statuses == ["open", "open", "superseded", "open"]

    user.json("mark", "open", str(ids[2]))
    assert [r["undone"] for r in user.json("repair", "list", cwd=shop)["items"]] == [True]


def test_the_preview_names_finished_items_that_a_restore_drops(user, shop, agent):
    user.say(shop, reply="Pending: oil the gate")
    snapshot = agent.call("mem_snapshot_create", label="start")["id"]
    user.say(shop, reply="Pending: paint the fence")
    user.say(shop, reply="Done: paint the fence")
    preview = user.json("snapshot", "diff", str(snapshot), cwd=shop)["items"]
    assert "paint the fence" in [item["summary"] for item in preview]
    agent.call("mem_snapshot_restore", snapshot_id=snapshot)
    for item in preview:
        assert agent.call("mem_get", id=item["id"])["status"] == item["restored_status"]
    assert user.json("snapshot", "diff", str(snapshot), cwd=shop)["items"] == []
