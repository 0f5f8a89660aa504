"""Anchors tie an item's id to a span of a turn, so that the id outlives any one derivation."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import NamedTuple

from agent_mem_daemon.model.items import Span
from agent_mem_daemon.model.turns import Part, Turn, activity_lines
from agent_mem_daemon.store.connection import Store


class Anchor(NamedTuple):
    id: int
    span: Span
    type: str
    pinned: bool  # An explicit act names it.


def select(store: Store, condition: str, *values: object) -> list[Anchor]:
    rows = store.rows(f"SELECT * FROM anchors WHERE {condition}", *values)
    return [Anchor(row[0], Span(*row[1:5]), row[5], bool(row[6])) for row in rows]


def get(store: Store, item_id: int) -> Anchor | None:
    return next(iter(select(store, "id = ?", item_id)), None)


def of_source(store: Store, source_id: int) -> list[Anchor]:
    return select(store, "source_id = ? ORDER BY id", source_id)


def follow(store: Store, source_id: int, old: Turn, new: Turn) -> None:
    """Moves a turn's anchors when reading the turn again has shifted their text."""
    before, after = cache(old.text), cache(new.text)
    known = of_source(store, source_id) if _has_shifted(before, after) else []
    old_starts, new_starts = (_starts(old), _starts(new)) if known else ({}, {})
    lines = sorted((start, line) for line, start in old_starts.items())
    for anchor in known:
        span = anchor.span
        passage = before(span.part)[span.start : span.end]
        # Release 0.1.0 kept a proposed plan at the start of the reply.
        places = [(part, after(part).find(passage)) for part in (span.part, "proposal")]
        if after(span.part).startswith(passage, span.start):
            places.insert(0, (span.part, span.start))
        if span.part == "activity" and lines:  # A command can recur, so match it by its time too.
            start, line = lines[bisect(lines, span.start, key=itemgetter(0)) - 1]
            if line in new_starts:
                places.insert(0, (span.part, new_starts[line] + span.start - start))
            elif line[1] and not anchor.pinned:
                store.execute("DELETE FROM anchors WHERE id = ?", (anchor.id,))
                continue
        part, start = next((place for place in places if place[1] >= 0), (span.part, span.start))
        if passage and (part, start) != (span.part, span.start):
            store.execute(
                "UPDATE anchors SET part = ?, start = ?, end = ? WHERE id = ?",
                (part, start, start + len(passage), anchor.id),
            )


def _starts(turn: Turn) -> dict[tuple[str, int, int], int]:
    """The offset of each activity line, keyed by its text, its time and its occurrence number."""
    starts, seen = {}, Counter[tuple[str, int]]()
    for entry, line, offset in activity_lines(turn.events):
        at = getattr(entry, "at", 0) or 0
        seen[line, at] += 1
        starts[line, at, seen[line, at]] = offset
    return starts


def _has_shifted(before: Callable[[Part], str], after: Callable[[Part], str]) -> bool:
    pairs = ((before(part), after(part)) for part in ("user", "reply", "activity"))
    return any(len(a) != len(b) and not b.startswith(a) for a, b in pairs)


def add(store: Store, span: Span, kind: str, wanted_id: int = 0) -> int:
    row = (store.new_id(wanted_id), span.source_id, span.part, span.start, span.end, kind, False)
    return store.insert("anchors", row)


def ensure(store: Store, span: Span, kind: str) -> int:
    same = (a.id for a in of_source(store, span.source_id) if (a.span, a.type) == (span, kind))
    return next(same, None) or add(store, span, kind)


class Identifier:
    """Gives items their ids: the old one where the span was seen before, else a new one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._source_id = 0
        self._exact: dict[tuple[Span, str], list[Anchor]] = {}
        self._pinned: list[Anchor] = []
        self._taken: set[int] = set()

    def __call__(self, span: Span, kind: str) -> int:
        if span.source_id != self._source_id:
            self._load(span.source_id)
        # Only an id that an act names follows a span that a new release cuts differently.
        recut = (a for a in self._pinned if a.type == kind and a.span.overlaps(span))
        for anchors in (self._exact.get((span, kind), []), recut):
            for anchor in anchors:
                if anchor.id not in self._taken:
                    self._taken.add(anchor.id)
                    return anchor.id
        return add(self._store, span, kind)

    def _load(self, source_id: int) -> None:
        known = of_source(self._store, source_id)
        self._source_id, self._exact, self._taken = source_id, {}, set()
        self._pinned = [anchor for anchor in known if anchor.pinned]
        for anchor in known:
            self._exact.setdefault((anchor.span, anchor.type), []).append(anchor)
