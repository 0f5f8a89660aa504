"""Explicit acts: what a person or an agent did to memory on purpose. They are never edited."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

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
    # Set when open work from a pruned turn is kept as a note, to preserve the item's own values.
    basis: Basis = "stated"
    check: str = msgspec.field(default="", name="memo")


class Mark(Body, kw_only=True):
    ids: list[int]
    status: Status
    reason: str = ""
    is_quote: bool = False  # An agent quoted these words of the user's as a rule.


class Repair(Body, kw_only=True):
    repair_kind: str
    ids: list[int]
    status: Status


class Undo(Body, kw_only=True):
    act_id: int


class Policy(Body, kw_only=True):
    """Stored as a hidden item, like a `Link`, so that a `Mark` ends it and a restore rewinds it."""

    policy_kind: str
    rule: dict[str, Any]
    enabled: bool = True
    since: int = 0  # If it is an edit: when its first version was made.


class Link(Body, kw_only=True):
    source_uid: str
    mode: InheritanceMode
    selector: dict[str, Any] = {}
    enabled: bool = True
    since: int = 0  # If it is an edit: when its first version was made.


class Snapshot(Body, kw_only=True):
    """A named point in the timeline. It holds no copy of the state."""

    version: int
    label: str
    state_hash: str
    seal: str = ""


class Restore(Body, kw_only=True):
    snapshot_id: int
    is_undo: bool = False  # The snapshot is the one that an earlier restore took.


AnyBody = Note | Mark | Repair | Undo | Policy | Link | Snapshot | Restore


class Act(Struct, kw_only=True):
    id: int
    project_id: int
    key: bytes  # The same on every machine that it is exported to.
    at: int
    rank: int = 0  # Orders acts that have the same time.
    author: Author
    session_id: int | None = None
    turn_key: bytes | None = None  # The turn in which an agent made it. They are erased together.
    branch: str | None = None
    body: AnyBody


_NO_ITEM = 2**53  # Stands for an unknown id in a selector, since an empty list selects everything.
B = TypeVar("B", bound=AnyBody)
_WRITTEN_FIELDS = ("text", "title", "tags", "reason", "label", "memo", "note", "text_contains")


def map_body_text(body: B, change: Callable[[str], str]) -> B:
    """The body with `change` applied to all in it that a person or an agent wrote."""

    def changed(value: Any, is_written: bool) -> Any:
        if isinstance(value, dict):
            return {name: changed(inner, name in _WRITTEN_FIELDS) for name, inner in value.items()}
        if isinstance(value, list):
            return [changed(entry, is_written) for entry in value]
        return change(value) if isinstance(value, str) and is_written else value

    return msgspec.convert(changed(msgspec.to_builtins(body), False), type(body))


def body_texts(body: AnyBody) -> list[str]:
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    map_body_text(body, note)
    return found


def map_body_ids(body: AnyBody, change: Callable[[int], int]) -> AnyBody:
    """The body with `change` applied to each id in it. An id that becomes 0 names nothing."""
    match body:
        case Mark() | Repair():
            return replace(body, ids=[*filter(None, map(change, body.ids))])
        case Note():
            old, quoted = (change(i) if i else 0 for i in (body.supersedes, body.quote_id))
            return replace(body, supersedes=old or None, quote_id=quoted or None)
        case Undo():
            return replace(body, act_id=change(body.act_id))
        case Restore():
            return replace(body, snapshot_id=change(body.snapshot_id))
        case Policy(rule={"selector": {"ids": [*chosen]} as selector}):
            local = [change(theirs) or _NO_ITEM for theirs in chosen if isinstance(theirs, int)]
            return replace(body, rule={**body.rule, "selector": {**selector, "ids": local}})
    return body
