"""What one machine forgets or rewinds leaves every machine, and the folder."""

import shutil

import pytest

from agent_mem_daemon import clock
from agent_mem_daemon.operations.call import Caller
from agent_mem_daemon.store.tables import erasures, projects, turns
from support.claude import Claude
from support.machines import sync
from support.project import AGENT

FORGETTING = {
    "turn": lambda m: m.call("mem_forget", ids=[m.turn_id("Pangolin")]),
    "session": lambda m: m.call("forget_history", project_key="shop", session="secret"),
    "project": lambda m: m.call("forget_history", project_key="shop"),
    "all projects": lambda m: m.call("forget_history", all_projects=True),
    "word": lambda m: m.call("forget_words", words=["pangolin"]),
    "before": lambda m: m.call("forget_history", project_key="shop", before="2999-01-01"),
}


def assert_gone(word, *everyone):
    for machine in everyone:
        assert word not in machine.stored_text()
    assert word not in everyone[0].folder_text()


@pytest.mark.parametrize("how", FORGETTING)
@pytest.mark.parametrize("who", [0, 1], ids=["at its source", "elsewhere"])
def test_it_leaves_both_machines_and_an_old_folder_brings_nothing_back(how, who, a, b, tmp_path):
    a.say("Plan the Pangolin purchase.", session_id="secret")
    a.say("Write a post.", project="blog")
    sync(a, b)
    old = shutil.copytree(a.files, tmp_path / "old")
    first, second = (a, b) if who == 0 else (b, a)
    FORGETTING[how](first)
    first.sync()
    assert_gone("Pangolin", first)  # Even while the other machine is off.
    shutil.copytree(old, a.files, dirs_exist_ok=True)
    sync(second, first)
    assert_gone("Pangolin", a, b)
    assert ("Write a post." in second.prompts()) == (how != "all projects")


def test_a_forgotten_note_or_item_takes_its_echoes_along(a, b):
    a.say("Go on.", "Pending: bribe the Pangolin board\nPending: oil the gate")
    a.note("The Quokka ledger is cooked")
    a.note("Remember to bribe the Pangolin board soon")
    sync(a, b)
    b.call("mem_forget", ids=[b.item("bribe the Pangolin board").id])
    b.call("mem_forget", ids=[b.item("The Quokka ledger is cooked").id])
    sync(b, a)
    assert_gone("Pangolin", a, b)
    assert_gone("Quokka", a, b)
    assert a.state() == b.state() and a.item("oil the gate")


def test_a_word_leaves_what_the_forgetting_machine_never_saw(a, b, time_of_day):
    b.say("Price the Pangolin deal.", "Pangolin costs ten.")
    b.note("Pangolin wants cash")
    time_of_day.offset = 100 * clock.DAY
    a.call("forget_words", words=["Pangolin"])
    a.sync()
    b.say("What was it?", "It was Pangolin.")
    b.sync()
    assert_gone("Pangolin", b)
    assert b.prompts() == ["Price the ████████ deal.", "What was it?"]


def test_a_word_that_is_typed_anew_is_kept_until_it_is_forgotten_again(a, b):
    a.call("forget_words", words=["Pangolin"])
    sync(a, b)
    b.say("Pangolin is public now.")
    sync(b, a)
    assert a.prompts() == b.prompts() == ["Pangolin is public now."]
    b.say("Pangolin is secret again.")
    a.call("forget_words", words=["Pangolin"])
    sync(a, b)
    assert_gone("Pangolin", a, b)


def test_forgetting_one_turn_leaves_an_earlier_one_with_the_same_words(a, b, newcomer):
    a.say("Please plan the Pangolin purchase.", "First.")
    a.say("Please plan the Pangolin purchase.", "Second.")
    sync(a, b)
    a.call("mem_forget", ids=[a.turns()[1].id])
    sync(a, b, a)
    for machine in (a, b, newcomer()):
        assert machine.prompts() == ["Please plan the Pangolin purchase."]


def test_an_agent_erases_no_echo_in_another_project_by_way_of_sync(a, b, user):
    shop = user.project("shop")
    a.say("Go on.", "Pending: rename the ledger table", project=shop)
    a.say("We should rename the ledger table", project="blog")
    sync(a, b)
    agent = Caller("agent", str(shop))
    a.memory.call_as(agent, "mem_forget", ids=[a.item("rename the ledger table").id])
    sync(a, b, a)
    assert a.prompts() == b.prompts() == ["Go on.", "We should rename the ledger table"]


def test_a_forgotten_turn_takes_the_notes_that_its_agent_wrote_since(a, b):
    a.say("Plan the purchase.", "")
    sync(a, b)
    a.memory.call_as(AGENT, "mem_note_create", project_key="shop", text="It is Pangolin")
    b.call("mem_forget", ids=[b.turn_id("purchase")])
    sync(a, b, a)
    assert_gone("Pangolin", a, b)


def test_a_forgotten_project_goes_with_its_name_and_what_was_never_sent(a, b):
    a.say("Add refunds.", project="pangolin")
    sync(a, b)
    b.say("Unsent work.", "Pending: more", project="pangolin")
    b.note("An unsent task", project="pangolin", type="pending_item")
    a.call("forget_history", project_key="pangolin")
    sync(a, b, a)
    assert a.state() == b.state() == []
    assert_gone("pangolin", a, b)
    b.say("A fresh start.", project="pangolin")
    sync(b, a)
    assert a.prompts() == ["A fresh start."]


def test_a_project_is_forgotten_where_its_machines_never_heard_of_each_other(a, b):
    a.say("Add refunds.")
    a.sync()
    a.call("forget_history", project_key="shop")
    a.sync()
    b.say("Before it was forgotten.", at=1_700_000_000_000)
    sync(b, a)
    assert a.prompts() == b.prompts() == []


def test_a_forgotten_project_takes_no_other_projects_event_of_the_same_ids(a, b, newcomer):
    for project in ("shop", "blog"):
        a.say(f"In {project}.", project=project, session_id="s", turn_id="1")
    sync(a, b)
    a.call("forget_history", project_key="shop")
    sync(a, b, a)
    assert a.prompts() == b.prompts() == newcomer().prompts() == ["In blog."]


def test_pruning_keeps_open_work_once_on_every_machine(a, b, newcomer):
    a.say("Plan the Pangolin purchase.", "Pending: oil the gate")
    a.note("mail the buyer", type="pending_item")
    sync(a, b)
    b.call("forget_history", project_key="shop", before="2999-01-01")
    sync(b, a, b)
    for machine in (a, b, newcomer()):
        work = machine.call("mem_open_work", project_key="shop")["pending_items"]
        assert sorted(item["summary"] for item in work) == ["mail the buyer", "oil the gate"]
    assert_gone("Pangolin", a, b)


def test_wiping_a_machine_before_it_joins_wipes_no_other(a, strangers):
    a.say("Add refunds.")
    a.sync()
    wiped = strangers[1]
    wiped.say("A trial.")
    wiped.call("forget_history", all_projects=True)
    wiped.join(a)
    a.sync()
    assert a.prompts() == ["Add refunds."]
    assert wiped.call("sync_status")["kept_out"] == 1


def test_a_cutoff_from_a_clock_that_is_ahead_takes_no_later_work(a, b, time_of_day):
    a.say("Add refunds.")
    sync(a, b)
    time_of_day.offset = 365 * clock.DAY
    a.call("forget_history", project_key="shop")
    a.sync()
    time_of_day.offset = 0
    b.sync()
    b.say("A fresh start.")
    sync(b, b)
    assert b.prompts() == ["A fresh start."]


def test_what_is_forgotten_while_sync_is_off_travels_on_joining_again(a, b):
    a.say("Plan the Pangolin purchase.")
    sync(a, b)
    b.call("sync_off")
    b.call("mem_forget", ids=[b.turn_id("Pangolin")])
    b.join(a)
    a.sync()
    assert_gone("Pangolin", a, b)


def test_a_rewind_travels_and_so_does_going_back_on_it(a, b, newcomer, user, tmp_path):
    a.configure(f'[capture.hosts]\nclaude-code = "{tmp_path / "claude"}"\n')
    claude = Claude(tmp_path / "claude", user.project("shop"))
    claude.turn("Add refunds.")
    fork = claude.last
    claude.turn("Plan the Pangolin purchase.")
    sync(a, b)
    assert len(b.turns()) == 2
    rewound, old = a.turns()[1], shutil.copytree(a.files, tmp_path / "old")
    claude.last = fork
    claude.turn("Fix the total.")
    a.sync()
    shutil.copytree(old, a.files, dirs_exist_ok=True)
    sync(b, a)
    assert b.prompts() == ["Add refunds.", "Fix the total."]
    assert_gone("Pangolin", a, b)

    def restore(store):
        erasures.restore(store, rewound.turn)
        turns.put(store, projects.by_id(store, rewound.project_id), rewound.turn, "transcript")

    a.memory.with_store(restore)
    sync(a, b)
    assert len(a.turns()) == len(b.turns()) == len(newcomer().turns()) == 3
