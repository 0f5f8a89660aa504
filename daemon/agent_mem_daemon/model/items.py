"""Items: the statements that make up a project's state."""

from typing import Literal

from msgspec import Struct

from agent_mem_daemon.model.turns import Part

Author = Literal["user", "agent"]
Basis = Literal["stated", "labelled", "planned", "observed", "inferred"]
Status = Literal["open", "done", "dropped", "dismissed", "superseded", "dormant"]

SUMMARY_CHARS = 240
ORDERS_PER_EVENT = 1 << 20

PENDING = ("pending_item", "user_request")
DOD = ("project_dod", "mission_dod", "session_dod")
# Open items of these types stand in the way of completion.
WORK = (*PENDING, "blocker", *DOD, "failed_check")
TYPES = (
    *("objective", "constraint", "decision", "note", *WORK),
    *("completed_item", "completion_claim", "session_summary"),
)
# These hold on every branch and never go dormant.
LASTING = ("constraint", "decision", "note", "session_summary", "policy", "inheritance")
# Bookkeeping that is derived and rewound like any item, but never shown as one.
HIDDEN = ("offer", "passed_check", "unverified_edit", "policy", "inheritance")


class Span(Struct, frozen=True, array_like=True):
    """Characters of one part of a turn."""

    source_id: int
    part: Part
    start: int
    end: int


class State(Struct, frozen=True, array_like=True):
    """All that can change about an item. The journal keeps each earlier value."""

    status: Status
    seq: int  # The event that last changed or touched it.
    day: int  # The project's count of active days at that event.
    at: int
    asked_in: int | None = None  # The latest turn in which the user asked for it.
    hint: Span | None = None  # A later sentence that may have closed it.
    replaced_by: int | None = None
    settled_by: Author | None = None  # Who gave it its status, if that was an explicit act.


class Item(Struct, kw_only=True, eq=False, array_like=True):
    """Stored by position: a new field goes last, with a default."""

    id: int
    type: str
    summary: str
    author: Author
    basis: Basis
    rule: str  # The name of the extraction rule that found it.
    span: Span
    session_id: int | None
    branch: str | None
    created_at: int
    order: int  # Creation order. Ids are not in order once history has arrived late.
    terms: frozenset[str]  # What later sentences are matched against; none holds whitespace.
    memo: str  # Whatever else the rule that made it needs later.
    state: State
    tags: tuple[str, ...] = ()
    importance: int = 3

    @property
    def created_seq(self) -> int:
        """The event that made it."""
        return self.order // ORDERS_PER_EVENT

    @property
    def expires(self) -> bool:
        if self.basis == "stated" or self.type in LASTING:
            return False
        return self.type != "objective" or self.basis == "inferred"


def clip(text: str, limit: int = SUMMARY_CHARS) -> str:
    """One line of at most `limit` characters, cut between words where there are any."""
    line = " ".join(text[: limit * 8].split())
    if len(line) <= limit:
        return line
    cut = line.rfind(" ", limit * 2 // 3, limit)
    return line[: cut if cut > 0 else limit - 1].rstrip(" ,;:") + "…"
