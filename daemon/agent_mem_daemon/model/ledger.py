"""The working set that events are folded into, one at a time. No I/O.

Invariant: which items the ledger holds, and the order in which it returns them, depend only on the
items' stored fields and the current event. So a ledger loaded from the database behaves exactly as
one that saw every event, and incremental state equals a rebuild. Derivation must therefore keep no
state of its own between turns, and never depend on the order of ids or of a set.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from agent_mem_daemon.model.items import (
    NUMEROUS,
    ORDERS_PER_EVENT,
    RULE_CHARS,
    SUMMARY_CHARS,
    Author,
    Basis,
    Item,
    LatestRun,
    Span,
    State,
    Status,
    clip,
)

# For how many events an untouched item can still be changed by inference. Open work and rules
# have no such limit, and an explicit act reaches any item.
CLOSED_REACH = 200
NUMEROUS_REACH = 2000
_WHOLE = ("constraint", "quote", "said")
COMMON_TERM = 48  # A term on more items than this does not single any out.


class Event(NamedTuple):
    """The turn or act being folded in."""

    id: int
    seq: int
    day: int
    at: int
    session_id: int | None = None
    branch: str | None = None


class Change(NamedTuple):
    item: Item
    seq: int
    before: State | None  # None when the item is new.
    after: State
    rule: str
    evidence: Span | None


def _last_seq(item: Item) -> int | None:
    """The last event at which the ledger still holds the item, or None for no limit."""
    if item.state.status != "open":
        return item.state.seq + CLOSED_REACH
    return item.state.seq + NUMEROUS_REACH if item.type in NUMEROUS else None


def _in_order(items: Iterable[Item]) -> list[Item]:
    return sorted(items, key=attrgetter("order"))


class Ledger:
    def __init__(
        self,
        identify: Callable[[Span, str], int],
        dormant_days: int,
        head: Event | None = None,
        items: Iterable[Item] = (),
    ) -> None:
        """`identify` gives the id for a new item of some type at some span."""
        self.event = head or Event(id=0, seq=0, day=0, at=0)
        self.changes: list[Change] = []
        self._identify = identify
        self._dormant_days = dormant_days
        self._created = 0
        self._items: dict[int, Item] = {}
        self._open: dict[str, set[Item]] = defaultdict(set)
        self._by_term: dict[str, set[Item]] = defaultdict(set)
        self._by_seq: dict[int, set[Item]] = defaultdict(set)
        for item in items:
            self.load(item)

    def begin(self, event: Event, is_spared: Callable[[Item], bool] = lambda _: False) -> None:
        """Move on to the next event, whose `seq` is one more than the last."""
        new_day = event.day > self.event.day
        self.event, self._created = event, 0
        for reach in (CLOSED_REACH, NUMEROUS_REACH):
            for item in list(self._by_seq.get(event.seq - reach - 1, ())):
                if (_last_seq(item) or event.seq) < event.seq:
                    self._release(item)
        if new_day:
            for item in self.open(*self._open):
                idle_days = event.day - item.state.day
                if item.expires and idle_days >= self._dormant_days and not is_spared(item):
                    self.update(item, "dormancy", status="dormant", at=item.state.at)

    def get(self, item_id: int) -> Item | None:
        return self._items.get(item_id)

    def open(self, *types: str) -> list[Item]:
        """Open items of these types, oldest first. Work can run to thousands: prefer `matching`."""
        return _in_order(item for kind in types for item in self._open.get(kind, ()))

    def recent(self, events: int) -> list[Item]:
        """Items of any status that one of the last few events before this one touched."""
        seqs = range(self.event.seq - events, self.event.seq)
        return _in_order(item for seq in seqs for item in self._by_seq.get(seq, ()))

    def marked(self, marker: str) -> list[Item]:
        """Items of any status that hold this term, oldest first."""
        return _in_order(self._by_term.get(marker, ()))

    def matching(self, terms: Iterable[str]) -> list[Item]:
        """Items that share a rare term, or if all are common, that hold them all. Oldest first."""
        holders = sorted((self._by_term[term] for term in terms if term in self._by_term), key=len)
        if holders and len(holders[0]) > COMMON_TERM:
            return _in_order(set.intersection(*holders))[-COMMON_TERM:]
        return _in_order(set().union(*(items for items in holders if len(items) <= COMMON_TERM)))

    def add(
        self,
        kind: str,
        summary: str,
        span: Span,
        *,
        author: Author,
        basis: Basis,
        rule: str,
        terms: Iterable[str] = (),
        status: Status = "open",
        asked: bool = False,
        at: int | None = None,
        run: LatestRun | None = None,
        origin: Event | None = None,
        item_id: int | None = None,
        **fields: Any,
    ) -> Item:
        """Create an item. `asked` says that the user asked for it in this turn.

        `origin` is where it was said, if not in this event. `fields` are those of its kind.
        """
        event = self.event
        origin = origin or event
        asked_in = event.id if asked else None
        self._created += 1
        item = Item(
            id=item_id or self._identify(span, kind),
            type=kind,
            summary=clip(summary, RULE_CHARS if kind in _WHOLE else SUMMARY_CHARS),
            author=author,
            basis=basis,
            rule=rule,
            span=span,
            session_id=origin.session_id,
            branch=origin.branch,
            created_at=origin.at,
            order=event.seq * ORDERS_PER_EVENT + self._created,
            terms=frozenset(terms),
            state=State(status, event.seq, event.day, at or event.at, asked_in, run=run),
            **fields,
        )
        self.load(item)
        self.changes.append(Change(item, event.seq, None, item.state, rule, span))
        return item

    def update(self, item: Item, rule: str, evidence: Span | None = None, **fields: Any) -> None:
        """Set fields of the item's `State`. With none it is a touch, which puts off dormancy."""
        event, before = self.event, item.state
        if fields.get("status", before.status) != before.status:
            fields = {"replaced_by": None, "settled_by": None, **fields}
        if item.id in self._items:
            self._release(item)
        item.state = replace(
            before, **{"at": event.at, "day": event.day, **fields, "seq": event.seq}
        )
        self.load(item)
        self.changes.append(Change(item, event.seq, before, item.state, rule, evidence))

    def annotate(self, item: Item, rule: str, **fields: Any) -> None:
        """Like `update`, but it keeps the item's time, so it does not put off dormancy."""
        self.update(item, rule, at=item.state.at, day=item.state.day, **fields)

    def load(self, item: Item) -> None:
        """Take a stored item into the working set, if it is within reach."""
        if (_last_seq(item) or self.event.seq) < self.event.seq:
            return
        self._items[item.id] = item
        self._by_seq[item.state.seq].add(item)
        if item.state.status == "open":
            self._open[item.type].add(item)
        for term in item.terms:
            self._by_term[term].add(item)

    def _release(self, item: Item) -> None:
        del self._items[item.id]
        self._open[item.type].discard(item)
        _discard(self._by_seq, item.state.seq, item)
        for term in item.terms:
            _discard(self._by_term, term, item)


def _discard(index: dict[Any, set[Item]], key: object, item: Item) -> None:
    index[key].discard(item)
    if not index[key]:
        del index[key]
