"""Items: the statements that make up a project's state."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import Struct

from agent_mem_daemon.model.markup import one_line
from agent_mem_daemon.model.turns import Part

Author = Literal["user", "agent"]
Basis = Literal["stated", "labelled", "planned", "observed", "inferred"]
Status = Literal["open", "done", "dropped", "dismissed", "superseded", "dormant"]

SUMMARY_CHARS = 240
RULE_CHARS = 8000  # More than any pack holds: a cut can reverse a rule's meaning.
ORDERS_PER_EVENT = 1 << 20
MOST_HINTS = 5
STALE_AFTER_EDITS = 15
LEFT_BY_SESSION = "left:"  # Prefix of the term on cut-off requests and plan steps.


class Kind(NamedTuple):
    blocks: str = ""  # The verdict's reason while an item of this kind is open.
    lasting: bool = False  # It holds on every branch and never goes dormant.
    hidden: bool = False  # It is derived and rewound like any item, but never listed as one.
    numerous: bool = False  # These can run to thousands, so the ledger holds only recent ones.


KINDS = {
    "objective": Kind(),
    "constraint": Kind(lasting=True),
    "decision": Kind(lasting=True, numerous=True),
    "note": Kind(lasting=True, numerous=True),
    "pending_item": Kind(blocks="pending_items_open"),
    "user_request": Kind(blocks="pending_items_open"),
    "blocker": Kind(blocks="blockers_open"),
    "project_dod": Kind(blocks="dod_incomplete"),
    "mission_dod": Kind(blocks="dod_incomplete"),
    "session_dod": Kind(blocks="dod_incomplete"),
    "failed_check": Kind(blocks="verification_failed"),
    "completed_item": Kind(),
    "completion_claim": Kind(),
    "session_summary": Kind(lasting=True, numerous=True),
    "quote": Kind(
        lasting=True, hidden=True, numerous=True
    ),  # A sentence stating a limit or choice.
    "said": Kind(lasting=True, hidden=True, numerous=True),  # Any sentence that the user typed.
    "hidden_turn": Kind(lasting=True, hidden=True),  # Once dismissed, packs do not quote the turn.
    "passed_check": Kind(hidden=True),
    "unread_check": Kind(hidden=True),  # It could not start, or its result could not be told.
    "unverified_edit": Kind(hidden=True),
    "fault": Kind(hidden=True),  # A part of a turn could not be read.
    "policy": Kind(lasting=True, hidden=True),
    "inheritance": Kind(lasting=True, hidden=True),
}


def _kinds(is_wanted: Callable[[Kind], object]) -> tuple[str, ...]:
    return tuple(name for name, kind in KINDS.items() if is_wanted(kind))


QUOTED = ("quote", "said", "hidden_turn")  # Hidden kinds by which quoted text can be dismissed.
TYPES = _kinds(lambda kind: not kind.hidden)
HIDDEN = _kinds(lambda kind: kind.hidden)
LASTING = _kinds(lambda kind: kind.lasting)
NUMEROUS = _kinds(lambda kind: kind.numerous)
WORK = _kinds(lambda kind: kind.blocks)
PENDING = _kinds(lambda kind: kind.blocks == "pending_items_open")
DOD = _kinds(lambda kind: kind.blocks == "dod_incomplete")


class Span(Struct, frozen=True, array_like=True):
    """Characters of one part of a turn."""

    source_id: int
    part: Part
    start: int
    end: int

    def overlaps(self, other: "Span") -> bool:
        same_text = (self.source_id, self.part) == (other.source_id, other.part)
        return same_text and self.start < other.end and other.start < self.end


class LatestRun(Struct, frozen=True, array_like=True):
    """What a check said when it last ran."""

    summary: str = ""
    failures: tuple[str, ...] = ()
    names: frozenset[str] = frozenset()  # Names of what failed, to compare between runs.
    predates_edits: bool = False  # It failed the same way before its session's first edit.
    finished_at: int = 0
    errors: tuple[str, ...] = ()
    runners: tuple[str, ...] = ()
    edits_since: int = 0  # Edits since the run. Counting stops once it is stale.
    command: str = ""  # How to run it again.

    @property
    def is_stale(self) -> bool:
        return self.edits_since >= STALE_AFTER_EDITS

    @property
    def told(self) -> list[str]:
        """The lines to show: the first failure, one error that adds to it, the other failures."""
        said = " ".join([self.summary, *self.failures])
        cause = [line for line in self.errors if line.removeprefix("E ")[:40] not in said][:1]
        return [*self.failures[:1], *cause, *self.failures[1:]]


class State(Struct, frozen=True, array_like=True):
    """All that can change about an item. The journal keeps each earlier value."""

    status: Status
    seq: int  # The event that last changed or touched it.
    day: int  # The project's count of active days at that event.
    at: int
    asked_in: int | None = None  # The latest turn in which the user asked for it.
    replaced_by: int | None = None
    settled_by: Author | None = None  # Who set the status, if an explicit act did.
    # For work that a session left open: the next two sessions that worked on its branch.
    later_sessions: tuple[int, ...] = ()
    later_sessions_anywhere: tuple[int, ...] = ()  # The same, on any branch.
    run: LatestRun | None = None
    repeats: int = 0  # How often it was said again, or how often a check passed again.


class Item(Struct, kw_only=True, eq=False, array_like=True):
    """Stored by position: a new field goes last, with a default, or a migration clears items."""

    id: int
    type: str
    summary: str
    author: Author
    basis: Basis
    rule: str  # The name of the rule that found it.
    span: Span
    session_id: int | None
    branch: str | None
    created_at: int
    order: int  # Creation order. Ids are not in order once history has arrived late.
    terms: frozenset[str]  # Its words, and `name:value` markers by which rules look it up.
    check: str = ""  # Of a check: the `Check` that ran, as JSON.
    state: State
    tags: tuple[str, ...] = ()
    importance: int = 3
    quote: str = ""  # Of a lesson or a confirmed rule: the user's words that it rests on.
    cut_off_by: str = ""  # Of a request that was cut off: how its turn ended.
    reworded_from: str = ""  # Of a plan's step that was reworded: the plan's own words.
    merit: str = ""  # Of a typed sentence: how much it sounds like a wish, as a `Merit`.
    body: str = ""  # Of a policy or a link: its act's body, as JSON.

    @property
    def created_seq(self) -> int:
        """The `seq` of the event that created it."""
        return self.order // ORDERS_PER_EVENT

    @property
    def words(self) -> frozenset[str]:
        return frozenset(term for term in self.terms if ":" not in term)

    @property
    def is_rule(self) -> bool:
        """Only the user's words are rules. An agent's may have come from a web page."""
        return (self.type, self.author) == ("constraint", "user")

    @property
    def is_lesson(self) -> bool:
        """An agent's wording of a rule, which rests on the user's words in `quote`."""
        return (self.type, self.author) == ("constraint", "agent") and bool(self.quote)

    @property
    def expires(self) -> bool:
        if self.basis == "stated" or self.type in (*LASTING, "failed_check"):
            return False
        return (self.type, self.basis, self.author) != ("objective", "labelled", "user")


def stand_in(span: Span, kind: str, text: str, at: int) -> Item:
    """A temporary `Item` for a turn or unfolded act, so that policies and filters apply to it."""
    return Item(
        id=span.source_id,
        type=kind,
        summary=text,
        author="user" if span.part == "user" else "agent",
        basis="stated",
        rule="",
        span=span,
        session_id=None,
        branch=None,
        created_at=at,
        order=0,
        terms=frozenset(),
        state=State("open", 0, 0, at),
    )


def clip(text: str, limit: int = SUMMARY_CHARS) -> str:
    """One line of at most `limit` characters, cut between words where there are any."""
    line = one_line(" ".join(text[: limit * 8].split()))
    if len(line) <= limit:
        return line
    cut = line.rfind(" ", limit * 2 // 3, limit)
    return line[: cut if cut > 0 else limit - 1].rstrip(" ,;:") + "…"
