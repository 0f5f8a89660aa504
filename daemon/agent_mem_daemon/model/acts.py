"""Explicit acts: what a person or an agent did to memory on purpose. They are never edited."""

from typing import Any

from msgspec import Struct

from agent_mem_daemon.model.items import Author, Basis, Status
from agent_mem_protocol.arguments import InheritanceMode


class Body(Struct, tag_field="kind", tag=str.lower, omit_defaults=True, kw_only=True):
    pass


class Note(Body, kw_only=True):
    """Makes an item, which takes the act's id."""

    text: str
    type: str = "note"
    title: str = ""
    tags: list[str] = []
    importance: int = 3
    supersedes: int | None = None
    quote_id: int | None = None  # The anchor of the user's words that a lesson rests on.
    # Open work whose turn is pruned becomes a note, and keeps these.
    basis: Basis = "stated"
    memo: str = ""


class Mark(Body, kw_only=True):
    ids: list[int]
    status: Status
    reason: str = ""
    is_quote: bool = False  # An agent has pointed these words of the user's out as a rule.


class Repair(Body, kw_only=True):
    repair_kind: str
    ids: list[int]
    status: Status


class Undo(Body, kw_only=True):
    act_id: int


class Policy(Body, kw_only=True):
    """Like a link, it becomes a hidden item, so that a `Mark` ends it and a restore rewinds it."""

    policy_kind: str
    rule: dict[str, Any]
    enabled: bool = True


class Link(Body, kw_only=True):
    source_uid: str
    mode: InheritanceMode
    selector: dict[str, Any] = {}
    enabled: bool = True


class Snapshot(Body, kw_only=True):
    """Its place in the timeline is all that it keeps."""

    version: int
    label: str
    state_hash: str
    seal: str = ""


class Restore(Body, kw_only=True):
    snapshot_id: int


AnyBody = Note | Mark | Repair | Undo | Policy | Link | Snapshot | Restore


class Act(Struct, kw_only=True):
    id: int
    project_id: int
    key: bytes  # The same on every machine that it is exported to.
    at: int
    rank: int = 0  # Among acts of the same time.
    author: Author
    session_id: int | None = None
    branch: str | None = None
    body: AnyBody
