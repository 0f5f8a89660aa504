"""A turn that seemed rewound comes back with what its agent recorded."""

import pytest

from agent_mem_daemon.operations.call import Caller
from agent_mem_daemon.store.tables import acts
from support.claude import Claude
from support.machines import machines, sync

NOTE, STEP = "We buy from Pangolin", "Call the Quokka depot"


class Terminals:
    """The first has taken a turn with notes. The second then goes on from before that turn."""

    def __init__(self, machine, shop, root):
        self.machine, self.shop, self.claude = machine, shop, Claude(root, shop)
        machine.configure(f"[capture.hosts]\nclaude-code = '{root}'\n")
        self.claude.turn("Add refunds.")
        self.shared = self.claude.last
        self.claude.prompt("Choose a supplier.")
        self.note = self.agent("mem_note_create", text=NOTE, type="decision")["id"]
        self.agent("mem_checkpoint", summary="Chosen.", open=[STEP])
        self.claude.reply("Chosen.")
        self.first = self.claude.last

    def agent(self, method, **arguments):
        caller = Caller("agent", str(self.shop), host="claude-code")
        return self.machine.memory.call_as(caller, method, **arguments)

    def go_on(self, parent, prompt):
        self.claude.last = parent
        self.claude.turn(prompt)
        self.agent("log")

    def second_goes_on(self):
        self.go_on(self.shared, "What colour is the footer?")

    def first_goes_on(self):
        self.go_on(self.first, "Order a sample.")


def recorded(machine):
    return {i.summary: i.state.status for i in machine.items() if i.summary in (NOTE, STEP)}


@pytest.fixture
def pair(tmp_path):
    with machines(*[tmp_path / "folder"] * 2) as both:
        yield both


@pytest.fixture
def terminals(pair, shop, tmp_path):
    return Terminals(pair[0], shop, tmp_path / "claude")


@pytest.mark.parametrize("restarts", [False, True])
def test_its_notes_are_unreadable_meanwhile_and_then_return(terminals, restarts):
    machine = terminals.machine
    terminals.second_goes_on()
    assert recorded(machine) == {}
    machine.memory.scrub()
    assert "Pangolin" not in machine.stored_text() and terminals.first not in machine.stored_text()
    if restarts:
        machine.memory.restart()
    terminals.first_goes_on()
    assert recorded(machine) == {NOTE: "open", STEP: "open"}
    assert machine.item(NOTE).id == terminals.note


def test_reading_the_transcript_again_keeps_each_note_once(terminals):
    terminals.claude.turn("Say more.", "Much more. " * 4000)
    terminals.first = terminals.claude.last
    terminals.second_goes_on()
    terminals.claude.turn("Say more again.", "Much more. " * 4000)
    terminals.first_goes_on()
    count = terminals.machine.memory.with_store(lambda store: len(acts.select(store, "1")))
    terminals.machine.memory.restart()
    terminals.go_on(terminals.claude.last, "Thanks.")
    assert recorded(terminals.machine) == {NOTE: "open", STEP: "open"}
    assert terminals.machine.memory.with_store(lambda store: len(acts.select(store, "1"))) == count


def test_a_word_forgotten_meanwhile_does_not_return(terminals):
    terminals.second_goes_on()
    terminals.machine.call("forget_words", words=["pangolin"])
    terminals.first_goes_on()
    assert recorded(terminals.machine) == {STEP: "open"}
    assert "Pangolin" not in terminals.machine.stored_text()


@pytest.mark.parametrize("what", ["session", "project"])
def test_history_that_was_forgotten_meanwhile_does_not_return(terminals, what):
    terminals.second_goes_on()
    scope = {"session": terminals.claude.session} if what == "session" else {}
    terminals.machine.call("forget_history", project_key="shop", **scope)
    terminals.first_goes_on()
    assert recorded(terminals.machine) == {}
    assert terminals.machine.prompts() == ["Order a sample."]


def test_they_return_on_another_machine_too(terminals, pair):
    here, there = pair
    here.set_up()
    there.join(here)
    assert recorded(there)
    terminals.second_goes_on()
    sync(here, there)
    assert recorded(there) == {}
    terminals.first_goes_on()
    sync(here, there, here)
    assert recorded(here) == recorded(there) == {NOTE: "open", STEP: "open"}
