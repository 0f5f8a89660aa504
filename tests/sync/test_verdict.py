"""What a pack and the verdict make of work on another machine."""

import time

import pytest

from agent_mem_daemon.operations.call import Caller
from agent_mem_daemon.store.tables import acts
from support.machines import sync
from support.project import edited, ran

PASS, FAIL = ran("pytest", "3 passed in 0.1s"), ran("pytest", "1 failed in 0.1s", 1)


class Desk:
    """A machine with its clone of the repository."""

    def __init__(self, machine, folder, user):
        self.machine, self.folder, self._user = machine, folder, user
        self.sync = machine.sync

    def git(self, *argv):
        return self._user.git(self.folder, *argv)

    def write(self, text, name="cart.py"):
        time.sleep(0.01)
        (self.folder / name).write_text(text)
        time.sleep(0.01)

    def commit(self):
        self.git("add", ".")
        self.git("commit", "-qm", "Change the cart")

    def work(self, *events, reply="Done."):
        self.machine.say("Fix the cart.", reply, *events, project=self.folder)

    def call(self, method, **arguments):
        return self.machine.memory.call_as(Caller("user", str(self.folder)), method, **arguments)

    def reasons(self):
        return self.call("mem_completion_check")["reasons"]

    def pack(self):
        return self.call("mem_context_pack")["text"]


@pytest.fixture
def desks(a, b, user):
    here = Desk(a, user.project("shop"), user)
    here.write("total = 0\n")
    here.commit()
    user.git(user.home, "clone", "-q", here.folder, "store")
    return here, Desk(b, user.home / "store", user)


def test_a_pass_counts_only_once_its_commit_is_here(desks):
    here, there = desks
    here.write("total = 1\n")
    here.work(edited("cart.py"), PASS)
    sync(here, there)
    assert (here.reasons(), there.reasons()) == ([], ["unverified_changes"])
    assert "on another machine" in there.pack() and "another machine" not in here.pack()
    assert "uncommitted edits to 1 file are not here" in there.pack()
    assert "Passing" not in there.pack()

    here.commit()
    sync(here, there)
    assert there.reasons() == ["unverified_changes"]
    assert f"commit {here.git('rev-parse', 'HEAD')[:7]} on main is not here" in there.pack()

    there.git("pull", "-q")
    here.work(PASS)
    sync(here, there)
    assert there.reasons() == []
    assert "Its commit is here" in there.pack() and "Passing: `pytest`" in there.pack()

    there.write("total = 2\n")
    assert there.reasons() == ["unverified_changes"]
    there.commit()
    assert there.reasons() == ["unverified_changes"]
    there.work(PASS)
    assert there.reasons() == []


@pytest.mark.parametrize("undo", ["commit more", "stash"])
def test_a_pass_does_not_count_for_code_that_changed_after_it(undo, desks):
    here, there = desks
    here.write("fix = 1\n", "fix.py")
    here.work(edited("fix.py"), PASS)
    if undo == "stash":
        here.git("stash", "-qu")
    else:
        here.write("total = 1\n")
        here.commit()
    there.git("pull", "-q")
    sync(here, there)
    assert there.reasons() == ["unverified_changes"]


def test_a_pass_on_other_code_ends_no_failure_even_at_the_same_path(desks, b, user):
    here, _ = desks
    same_path = Desk(b, here.folder, user)
    same_path.work(FAIL)
    here.write("total = 1\n")
    here.work(PASS)
    here.sync()
    here.git("checkout", "-q", ".")
    same_path.sync()
    assert "verification_failed" in same_path.reasons()


def test_a_pass_at_the_same_clean_commit_ends_a_failure(desks):
    here, there = desks
    there.work(FAIL)
    here.write("total = 1\n")
    here.commit()
    here.work(PASS)
    sync(here, there)
    assert "verification_failed" in there.reasons()
    there.git("pull", "-q")
    assert there.reasons() == []


def test_another_machines_failure_and_edits_stand_until_a_pass_here(desks):
    here, there = desks
    here.write("total = 1\n")
    here.work(FAIL, edited("cart.py"))
    sync(here, there)
    assert there.reasons() == ["verification_failed", "unverified_changes"]
    there.work(PASS)
    sync(there, here)
    assert there.reasons() == [] and "verification_failed" in here.reasons()


def test_a_turn_in_progress_elsewhere_is_not_the_callers_own(desks):
    here, there = desks
    here.work(reply="")
    sync(here, there)
    agent = Caller("agent", str(there.folder), host="codex")
    there.machine.memory.call_as(agent, "mem_note_create", text="Tax is rounded down")
    [note] = there.machine.memory.with_store(lambda store: acts.select(store, "1"))
    assert note.turn_key is None


def test_without_git_no_pass_from_elsewhere_counts(a, b):
    a.say("Fix the cart.", "Done.", edited("cart.py"), PASS)
    sync(a, b)
    assert not b.call("mem_completion_check", project_key="shop")["done"]
    assert "may not be here" in b.call("mem_context_pack", project_key="shop")["text"]


def test_the_board_names_the_machine_and_continue_offers_no_folder_there(desks):
    here, there = desks
    here.git("checkout", "-qb", "refunds")
    here.work(reply="Shall I round the tax?")
    there.work()
    sync(here, there)
    waiting, own = there.call("board")["items"]
    assert (waiting["branch"], waiting["folder"], "machine" in waiting) == ("refunds", None, True)
    assert "machine" not in own and there.call("unfinished_elsewhere")["items"] == []
