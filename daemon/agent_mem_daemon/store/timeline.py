"""Each project's turns and acts in event order, and how far the fold has got."""

from typing import NamedTuple

from agent_mem_daemon.store import search_index
from agent_mem_daemon.store.connection import Store

WAITING = 0
HELD = -1  # Part of an import: folding it in now would only be undone by the next, older file.


class Position(NamedTuple):
    project_id: int
    at: int
    id: int


class Progress(NamedTuple):
    project_id: int
    head_seq: int  # The last event folded in.
    valid_seq: int  # Whatever was folded after this must be undone.
    derived_with: str | None
    reindexing: bool
    documents: int
    turn_count: int
    source_chars: int


_AT = "project_id = ? AND at = ? AND id = ?"


def progress(store: Store, project_id: int) -> Progress:
    row = store.row("SELECT * FROM progress WHERE project_id = ?", project_id)
    return Progress(*row) if row else Progress(project_id, 0, 0, None, False, 0, 0, 0)


def add(store: Store, position: Position, terms: str | None, held: bool = False) -> None:
    """`terms` is what the search index holds for the event."""
    document = search_index.add(store, position.project_id, position.id, terms) if terms else None
    row = (*position, HELD if held else WAITING, document)
    store.insert("timeline (project_id, at, id, seq, document)", row)
    store.changed(position.project_id)


def remove(store: Store, position: Position) -> None:
    seq, document = store.row(
        f"DELETE FROM timeline WHERE {_AT} RETURNING seq, document", *position
    )
    if document:
        search_index.remove(store, document)
    if seq > 0:
        invalidate(store, position.project_id, seq)
    store.changed(position.project_id)


def revise(store: Store, position: Position, terms: str | None, at: int | None = None) -> None:
    """The event's content changed, and perhaps its time."""
    if seq := seq_of(store, position):
        invalidate(store, position.project_id, seq)
    reindex(store, position, terms)
    if at not in (None, position.at):
        store.execute(f"UPDATE timeline SET at = ?, seq = {WAITING} WHERE {_AT}", (at, *position))
    store.changed(position.project_id)


def reindex(store: Store, position: Position, terms: str | None) -> None:
    document = store.value(f"SELECT document FROM timeline WHERE {_AT}", *position)
    if document and terms:
        search_index.replace(store, document, position.id, terms)


def seq_of(store: Store, position: Position) -> int | None:
    seq: int | None = store.value(f"SELECT seq FROM timeline WHERE {_AT} AND seq > 0", *position)
    return seq


def last_seq_before(store: Store, project_id: int, at: int, event_id: int = 0) -> int:
    head = store.row(
        "SELECT at, id, seq FROM timeline WHERE project_id = ? AND seq > 0"
        " ORDER BY seq DESC LIMIT 1",
        project_id,
    )
    if not head or head[:2] < (at, event_id):  # The usual case, with no walk past held events.
        return int(head[2]) if head else 0
    found = store.value(
        "SELECT seq FROM timeline WHERE project_id = ? AND (at, id) < (?, ?) AND +seq > 0"
        " ORDER BY at DESC, id DESC LIMIT 1",
        *(project_id, at, event_id),
    )
    return int(found or 0)


def latest_time(store: Store, project_id: int) -> int:
    return int(store.value("SELECT max(at) FROM timeline WHERE project_id = ?", project_id) or 0)


def invalidate(store: Store, project_id: int, from_seq: int) -> None:
    store.execute(
        "UPDATE progress SET valid_seq = min(valid_seq, ?) WHERE project_id = ?",
        (from_seq - 1, project_id),
    )


def has(store: Store, project_id: int, phase: int) -> bool:
    return bool(
        store.row("SELECT 1 FROM timeline WHERE project_id = ? AND seq = ?", project_id, phase)
    )


def lag(store: Store, project_id: int, most: int) -> int:
    """How many events have to be folded in, or again; counted no further than needed."""
    first = store.row(
        "SELECT at, id FROM timeline INDEXED BY timeline_by_seq"
        f" WHERE project_id = ? AND seq = {WAITING} ORDER BY at, id LIMIT 1",
        project_id,
    )
    later = "SELECT 1 FROM timeline WHERE project_id = ? AND (at, id) >= (?, ?) LIMIT ?"
    waiting = len(store.rows(later, project_id, *first, most)) if first else 0
    known = progress(store, project_id)
    return waiting + known.head_seq - known.valid_seq


def release(store: Store, project_id: int, most: int = 2000) -> bool:
    """Let held events wait for the fold, oldest first. False while more are held."""
    store.execute(
        f"UPDATE timeline SET seq = {WAITING} WHERE (project_id, at, id) IN"
        f" (SELECT project_id, at, id FROM timeline WHERE project_id = ? AND seq = {HELD} LIMIT ?)",
        (project_id, most),
    )
    store.changed(project_id)
    return not has(store, project_id, HELD)
