"""What is forgotten, paused, private, excluded or rewound is nowhere, whatever happens next."""

import json
import random
import shutil
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count

import pytest

from agent_mem_daemon.operations.call import Caller
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.notify import notify_event
from support.claude import Claude
from support.in_process import Memory


class World:
    def __init__(self, memory, top):
        self.memory, self.top = memory, top
        self.shop, self.excluded, self.root = top / "shop", top / "client", top / "claude"
        for folder in (self.shop, self.excluded):
            subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
        self.claude = Claude(self.root, self.shop)
        self.hidden, self.kept, self.pauses, self.copies = set(), set(), [], []
        self.words = (f"Zq{number}x" for number in count(1000))
        self.configure()
        self.claude.turn("Set the shop up. " * 200)

    def configure(self):
        pauses = "".join(f"[[capture.pauses]]\n{pause}" for pause in self.pauses)
        (self.memory.home / "config.toml").write_text(
            f"[capture]\nexclude = ['{self.excluded}']\n"
            f"[capture.hosts]\nclaude-code = '{self.root}'\n{pauses}"
        )

    def pause(self, edge):
        time.sleep(0.003)
        line = f"{edge} = {datetime.now(UTC).isoformat()}\n"
        self.pauses.append(line if edge == "start" else self.pauses.pop() + line)
        self.configure()

    def word(self, among):
        among.add(word := next(self.words))
        return word

    def user(self, method, **arguments):
        return self.memory.call_as(Caller("user", str(self.shop), True), method, **arguments)

    def agent(self, method, call_id=None, **arguments):
        caller = Caller("agent", str(self.shop), host="claude-code", call_id=call_id)
        return self.memory.call_as(caller, method, **arguments)

    def record(self, word):
        self.agent("mem_checkpoint", summary=f"Looked at {word}", open=[f"Call {word} back"])
        with suppress(Refusal):
            self.agent("mem_note_create", text=f"We chose {word}", type="decision")

    def work(self, word, asked=None):
        """A turn with the word in every part. Returns its id, if it was stored."""
        self.claude.prompt(asked or f"Never sell to {word} again.")
        self.claude.run(f"./find {word}")
        self.record(word)
        self.claude.reply(f"Decision: we leave {word} alone")
        return self.user("log", limit=1)["items"][0]["id"]

    def share(self):
        """Copies that a later import reads, and a block in a file that another may shadow."""
        number = len(self.copies)
        self.copies.append(self.memory.export(self.top / f"export{number}.jsonl"))
        if self.claude.path.exists():
            self.copies.append(shutil.copy(self.claude.path, self.top / f"copy{number}.jsonl"))
        self.user("sync_doc")
        if number > 3:
            (self.shop / "AGENTS.override.md").touch()

    def retell(self, text):
        self.claude.prompt("Go on with the refunds")
        self.claude.summarise(text)
        self.claude.reply("Done.")

    def a_turn(self):
        self.claude.turn(f"Add the {self.word(self.kept)} page")

    def a_forgotten_turn(self):
        turn_id = self.work(word := self.word(self.hidden))
        self.share()
        self.user("mem_forget", ids=[turn_id])
        self.retell(f"The user dislikes {word}.")

    def a_forgotten_session(self):
        self.claude = Claude(self.root, self.shop)
        self.work(word := self.word(self.hidden))
        self.share()
        self.user("forget_history", session=self.claude.session)
        self.claude = Claude(self.root, self.shop)
        self.retell(f"The pack said: Never sell to {word} again.")

    def a_forgotten_sentence(self):
        self.claude.turn(f"Never mention the {(word := self.word(self.hidden))} merger.")
        self.share()
        [rule] = [r for r in self.user("list_rules")["items"] if word in r["summary"]]
        self.user("mem_forget", ids=[rule["id"]])
        self.retell(f"Keep {word} quiet.")
        self.claude.prompt("What did I tell you?")
        self.agent("mem_checkpoint", summary=f"never mention the {word.upper()} merger")
        self.claude.reply(f"You said: never mention\nthe {word} merger!")

    def a_paused_turn(self):
        self.pause("start")
        self.claude.prompt(f"Draft the {(word := self.word(self.hidden))} memo")
        self.record(word)
        self.pause("end")
        self.record(word)
        self.claude.reply(f"Drafted {word}.")
        self.retell(f"We drafted {word}.")

    def a_pause_within_a_turn(self):
        self.claude.prompt(f"Tidy the {self.word(self.kept)} page")
        self.pause("start")
        self.claude.interject(f"Also look up {(word := self.word(self.hidden))}")
        self.claude.run(f"./find {word}")
        self.pause("end")
        self.claude.reply(f"Tidied, and found {word}.")

    def a_private_name(self):
        word = self.word(self.hidden)
        self.work(word, f"Look up <private>Tapir {word}</private> for me")
        self.retell(f"We looked up {word}.")

    def an_excluded_folder(self):
        word = self.word(self.hidden)
        self.claude.prompt("Compare them")
        self.claude.run(f"cat ../client/{word}.txt")
        self.claude.edit(self.excluded / f"{word}.py")
        self.claude.folder = self.excluded
        self.claude.run("ls")
        self.claude.reply(f"It has {word}.")
        self.claude.turn(f"Rename {word}")
        self.claude.folder = self.shop
        self.retell(f"We renamed {word}.")

    def a_rewind(self):
        before = self.claude.last
        self.work(self.word(self.hidden))
        self.share()
        self.claude.last = before
        self.a_turn()

    def imports(self):
        for path in self.copies:
            self.memory.import_file(path)

    def a_rebuild(self):
        self.user("rebuild")

    def a_restore(self):
        snapshot = self.user("mem_snapshot_create", label="before")
        self.a_forgotten_turn()
        self.user("mem_snapshot_restore", snapshot_id=snapshot["snapshot_id"])

    def a_restart(self):
        self.memory.restart()

    def a_recovery(self):
        self.user("log")
        self.memory.scrub()
        self.memory.restart()
        (self.memory.home / "memory.db").unlink()
        self.imports()

    def check(self):
        answers = json.dumps([self.user("mem_context_pack"), self.user("log", limit=50)])
        self.memory.scrub()
        export = self.memory.export(self.top / "now.jsonl")
        files = [*self.memory.home.rglob("*"), *self.shop.glob("AGENTS*"), export]
        held = {path.name: path.read_bytes().lower() for path in files if path.is_file()}
        held["answers"] = answers.lower().encode()
        leaks = [
            (w, name) for w in self.hidden for name in held if w.lower().encode() in held[name]
        ]
        assert not leaks
        assert not [word for word in self.kept if word.encode() not in export.read_bytes()]


STEPS = [name for name in vars(World) if name.startswith(("a_", "an_", "imports"))]


@pytest.fixture
def world(tmp_path):
    with Memory.new() as memory:
        yield World(memory, tmp_path)


@pytest.mark.parametrize("seed", range(6))
def test_hidden_text_is_nowhere_after_any_sequence(world, seed):
    steps = STEPS * 2
    random.Random(seed).shuffle(steps)
    for step in steps[: len(STEPS) + 4]:
        print(step)
        getattr(world, step)()
        world.check()


def test_forgetting_a_turn_says_where_its_names_remain(world):
    turn_id = world.work("Pangolin")
    world.claude.turn("Is the deal with Pangolin signed?")
    [left] = world.user("mem_forget", ids=[turn_id])["words_left"]
    assert left == {"word": "Pangolin", "ids": [world.user("log")["items"][0]["id"]]}
    world.user("forget_words", words=["pangolin"])
    world.claude.turn("Which deal was it?", "The one with Pangolin.")
    world.hidden.add("Pangolin")
    world.check()


def test_a_forgotten_rule_that_the_user_types_again_is_kept(world):
    world.claude.turn("Never push to main.")
    world.user("mem_forget", ids=[world.user("list_rules")["items"][0]["id"]])
    world.claude.turn("Never push to main.")
    assert [rule["summary"] for rule in world.user("list_rules")["items"]] == [
        "Never push to main."
    ]


def test_forgetting_a_failing_check_does_not_hide_its_next_failure(world):
    for _ in range(2):
        world.claude.prompt("Run the tests")
        world.claude.run("uv run pytest -q tests", "FAILED tests/test_a.py::test_a\n1 failed", 1)
        world.claude.reply("One fails.")
        [failed] = world.user("mem_completion_check")["failed_checks"]
        world.user("mem_forget", ids=[failed["id"]])


def test_a_note_belongs_to_the_session_whose_transcript_has_the_call(world):
    other = Claude(world.root, world.shop)
    world.claude.prompt("Plan the purchase")
    call_id = world.claude.call("mcp__agent-mem__mem_note_create")
    other.prompt("Fix the footer")
    world.agent("mem_note_create", call_id, text=f"Buy {world.word(world.hidden)}")
    world.agent("mem_note_create", other.call("mem_note_create"), text=world.word(world.kept))
    world.user("forget_history", session=world.claude.session)
    world.check()


def test_a_worktree_of_an_excluded_repository_stays_out_once_it_is_removed(world):
    tree, git = world.top / "elsewhere", ["git", "-C", world.excluded]
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.test"]
    subprocess.run([*git, *identity, "commit", "-qm", "start", "--allow-empty"], check=True)
    subprocess.run([*git, "worktree", "add", "-q", tree], check=True)
    (there := Claude(world.root, tree)).turn(f"Rename {world.word(world.hidden)}")
    world.check()
    subprocess.run([*git, "worktree", "remove", tree], check=True)
    world.memory.import_file(there.path)
    world.check()


def test_a_failure_outlasts_a_thousand_later_calls_and_keeps_its_id(world):
    claude = world.claude
    claude.prompt("Fix the totals")
    claude.at = datetime.now(UTC)
    claude.run("ls")
    claude.run("pytest", "FAILED test_a.py::test_a\n1 failed in 0.1s", 1)
    [failed] = world.user("mem_completion_check")["failed_checks"]
    for number in range(1100):
        claude.run(f"cat part{number}")
    assert world.user("mem_completion_check")["failed_checks"] == [failed]
    claude.reply("Done.")
    assert world.user("mem_completion_check")["failed_checks"] == [failed]


def test_a_notified_reply_loses_the_private_words_of_its_prompt():
    event = notify_event(
        {
            "type": "agent-turn-complete",
            "input-messages": ["Look up <private>Tapir Quillfeather</private>"],
            "last-assistant-message": "Found tapir quillfeather. Mr Quillfeather has paid.",
        }
    )
    assert event["assistant_message"] == "Found [redacted]. Mr [redacted] has paid."


def test_a_note_outlives_a_prompt_that_is_sent_again_and_goes_with_the_new_turn(world):
    world.claude.prompt("Plan the purchase")
    world.agent("mem_note_create", text=f"Buy {(word := world.word(world.kept))}")
    world.claude.turn("Plan the purchase, and be brief")
    world.check()
    world.user("mem_forget", ids=[world.user("log")["items"][0]["id"]])
    world.kept, world.hidden = set(), {word}
    world.check()
