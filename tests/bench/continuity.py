"""Score the extractor on labelled conversations, in process and without a database.

Usage: python tests/bench/continuity.py [-v] FILE.jsonl...    (-v lists every miss)

A fact is a list of word groups. A text states it if it holds a word from every group.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import msgspec
from agent_mem_daemon.extraction.tracker import track

from agent_mem_daemon.model.items import DOD, PENDING, WORK, Item
from agent_mem_daemon.model.ledger import Event, Ledger
from agent_mem_daemon.model.turns import ToolEvent, Turn

Json = dict[str, Any]

MINUTE_MS = 60_000


class Mark(NamedTuple):
    metric: str
    right: bool
    about: str


def replay(turns: list[Json]) -> Ledger:
    """The ledger after these turns, taken a minute apart."""
    ids = count(len(turns) + 1)
    ledger = Ledger(lambda _span, _kind: next(ids), dormant_days=7)
    sessions: dict[str, int] = {}
    for seq, told in enumerate(turns, 1):
        session, at = told.get("session", "s1"), seq * MINUTE_MS
        ledger.begin(Event(seq, seq, 1, at, sessions.setdefault(session, len(sessions) + 1)))
        turn = Turn(
            runtime=told.get("host", "codex"),
            session=session,
            turn=str(seq),
            started_at=at,
            active_at=at,
            user=told["user"],
            reply=told["assistant"],
            events=msgspec.convert(told.get("tool_events", []), list[ToolEvent]),
            ended=True,
        )
        track(ledger, turn)
    return ledger


def states(fact: Json, text: str) -> bool:
    return all(any(word in text.lower() for word in group) for group in fact["keys"])


def judge(scenario: Json) -> Iterator[Mark]:
    ledger, expected = replay(scenario["turns"]), scenario["expect"]
    work = ledger.open(*PENDING, "blocker", *DOD)
    facts = expected["open"] + expected["blockers"]
    yield from _recall("open_recall", facts, work)
    yield from _precision(facts, work)
    done = not ledger.open(*WORK)
    verdict = "finished_accepted" if expected["done"] else "unfinished_refused"
    yield Mark(verdict, done == expected["done"], f"done={done}")
    shown = ledger.open("objective", "constraint", "decision", *WORK)
    yield from _recall("objective_recall", expected["objective"], shown)
    yield from _recall("rule_recall", expected["constraints"], shown)
    yield from _recall("decision_recall", expected["decisions"], shown)
    for mark in _recall("superseded_gone", expected["superseded"], shown):
        yield mark._replace(right=not mark.right)


def _recall(metric: str, facts: list[Json], items: list[Item]) -> Iterator[Mark]:
    for fact in facts:
        yield Mark(metric, any(states(fact, item.summary) for item in items), fact["say"])


def _precision(facts: list[Json], items: list[Item]) -> Iterator[Mark]:
    """A fact vouches for one item only, so a duplicate counts as wrong."""
    spare = list(facts)
    for item in items:
        fact = next((fact for fact in spare if states(fact, item.summary)), None)
        if fact is not None:
            spare.remove(fact)
        yield Mark("open_precision", fact is not None, f"[{item.rule}] {item.summary}")


def score(scenarios: Iterable[Json], verbose: bool = False) -> dict[str, float]:
    """Each metric is averaged within a conversation, then across conversations."""
    means: dict[str, list[float]] = defaultdict(list)
    for scenario in scenarios:
        marks: dict[str, list[bool]] = defaultdict(list)
        for mark in judge(scenario):
            marks[mark.metric].append(mark.right)
            if verbose and not mark.right:
                print(f"{scenario['id']} {mark.metric}: {mark.about}")
        for metric, rights in marks.items():
            means[metric].append(fmean(rights))
    return {metric: round(fmean(values), 2) for metric, values in sorted(means.items())}


def load(path: Path) -> list[Json]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the extractor on labelled conversations.")
    parser.add_argument("-v", "--verbose", action="store_true", help="list every miss")
    parser.add_argument("files", nargs="+", type=Path)
    arguments = parser.parse_args()
    for path in arguments.files:
        print(path.name, json.dumps(score(load(path), arguments.verbose)))


if __name__ == "__main__":
    main()
