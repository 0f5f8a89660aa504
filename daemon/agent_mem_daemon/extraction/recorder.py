"""Compares findings with the ledger's items, and writes to it on behalf of one turn.

Thresholds on `shared` are in words: a distinctive word weighs 1, a pair of Han characters 0.7, a
word of the objective 0.4 and a word such as "file" 0.3. Thresholds on `share` are fractions.
"""

from collections.abc import Iterable
from math import fsum
from typing import Any

from agent_mem_daemon.extraction.findings import Finding
from agent_mem_daemon.extraction.sentences import Sentence
from agent_mem_daemon.extraction.terms import is_marker, specificity
from agent_mem_daemon.extraction.wording import identity
from agent_mem_daemon.model.items import DOD, PENDING, Author, Item, Span, Status
from agent_mem_daemon.model.ledger import COMMON_TERM, Ledger
from agent_mem_daemon.model.turns import Part

# Failed checks are settled by exit codes, never by prose.
TRACKED_WORK = (*PENDING, "blocker", *DOD)
# For this many events an item is part of the conversation, and a passing mention can mean it.
RECENT_EVENTS = 12

_RESUMABLE_EVENTS = 100
_FREQUENT_TERM = 16
_TOPIC_WEIGHT = 0.4

Terms = frozenset[str]


class Recorder:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.event = ledger, ledger.event
        self.objective = next(filter(self.is_here, reversed(ledger.open("objective"))), None)
        self.recent = [item for item in ledger.recent(RECENT_EVENTS) if self.is_here(item)]
        self._topic = self.objective.terms if self.objective else frozenset()
        self._weights: dict[str, float] = {}

    def is_here(self, item: Item) -> bool:
        return self.event.branch is None or item.branch in (None, self.event.branch)

    def is_new(self, item: Item) -> bool:
        return item.span.source_id == self.event.id

    def is_recent(self, item: Item) -> bool:
        return self.event.seq - item.state.seq <= RECENT_EVENTS

    def weight(self, terms: Iterable[str]) -> float:
        """How much these terms single out. Those of the objective are in every other sentence."""
        # `fsum` gives the same result in any order, and a set's order varies between processes.
        known = self._weights
        return fsum([known.get(term) or self._weigh(term) for term in terms])

    def _weigh(self, term: str) -> float:
        if is_marker(term):
            return 0.0
        common = term in self._topic or self.ledger.frequency(term) > _FREQUENT_TERM
        self._weights[term] = min(specificity(term), _TOPIC_WEIGHT if common else 1)
        return self._weights[term]

    def shared(self, one: Terms, other: Terms) -> float:
        return self.weight(one & other)

    def share(self, whole: Terms, other: Terms) -> float:
        """The part of `whole` that `other` holds too, from 0 to 1."""
        common = self.shared(whole, other)
        return common / self.weight(whole) if common else 0.0

    def alike(self, one: Terms, other: Terms) -> bool:
        """Whether two statements of work are about the same thing."""
        common = self.shared(one, other)
        if common < 0.7:
            return False
        part = common / min(self.weight(one), self.weight(other))
        return part >= 0.6 or (common >= 1.7 and part >= 0.4) or (common >= 3 and part >= 0.3)

    def related(self, terms: Terms, kinds: tuple[str, ...], *statuses: Status) -> list[Item]:
        """Items of this branch that share a term; open ones unless statuses are given."""
        wanted = statuses or ("open",)
        counts = list(map(self.ledger.frequency, terms))
        if 0 in counts and all(not 0 < count <= COMMON_TERM for count in counts):
            return []  # Only its new words could tell it from the many that share the others.
        return [
            item
            for item in self.ledger.matching(terms)
            if item.type in kinds
            and item.state.status in wanted
            and (item.type in ("constraint", "decision") or self.is_here(item))
        ]

    def latest_open_tasks(self) -> list[Item]:
        """What "continue" means after a long talk about other things."""
        items = self.ledger.recent(_RESUMABLE_EVENTS)
        tasks = [item for item in items if item.type in PENDING and item.state.status == "open"]
        return list(filter(self.is_here, tasks))[-RECENT_EVENTS:]

    def closest(self, terms: Terms, items: Iterable[Item]) -> Item | None:
        """The item that shares most with the terms; the newest of equals."""
        return max(
            items, key=lambda item: (self.shared(item.terms, terms), item.order), default=None
        )

    def twin(self, found: Finding, kinds: tuple[str, ...], *statuses: Status) -> Item | None:
        """The newest item with the same wording."""
        key = identity(found.summary)
        items = reversed(self.related(found.terms, kinds, *statuses))
        return next((item for item in items if identity(item.summary) == key), None)

    def was_dismissed(self, found: Finding, kinds: tuple[str, ...]) -> bool:
        if found.basis == "labelled":
            return self.twin(found, kinds, "dismissed") is not None
        dismissed = self.related(found.terms, kinds, "dismissed")
        return any(self.alike(item.terms, found.terms) for item in dismissed)

    def span(self, author: Author, text: Sentence | Finding) -> Span:
        part: Part = "user" if author == "user" else "reply"
        return Span(self.event.id, part, text.start, text.end)

    def add(self, kind: str, found: Finding, author: Author, **fields: Any) -> Item:
        return self.ledger.add(
            kind,
            found.summary,
            self.span(author, found),
            author=author,
            basis=found.basis,
            rule=found.rule,
            terms=found.terms,
            memo=str(found.number or ""),
            **fields,
        )

    def add_once(self, kind: str, found: Finding, author: Author) -> Item | None:
        """Add a rule or decision, unless it repeats one or was dismissed."""
        if self.was_dismissed(found, (kind,)):
            return None
        same = self.twin(found, (kind,))
        if same is None and found.basis == "inferred" and kind == "decision":
            held = self.related(found.terms, (kind,))
            same = next((item for item in held if found.terms <= item.terms), None)
        # The user's word outranks an agent's, even when it is the same word.
        if same and (same.author == "user" or author == "agent"):
            self.update(same, "restated", author, found.sentence)
            return same
        return self.add(kind, found, author)

    def update(self, item: Item, rule: str, author: Author, why: Sentence, **fields: Any) -> None:
        self.ledger.update(item, rule, self.span(author, why), **fields)

    def supersede(self, old: Item, new: Item, rule: str) -> None:
        self.ledger.update(old, rule, new.span, status="superseded", replaced_by=new.id)

    def hint(self, item: Item, author: Author, why: Sentence) -> None:
        """Leave the item open, beside the sentence that may have closed it."""
        self.update(item, "possibly_done", author, why, hint=self.span(author, why))
