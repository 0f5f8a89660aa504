"""What holds for any mix of the things that can be done to a store."""

import json
import random
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from agent_mem_daemon.operations.call import Caller
from agent_mem_daemon.store.tables import turns
from support.in_process import Memory
from support.waiting import wait_for

START = datetime.now(UTC) - timedelta(hours=5)


def event(number, reply, at=START, **fields):
    return {
        "runtime": "codex",
        "session_id": f"s{number % 3}",
        "turn_id": str(number),
        "timestamp": at.isoformat(),
        "input_messages": ["go on"],
        "assistant_message": reply,
        **fields,
    }


def files_of(memory):
    return b"\0".join(path.read_bytes() for path in memory.home.rglob("*") if path.is_file())


class Story:
    """Each capture and checkpoint holds a word of its own, by which it is followed."""

    def __init__(self, memory, folder, seed):
        self.memory, self.folder, self.random = memory, folder, random.Random(seed)
        self.kept = {"shop": set(), "blog": set()}
        self.forgotten, self.events, self.exports, self.snapshots = set(), [], [], []
        for key in self.kept:
            (folder / key).mkdir()
            self.capture(key)
            self.snapshot(key)

    def new_word(self, key):
        word = "".join(self.random.choices("bcdfghjklmnpqrtvwxz", k=12))
        self.kept[key].add(word)
        return word

    def as_agent(self, key, method, **arguments):
        caller = Caller("agent", str(self.folder / key))
        return self.memory.call_as(caller, method, **arguments)

    def capture(self, key):
        at = START + timedelta(minutes=self.random.randrange(3))
        reply = f"Pending: {self.new_word(key)}"
        self.events.append(event(len(self.events), reply, at, cwd=str(self.folder / key)))
        self.memory.ingest(self.events[-1])

    def capture_again(self, _):
        self.memory.ingest(*self.events)

    def checkpoint(self, key):
        self.as_agent(key, "mem_checkpoint", decisions=[self.new_word(key)])

    def forget(self, key):
        if self.kept[key]:
            word = self.random.choice(sorted(self.kept[key]))
            hit = self.random.choice(self.as_agent(key, "mem_search", query=word)["items"])
            self.memory.call("mem_forget", ids=[hit["id"]])
            self.kept[key].remove(word)
            self.forgotten.add(word)

    def snapshot(self, key):
        self.snapshots.append((key, self.as_agent(key, "mem_snapshot_create", label="x")["id"]))

    def restore(self, _):
        key, snapshot_id = self.random.choice(self.snapshots)
        self.as_agent(key, "mem_snapshot_restore", snapshot_id=snapshot_id)

    def rebuild(self, _):
        self.memory.call("rebuild")

    def export(self, _):
        self.exports.append(self.memory.export(self.folder / f"{len(self.exports)}.jsonl"))
        assert not any(word in self.exports[-1].read_text() for word in self.forgotten)

    def import_(self, _):
        if self.exports:
            self.memory.import_file(self.random.choice(self.exports))

    def check(self):
        stored = files_of(self.memory)
        assert not [word for word in self.forgotten if word.encode() in stored]
        for key, other in (("shop", "blog"), ("blog", "shop")):
            pack = json.dumps(self.as_agent(key, "mem_context_pack"))
            for word in self.kept[other]:
                assert word not in pack
                assert not self.as_agent(key, "mem_search", query=word)["items"]
                assert self.as_agent(other, "mem_search", query=word)["items"]


@pytest.mark.parametrize("seed", range(6))
def test_forgotten_text_is_in_no_file_projects_stay_apart_and_nothing_else_is_lost(tmp_path, seed):
    steps = "capture capture_again checkpoint forget snapshot restore rebuild export import_"
    with Memory.new() as memory:
        story = Story(memory, tmp_path, seed)
        for step in story.random.sample(steps.split() * 3, 27):
            getattr(story, step)(story.random.choice(list(story.kept)))
            story.check()
        assert story.forgotten


@pytest.mark.parametrize("seed", range(12))
def test_two_machines_agree_after_an_exchange_even_when_times_tie(tmp_path, seed):
    pick = random.Random(seed).choice
    replies = ["Pending: oil the gate", "Done: oil the gate", "Blocker: no ladder", "Noted."]
    with Memory.new() as one, Memory.new() as other:
        one.ingest(event(0, "Noted.", project_key="shop"))
        other.import_file(one.export(tmp_path / "start.jsonl"))
        for number in range(1, 9):
            run = {"type": "command", "command": "pytest", "exit_code": pick([0, 1])}
            fields = {"project_key": "shop", "tool_events": pick([[], [run]])}
            pick([one, other]).ingest(event(number, pick(replies), **fields))
        there, back = one.export(tmp_path / "there.jsonl"), other.export(tmp_path / "back.jsonl")
        other.import_file(there)
        one.import_file(back)
        states = [
            (
                each.call("mem_completion_check", project_key="shop")["done"],
                [(item.summary, item.state.status) for item, _ in each.items()],
            )
            for each in (one, other)
        ]
        assert states[0] == states[1] and states[0][1]


def test_an_improved_redactor_cleans_what_is_stored(user):
    def store_as_an_older_redactor_did(store):
        [stored] = turns.select(store, "1")
        leaky = replace(stored.turn, reply="Pending: rotate STRIPE_KEY=q8zr4vn2xk7wm3pd9hb6")
        turns.rewrite(store, stored, stored._replace(turn=leaky))
        store.put_setting("redacted_by", 0)

    with Memory.new() as memory:
        memory.ingest(event(0, "Noted.", project_key="shop"))
        memory.with_store(store_as_an_older_redactor_did)
        assert "q8zr" in json.dumps(memory.call("mem_open_work", project_key="shop"))
        shutil.copytree(memory.home, user.data)
    user.json("projects")
    wait_for(lambda: b"q8zr4vn2xk7wm3pd9hb6" not in user.stored_bytes())
    assert user.json("search", "rotate", "--project", "shop")["count"]
