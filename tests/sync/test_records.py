"""Turns and acts arrive once, whole, and with their ids translated."""

import shutil

from agent_mem_daemon import clock
from agent_mem_daemon.sync import sending
from support.machines import machines, sync
from support.project import AGENT, ran


def rules(machine, project="shop"):
    return [item["summary"] for item in machine.call("list_rules", project_key=project)["items"]]


def test_a_mark_settles_the_same_item_where_ids_differ(a, b):
    b.say("Fill up the ids.", "Pending: one\nPending: two", project="blog")
    a.say("Add refunds.", "Pending: round the tax\nPending: mail the buyer")
    sync(a, b)
    assert a.item("round the tax").id != b.item("round the tax").id
    b.call("mem_item_update", ids=[b.item("round the tax").id], status="done")
    sync(b, a)
    assert a.item("round the tax").state.status == "done"
    assert a.item("mail the buyer").state.status == "open"


def test_a_mark_leaves_other_items_on_the_same_words_alone(a, b):
    words = "Don't touch the vendor folder."
    a.say(words)
    a.memory.call_as(AGENT, "mem_checkpoint", project_key="shop", rules=[words])
    a.call("mem_item_update", ids=[a.items()[-1].id], status="dismissed")
    assert [(item.type, item.state.status) for item in a.items() if item.type != "said"] == [
        ("quote", "open"),
        ("constraint", "dismissed"),
    ]
    sync(a, b)
    assert b.state() == a.state()


def test_an_act_that_arrives_before_its_turn_takes_effect_later(a, b, tmp_path):
    before = set(a.files.iterdir())
    a.say("Add refunds.", "Pending: round the tax")
    a.sync()
    [late] = set(a.files.iterdir()) - before
    a.call("mem_item_update", ids=[a.item("round the tax").id], status="done")
    a.sync()
    late.rename(tmp_path / "late")
    b.sync()
    (tmp_path / "late").rename(late)
    b.sync()
    assert b.item("round the tax").state.status == "done"


def test_a_mark_finds_its_words_in_a_turn_that_has_shifted(a, newcomer):
    event = a.say("Add refunds.", "Pending: round the tax")
    a.call("mem_item_update", ids=[a.item("round the tax").id], status="done")
    a.sync()
    a.memory.ingest({**event, "assistant_message": "Pending: mail them\nPending: round the tax"})
    a.sync()
    assert newcomer().item("round the tax").state.status == "done"


def test_undo_and_restore_travel(a, b):
    a.say("Add refunds.", "Pending: round the tax")
    a.call("mem_snapshot_create", project_key="shop", label="start")
    marked = a.call("mem_item_update", ids=[a.item("round the tax").id], status="dropped")
    a.note("mail the buyer", type="pending_item")
    sync(a, b)
    a.call("undo", act_id=marked["act_ids"][0])
    sync(a, b)
    assert b.item("round the tax").state.status == "open"
    [snapshot] = b.call("mem_snapshot_list", project_key="shop")["items"]
    assert b.call("mem_snapshot_restore", project_key="shop", snapshot_id=snapshot["id"])["exact"]
    sync(b, a)
    assert a.item("mail the buyer").state.status == "dropped"


def test_rules_lessons_policies_and_links_travel(a, b):
    a.say("why did you push? i only asked for a bump")
    lesson = {"type": "constraint", "text": "Push only when asked", "quote": "why did you push?"}
    a.memory.call_as(AGENT, "mem_note_create", project_key="shop", **lesson)
    a.call("note_everywhere", text="Use tabs")
    a.say("Rule: write in British English", project="style")
    a.call("mem_inheritance_add", project_key="shop", source_project_key="style", mode="rules_only")
    hidden = {"selector": {"ids": [a.note("mail the buyer", type="pending_item")]}}
    a.call("mem_policy_add", project_key="shop", policy_kind="exclude_from_pack", rule=hidden)
    b.say("Fill up the ids.", project="blog")
    sync(a, b)
    assert sorted(rules(b)) == ["Push only when asked", "Use tabs", "write in British English"]
    assert rules(b, "blog") == ["Use tabs"]
    assert "mail the buyer" not in b.call("mem_context_pack", project_key="shop")["text"]


def test_a_turn_that_grows_replaces_its_earlier_copy(a, b):
    event = a.say("Add refunds.", "")
    sync(a, b)
    a.memory.ingest({**event, "assistant_message": "Added.", "tool_events": [ran("ls")]})
    sync(a, b)
    assert [stored.turn.reply for stored in b.turns()] == ["Added."]
    assert a.folder_text().count("Add refunds.") == 1


def test_a_machine_does_not_send_back_or_touch_what_it_received(a, b):
    a.say("Add refunds.")
    a.note("Tax is rounded down")
    a.sync()
    files = {path: path.read_bytes() for path in a.files.iterdir()}
    assert b.sync() == {"sent": 0, "received": 2}
    assert (a.sync(), b.sync()) == ({"sent": 0, "received": 0},) * 2
    assert {path: path.read_bytes() for path in a.files.iterdir()} == files


def test_a_clock_that_is_ahead_reorders_no_mark_and_is_reported(a, b, time_of_day):
    time_of_day.offset = 3 * clock.DAY
    a.say("Add refunds.", "Pending: round the tax")
    a.sync()
    time_of_day.offset = 0
    b.sync()
    leads = [machine["clock_ahead_minutes"] for machine in b.call("sync_status")["machines"]]
    assert max(leads) > 2 * 24 * 60
    b.call("mem_item_update", ids=[b.item("round the tax").id], status="done")
    sync(b, a)
    assert a.item("round the tax").state.status == "done"


def test_a_cloned_home_is_another_machine(a, b):
    a.say("Add refunds.")
    a.sync()
    a.memory.restart()
    with machines(a.shared) as [clone]:
        shutil.copytree(a.memory.home, clone.memory.home, dirs_exist_ok=True)
        a.say("From the original.")
        clone.say("From the clone.")
        sync(a, clone, a, b)
        assert a.prompts() == b.prompts() == clone.prompts()
        assert [bool(stored.turn.elsewhere) for stored in a.turns()] == [False, False, True]


def test_an_older_database_catches_up_also_with_its_own_work(a, b, tmp_path):
    a.say("Plan the Pangolin purchase.")
    a.sync()
    a.memory.restart()
    database = a.memory.home / "memory.db"
    shutil.copy(database, tmp_path / "backup")
    a.call("mem_forget", ids=[a.turn_id("Pangolin")])
    a.say("Add refunds.")
    sync(a, b)
    a.memory.restart()
    shutil.copy(tmp_path / "backup", database)
    sync(a, b)
    assert a.prompts() == b.prompts() == ["Add refunds."]
    assert not a.turns()[0].turn.elsewhere
    assert "Pangolin" not in a.stored_text() + a.folder_text()


def test_a_lost_database_is_filled_from_the_folder(a):
    a.say("Add refunds.", "Pending: round the tax")
    a.call("mem_item_update", ids=[a.item("round the tax").id], status="done")
    a.sync()
    before = a.state()
    a.memory.restart()
    (a.memory.home / "memory.db").unlink()
    a.sync()
    assert a.state() == before


def test_joining_again_sends_only_what_is_new(a, b):
    a.say("Add refunds.")
    b.say("Fix the total.")
    sync(a, b, a)
    b.call("sync_off")
    b.say("While it was off.")
    b.call("sync_join", folder=str(b.shared), key=a.key)
    assert b.sync() == {"sent": 1, "received": 0}


def test_many_small_files_are_merged(a, b, newcomer, monkeypatch):
    monkeypatch.setattr(sending, "FULL_BYTES", 8000)
    most = 0
    for number in range(60):
        a.say(f"Request {number}.")
        a.sync()
        most = max(most, len(list(a.files.iterdir())))
        if number % 25 == 0:
            b.sync()
    full = len(a.folder_text()) // (sending.FULL_BYTES // 2)
    assert most <= sending.MOST_SMALL + full + 2
    b.sync()
    assert len(b.turns()) == len(newcomer().turns()) == 60


def test_the_files_of_machines_that_are_gone_are_merged_too(a, newcomer, time_of_day, monkeypatch):
    monkeypatch.setattr(sending, "MOST_SMALL", 4)
    for number in range(3):
        with machines(a.shared) as [container]:
            container.say(f"Request {number}.")
            container.join(a)
    a.sync()
    assert len(list(a.files.iterdir())) == 4
    time_of_day.offset = 40 * clock.DAY
    a.sync()
    assert len(list(a.files.iterdir())) == 1
    a.sync()
    assert len(a.call("sync_status")["machines"]) == 1
    assert len(newcomer().turns()) == 3


def test_a_policy_that_names_another_projects_item_leaves_it_there(a):
    a.say("Write a post.", "Pending: add a feed", project="blog")
    a.say("Add refunds.")
    rule = {"selector": {"ids": [a.item("add a feed").id]}}
    a.call("mem_policy_add", project_key="shop", policy_kind="never_archive", rule=rule)
    assert a.call("mem_open_work", project_key="blog")["pending_items"]
