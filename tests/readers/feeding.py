"""Feeding a reader, the way capture does."""

import json
from pathlib import Path
from typing import NamedTuple

import msgspec

from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.model.turns import Command, Edit, Turn

SAMPLES = Path(__file__).parents[1] / "data" / "samples"
TRANSCRIPTS = sorted([*SAMPLES.glob("*/transcript*"), *SAMPLES.glob("*/rollout*")])
CWD = "/home/dev/shop"


class Read(NamedTuple):
    turns: list[Turn]
    retracted: list[str]
    skipped: int

    @property
    def talk(self):
        return [(turn.user, turn.reply) for turn in self.turns]


def read(host, lines, path=Path("session.jsonl")):
    """Reads the lines at once, and checks that following them live ends the same way."""
    whole, live = HOSTS[host].reader(path), HOSTS[host].reader(path)
    stored, skipped = {}, 0
    for line in lines:
        whole.feed(line)
        live.feed(line)
        batch = live.take(at_end=True)
        skipped += batch.skipped
        for turn in batch.retracted:
            stored.pop(turn.turn, None)
        for turn in batch.turns:
            before = stored.get(turn.turn)
            if before and before.started_at == turn.started_at:
                assert turn.text("activity").startswith(before.text("activity"))
            stored[turn.turn] = turn
    batch = whole.take(at_end=True)
    assert {turn.turn: turn for turn in batch.turns} == stored
    assert batch.skipped == skipped
    assert msgspec.json.decode(msgspec.json.encode(batch.turns), type=list[Turn]) == batch.turns
    return Read(batch.turns, [turn.turn for turn in batch.retracted], skipped)


def read_sample(name):
    path = SAMPLES / name
    return read(path.parent.name, path.read_bytes().splitlines(), path)


def timed(records):
    """Each record as a line, one second after the last."""
    return [
        json.dumps({"timestamp": f"2026-03-01T09:{n // 60:02}:{n % 60:02}Z", **record}).encode()
        for n, record in enumerate(records)
    ]


def chained(records, **common):
    """Each record as the child of the one before, unless it names its parent."""
    linked, parent = [], None
    for number, record in enumerate(records):
        linked.append({"uuid": f"r{number}", "parentUuid": parent, **common, **record})
        parent = linked[-1]["uuid"]
    return timed(linked)


def activity(turn):
    """Commands as (text, exit code), edits as paths, and plans as {step: status}."""
    return [
        (event.command, event.exit_code)
        if isinstance(event, Command)
        else event.path
        if isinstance(event, Edit)
        else {step.step: step.status for step in event.steps}
        for event in turn.events
    ]
