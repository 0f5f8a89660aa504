"""Editing policies and links, repairing a part, and undoing a restore."""

import pytest

from agent_mem_daemon.operations.call import PERSON
from agent_mem_daemon.views.text_forms import text_form
from support.in_process import Memory
from support.project import Project


@pytest.fixture
def shop():
    with Memory.new() as memory:
        yield Project(memory)


def state(project, text, kind="note"):
    return project.call("mem_note_create", text=text, type=kind)["id"]


def proposed(project):
    return [
        i
        for repair in project.call("mem_repair_propose")["items"]
        for i in repair["observation_ids"]
    ]


def test_an_edited_policy_keeps_its_place_and_one_undo_takes_the_edit_back(shop):
    state(shop, "The scratch folder is safe to delete")

    def tag(selector, name, **more):
        rule = {"selector": selector, "tags": [name], "note": more.pop("note", "")}
        return shop.call("mem_policy_add", policy_kind="tag_as", rule=rule, **more)["id"]

    def ids():
        return [policy["id"] for policy in shop.call("mem_policy_list")["items"]]

    first, second = tag({"text_contains": "scratch"}, "a"), tag({"tags": "a"}, "b")
    rule = {"selector": {"tags": "b"}}
    third = shop.call("mem_policy_add", policy_kind="exclude_from_pack", rule=rule)["id"]
    before = shop.pack()
    edited = tag({"text_contains": "scratch"}, "a", note="It is noise", replaces=first)
    assert "scratch" not in before and (shop.pack(), ids()) == (before, [edited, second, third])
    shop.call("undo", act_id=edited)
    assert (shop.pack(), ids()) == (before, [first, second, third])


def test_a_link_is_added_once_and_an_edit_keeps_the_order_of_inherited_rules(shop):
    state(shop, "Prices are in cents")
    for key in ("platform", "design"):
        state(Project(shop.memory, key), f"Follow the {key} guide", "constraint")

    def link(source, **more):
        arguments = {"source_project_key": source, "mode": "rules_only", **more}
        return shop.call("mem_inheritance_add", **arguments)["id"]

    first, _ = link("platform"), link("design")
    before = shop.pack()
    assert link("platform") == first
    link("platform", selector={"limit": 50}, replaces=first)
    assert shop.pack() == before
    link("design", enabled=False)
    links = shop.call("mem_inheritance_list")["items"]
    assert [(each["source_project_key"], each["enabled"]) for each in links] == [
        ("platform", True),
        ("design", False),
    ]


def test_a_policy_counts_the_inherited_rules_that_it_matches(shop):
    state(shop, "Prices are in cents")
    state(Project(shop.memory, "platform"), "Pin every dependency", "constraint")
    shop.call("mem_inheritance_add", source_project_key="platform", mode="rules_only")
    rule = {"selector": {"text_contains": "dependency"}}
    shop.call("mem_policy_add", policy_kind="exclude_from_pack", rule=rule)
    assert [policy["match_count"] for policy in shop.call("explain_policies")["items"]] == [1]


LONG = "Validate every incoming payload field against the shared schema on the {} before saving"


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        ("constraint", "server", "client"),
        ("pending_item", "reader", "writer"),
        ("constraint", "server", "staging server"),
    ],
)
def test_statements_that_differ_in_a_word_are_no_duplicates(shop, kind, one, other):
    for word in (one, other):
        state(shop, LONG.format(word), kind)
    assert proposed(shop) == []


def test_a_repair_takes_only_the_items_that_it_is_given(shop):
    for text in ("Oil the gate", "oil the gate!", "Paint the fence", "paint the fence!"):
        state(shop, text, "pending_item")
    chosen, left = proposed(shop)
    unrelated = state(shop, "Sweep the yard", "pending_item")
    kind = "archive_duplicate_observations"
    repair = shop.call("mem_repair_apply", repair_kind=kind, observation_ids=[chosen, unrelated])
    assert repair["before_ref"]["observation_ids"] == [chosen] and proposed(shop) == [left]


def test_undoing_a_restore_keeps_what_was_done_after_it(shop):
    old = state(shop, "Oil the gate", "pending_item")
    snapshot = shop.call("mem_snapshot_create", label="start")["id"]
    state(shop, "Paint the fence", "pending_item")
    undo = shop.call("mem_snapshot_restore", snapshot_id=snapshot)["undo_snapshot_id"]
    state(shop, "Sweep the yard", "pending_item")
    shop.call("mem_item_update", ids=[old], status="done")
    preview = shop.call("snapshot_diff", snapshot_id=undo)["items"]
    assert [item["summary"] for item in preview] == ["Paint the fence"]
    shop.call("mem_snapshot_restore", snapshot_id=undo)
    left = {item["summary"] for item in shop.call("mem_open_work")["pending_items"]}
    assert left == {"Paint the fence", "Sweep the yard"}


def test_a_restores_preview_says_which_policy_and_link_would_go(shop):
    state(Project(shop.memory, "platform"), "Pin every dependency", "constraint")
    state(shop, "Prices are in cents")
    snapshot = shop.call("mem_snapshot_create", label="start")["id"]
    rule = {"selector": {"text_contains": "scratch"}, "note": "Noise"}
    shop.call("mem_policy_add", policy_kind="exclude_from_pack", rule=rule)
    shop.call("mem_inheritance_add", source_project_key="platform", mode="rules_only")
    assert [i["summary"] for i in shop.call("snapshot_diff", snapshot_id=snapshot)["items"]] == [
        'exclude_from_pack (text_contains: scratch) "Noise"',
        "rules_only from platform",
    ]


@pytest.mark.parametrize(
    ("method", "arguments"),
    [("mem_checkpoint", {"open": ["Oil the gate"]}), ("mem_note_create", {"text": "In cents"})],
)
def test_a_write_sent_again_after_a_forget_is_answered_and_not_applied_twice(
    shop, method, arguments
):
    def send():
        return shop.memory.call_as(PERSON, method, "request-1", project_key="shop", **arguments)

    send()
    shop.call("mem_forget", ids=[state(shop, "The launch is called Falcon")])
    assert text_form(method, send()) == "already_applied: yes"
    assert shop.call("mem_recent")["count"] == 1


@pytest.mark.parametrize("kind", ["constraint", "pending_item"])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Keep retries > 5", "Keep retries < 5"),
        ("Write the parser in C++", "Write the parser in C#"),
        ("Run the linter before the tests", "Run the linter after the tests"),
        ("Turn caching on in staging", "Turn caching off in staging"),
        ("Copy the dump to staging", "Copy the dump from staging"),
        ("Scale the workers up at night", "Scale the workers down at night"),
        ("Deploy plan A", "Deploy plan B"),
    ],
)
def test_statements_that_differ_in_a_sign_or_a_small_word_are_no_duplicates(shop, kind, one, other):
    for text in (one, other):
        state(shop, text, kind)
    assert proposed(shop) == []


@pytest.mark.parametrize("names", [["Valkey"], ["Valkey", "KeyDB"]])
def test_undoing_a_restore_adds_no_second_version_of_what_was_reworded_since(shop, names):
    def reword(name):
        shop.call("mem_note_create", text=f"Try {name}", type="pending_item", supersedes=first)

    first = state(shop, "Try Redis", "pending_item")
    snapshot = shop.call("mem_snapshot_create", label="start")["id"]
    for name in names:
        reword(name)
    undo = shop.call("mem_snapshot_restore", snapshot_id=snapshot)["undo_snapshot_id"]
    reword("Postgres")
    shop.call("mem_snapshot_restore", snapshot_id=undo)
    assert [i["summary"] for i in shop.call("mem_open_work")["pending_items"]] == ["Try Postgres"]
