"""What may leave a machine, and what may enter one."""

import os
from datetime import UTC, datetime

import pytest

from agent_mem_protocol.errors import Refusal
from support.machines import sync
from support.project import AGENT, edited


@pytest.fixture
def clones(user):
    """One repository under two names."""
    here = user.project("shop")
    user.git(here, "commit", "-q", "--allow-empty", "-m", "start")
    user.git(user.home, "clone", "-q", here, "store")
    return here, user.home / "store"


def test_only_the_chosen_projects_leave_any_machine(strangers):
    a, b, _ = strangers
    a.say("Add refunds.")
    a.say("Plan the Pangolin purchase.", project="secret")
    a.call("note_everywhere", text="Use Pangolin tabs")
    a.note("Forgotten", project="secret")
    a.set_up("shop")
    b.say("Fix the total.")
    b.say("The Pangolin diary.", project="diary")
    b.join(a)
    a.call("mem_forget", ids=[a.turn_id("Pangolin")])
    a.say("A later Pangolin.", project="later")
    sync(a, b)
    assert "Fix the total." in a.prompts() and "Add refunds." in b.prompts()
    lines = a.folder_records()
    assert {line["key"] for line in lines if line["type"] == "project"} == {"shop"}
    assert [line for line in lines if line["type"] == "erasure"] == []
    assert "Pangolin" not in a.folder_text()


def test_an_unknown_project_starts_no_sync(strangers):
    with pytest.raises(Refusal, match="no project 'shpo'"):
        strangers[0].set_up("shpo")
    assert strangers[0].call("sync_status")["state"] == "off"


def test_a_project_that_is_excluded_by_now_stays_here(strangers, clones):
    a = strangers[0]
    a.say("Add refunds.", project=clones[0])
    a.configure(f'[capture]\nexclude = ["{clones[0]}"]\n')
    a.set_up()
    assert "refunds" not in a.folder_text()


def test_one_repository_is_one_project_under_two_paths_and_keys(a, b, clones):
    a.say("Add refunds.", project=clones[0])
    b.say("Fix the total.", project=clones[1])
    sync(a, b, a)
    for machine, key in ((a, "shop"), (b, "store")):
        [project] = machine.call("list_projects")["items"]
        assert (project["project_key"], project["turn_count"]) == (key, 2)


def test_another_repository_at_the_same_path_is_another_project(a, b, clones, user):
    here = clones[0]
    a.say("Add refunds.", project=here)
    a.sync()
    here.rename(user.home / "away")
    user.git(user.project("shop"), "commit", "-q", "--allow-empty", "-m", "something else")
    b.sync()
    b.say("Write a post.", project=here)
    assert [p["turn_count"] for p in b.call("list_projects")["items"]] == [1, 1]


def test_a_repository_that_the_receiver_excludes_stays_out_until_that_ends(a, b, clones):
    b.configure(f'[capture]\nexclude = ["{clones[1]}"]\n')
    a.say("Plan the Pangolin purchase.", project=clones[0])
    a.note("Pangolin wants cash")
    a.say("Write a post.", project="blog")
    sync(a, b)
    assert b.prompts() == ["Write a post."] and b.call("sync_status")["kept_out"] == 2
    assert "Pangolin" not in b.stored_text() and "shop" not in b.stored_text()

    # It cannot rewrite a segment without losing what it kept out.
    b.call("mem_forget", ids=[b.turn_id("post")])
    sync(b, a)
    assert "Pangolin" in a.folder_text() and "Write a post" not in a.folder_text()
    b.configure("")
    b.sync()
    assert b.prompts() == ["Plan the Pangolin purchase."] and b.item("Pangolin wants cash")


def test_an_excluded_part_of_a_repository_stays_out(a, b, clones):
    b.configure(f'[capture]\nexclude = ["{clones[1] / "vault"}"]\n')
    (clones[0] / "vault").mkdir()
    a.say("Plan the Pangolin purchase.", project=clones[0] / "vault")
    a.say("Tidy up.", "Done.", edited("vault/pangolin.py"), edited("a.py"), project=clones[0])
    sync(a, b, a)
    assert [[edit.path for edit in stored.turn.events] for stored in b.turns()] == [["a.py"]]
    assert [len(stored.turn.events) for stored in a.turns()] == [0, 2]


def test_the_receivers_pause_keeps_out_that_time_there_only(a, b):
    a.say("Before the pause.", at=1_700_000_000_000)
    start = datetime.fromtimestamp(1_700_000_100, UTC).isoformat()
    b.configure(f"[capture]\npauses = [{{start = {start}}}]\n")
    a.say("Plan the Pangolin purchase.")
    a.memory.call_as(AGENT, "mem_note_create", project_key="shop", text="Pangolin wants cash")
    sync(a, b, a)
    assert b.prompts() == ["Before the pause."] and "Pangolin" not in b.stored_text()
    assert len(a.turns()) == 2
    assert [line for line in a.folder_records() if line["type"] == "erasure"] == []


def test_what_a_receiver_kept_out_is_not_lost_when_it_sends_the_turn_on(a, b, newcomer, clones):
    b.configure(f'[capture]\nexclude = ["{clones[1] / "vault"}"]\n')
    a.say("Tidy Pangolin up.", "Done.", edited("vault/x.py"), edited("a.py"), project=clones[0])
    sync(a, b)
    b.call("forget_words", words=["Pangolin"])
    sync(b, a, b, a)
    assert [len(machine.turns()[0].turn.events) for machine in (a, b, newcomer())] == [2, 1, 2]
    files = set(a.files.iterdir())
    sync(a, b)
    assert set(a.files.iterdir()) == files and "Pangolin" not in a.folder_text()


def test_a_later_exclusion_takes_nothing_that_is_stored(a, b, clones):
    a.say("Tidy up.", "Done.", edited("vault/x.py"), edited("a.py"), project=clones[0])
    sync(a, b)
    for machine in (a, b):
        machine.configure(f'[capture]\nexclude = ["{clones[1] / "vault"}"]\n')
    for path in a.files.iterdir():
        os.utime(path, (0, 0))
    sync(a, b)
    assert [len(machine.turns()[0].turn.events) for machine in (a, b)] == [2, 2]
