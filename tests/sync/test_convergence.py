"""Three machines work, mark and forget, while a careless tool carries files between them."""

import os
import random
import shutil
from contextlib import suppress
from difflib import unified_diff

import pytest

from agent_mem_daemon import clock
from agent_mem_daemon.model.items import TYPES
from agent_mem_daemon.sync import sending
from agent_mem_protocol.errors import Refusal
from support.machines import machines, sync
from support.project import edited, ran

SEEDS = range(int(os.environ.get("AGENT_MEM_TEST_EXAMPLES", 6)))
STEPS = 70


class Courier:
    """Each machine has its own copy of the folder. Changes reach the others in any order."""

    def __init__(self, folders, chance):
        self.folders, self.chance = folders, chance
        self.seen = {folder: {} for folder in folders}
        self.on_the_way, self.backups = [], []

    def collect(self):
        for folder in self.folders:
            now, before = self._content(folder), self.seen[folder]
            changes = [(name, None) for name in before.keys() - now.keys()]
            changes += [(name, now[name]) for name in now.keys() - before.keys()]
            for name, data in sorted(changes):
                self.on_the_way += [(to, name, data) for to in self.folders if to != folder]
            self.seen[folder] = now

    def _content(self, folder):
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    def _put(self, folder, name, data):
        if data is None:
            (folder / name).unlink(missing_ok=True)
            self.seen[folder].pop(name, None)
        else:
            (folder / name).write_bytes(data)
            self.seen[folder][name] = data

    def deliver(self, share):
        self.collect()
        self.chance.shuffle(self.on_the_way)
        count = round(len(self.on_the_way) * share)
        for change in self.on_the_way[:count]:
            self._put(*change)
        del self.on_the_way[:count]

    def _some_file(self):
        self.collect()
        files = [change for change in self.on_the_way if change[2]]
        return self.chance.sample(files, min(2, len(files)))

    def halve(self):
        for folder, name, data in self._some_file():
            self._put(folder, name, data[: len(data) // 2])

    def double(self):
        for folder, name, data in self._some_file():
            self._put(folder, name.replace(".seg", " (conflicted copy).seg"), data)

    def back_up(self):
        self.collect()
        self.backups.append(dict(self.seen[self.chance.choice(self.folders)]))

    def restore(self):
        """Over what is there, or in its place. Either then spreads like any change."""
        self.deliver(1)
        folder = self.chance.choice(self.folders)
        if self.backups and self.chance.random() < 0.5:
            shutil.rmtree(folder)
            folder.mkdir()
        for name, data in self.chance.choice(self.backups or [{}]).items():
            (folder / name).write_bytes(data)


class Run:
    """Each turn and note has a word of its own, by which it is known to be kept or gone."""

    def __init__(self, everyone, chance):
        self.everyone, self.chance = everyone, chance
        self.words, self.forgotten, self.growing = [], set(), []
        self.in_blog = set()

    def _word(self):
        self.words.append(f"zq{len(self.words):03}word")
        return self.words[-1]

    def _some(self, machine, *types):
        found = [item for item in machine.items() if item.type in types]
        return self.chance.sample(found, min(1, len(found)))

    def say(self, machine):
        word, chance = self._word(), self.chance
        prompt = chance.choice(["Add {}.", "Rule: never log {}", "Always keep {} short. Fix it."])
        reply = chance.choice(["Done.", "Pending: paint {}", "Decision: use {}", "Blocker: no {}"])
        events = chance.choice(
            [[], [edited("a.py"), ran("pytest")], [ran("pytest", "1 failed", 1)]]
        )
        project = chance.choice(["shop", "shop", "blog"])
        self.in_blog |= {word} if project == "blog" else set()
        machine.say(prompt.format(word), reply.format(word), *events, project=project)

    def begin(self, machine):
        self.growing.append((machine, machine.say(f"Build {self._word()}.", "")))

    def finish(self, _):
        for machine, event in self.growing[:1]:
            machine.memory.ingest({**event, "assistant_message": "Pending: polish it"})
        del self.growing[:1]

    def note(self, machine):
        kind = self.chance.choice(["note", "constraint", "pending_item"])
        old = [item.id for item in self._some(machine, kind)] if self.chance.random() < 0.4 else []
        asked = {"text": f"About {self._word()}", "type": kind, "supersedes": next(iter(old), None)}
        try:
            machine.call("mem_note_create", project_key="shop", **asked)
        except Refusal:
            self.words.pop()

    def mark(self, machine):
        for item in self._some(machine, *TYPES):
            status = self.chance.choice(["done", "dropped", "dismissed", "open"])
            machine.call("mem_item_update", ids=[item.id], status=status)
            mark_id = machine.memory.with_store(lambda s: s.value("SELECT max(id) FROM acts"))
            if self.chance.random() < 0.3:
                machine.sync()
                machine.call("undo", act_id=mark_id)

    def govern(self, machine):
        for item in self._some(machine, "pending_item"):
            rule = {"selector": {"ids": [item.id]}}
            machine.call(
                "mem_policy_add", project_key="shop", policy_kind="never_archive", rule=rule
            )

    def snapshot(self, machine):
        taken = machine.call("mem_snapshot_list", project_key="shop")["items"]
        if taken:
            machine.call("mem_snapshot_restore", project_key="shop", snapshot_id=taken[0]["id"])
        else:
            machine.call("mem_snapshot_create", project_key="shop", label="start")

    def forget_turn(self, machine):
        for stored in self.chance.sample(held := machine.turns(), min(1, len(held))):
            machine.call("mem_forget", ids=[stored.id])
            self.forgotten |= {word for word in self.words if word in stored.turn.user}

    def forget_note(self, machine):
        for item in self._some(machine, "note"):
            machine.call("mem_forget", ids=[item.id])
            self.forgotten |= {word for word in self.words if word in item.summary}

    def forget_word(self, machine):
        """Perhaps one that this machine has not heard of."""
        for word in self.chance.sample(self.words, min(1, len(self.words))):
            machine.call("forget_words", words=[word])
            self.forgotten.add(word)

    def forget_blog(self, machine):
        """Also what this machine has not heard of."""
        machine.sync()
        machine.call("forget_history", project_key="blog")
        self.forgotten |= self.in_blog

    def step(self, courier):
        machine = self.chance.choice(self.everyone)
        work = [self.say] * 5 + [self.mark] * 4 + [self.note] * 3 + [self.begin, self.finish]
        work += [self.govern, self.snapshot, self.forget_turn, self.forget_note, self.forget_word]
        work += [self.forget_blog] * (self.chance.random() < 0.4)
        with suppress(Refusal):  # Such as a mark that does not apply.
            self.chance.choice(work)(machine)
        if self.chance.random() < 0.7:
            self.chance.choice(self.everyone).sync()
        faults = [courier.halve, courier.double, courier.back_up]
        self.chance.choice([*faults * 2, courier.restore, *[lambda: courier.deliver(0.5)] * 9])()


def differences(one, other):
    return "\n".join(unified_diff(one, other, n=0))


@pytest.mark.parametrize("seed", SEEDS)
def test_all_end_with_the_same_items_and_none_with_forgotten_text(
    seed, tmp_path, monkeypatch, time_of_day
):
    chance = random.Random(seed)
    monkeypatch.setattr(os, "urandom", random.Random(seed).randbytes)  # For the files' names.
    monkeypatch.setattr(sending, "FULL_BYTES", chance.choice([1500, 8000]))
    with machines(*(tmp_path / name for name in "abcd")) as (*everyone, newcomer):
        everyone[0].set_up()
        for machine in everyone[1:]:
            shutil.copytree(everyone[0].files, machine.files)
            machine.join(everyone[0])
        courier, run = (
            Courier([machine.files for machine in everyone], chance),
            Run(everyone, chance),
        )
        for _ in range(STEPS):
            run.step(courier)

        def settle():
            for _ in range(12):
                courier.deliver(1)
                sync(*everyone)
                courier.collect()
                if not courier.on_the_way:
                    return
            pytest.fail("the machines keep rewriting files")

        settle()
        first = everyone[0].state()
        for machine in everyone:
            assert not (found := differences(machine.state(), first)), found
            text = machine.stored_text()
            assert {word for word in run.words if word not in text} == run.forgotten

        # After a day, each machine also clears away what the others left lying.
        time_of_day.offset += 2 * clock.DAY
        settle()
        for machine in everyone:
            assert [word for word in run.forgotten if word in machine.folder_text()] == []
        shutil.copytree(everyone[1].files, newcomer.files)
        newcomer.join(everyone[0])
        assert not (found := differences(newcomer.state(), first)), found
