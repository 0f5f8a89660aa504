"""Each project's turns and acts in event order, and how far the fold has got."""

from typing import NamedTuple

from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.search import search_index
from agent_mem_daemon.store.tables import sync_log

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
    revision: int  # Rises with every change to the project.


_AT = "project_id = ? AND at = ? AND id = ?"


def progress(store: Store, project_id: int) -> Progress:
    row = store.row("SELECT * FROM progress WHERE project_id = ?", project_id)
    return Progress(*row) if row else Progress(project_id, 0, 0, None, False, 0, 0, 0, 0)


def revisions(store: Store) -> dict[int, int]:
    return dict(store.rows("SELECT project_id, revision FROM progress"))


def with_undoing_due(store: Store) -> list[int]:
    return store.column("SELECT project_id FROM progress WHERE valid_seq < head_seq")


def add(store: Store, position: Position, tie: str, terms: str | None, held: bool = False) -> None:
    """`terms` is what the search index holds for the event."""
    document = search_index.add(store, position.project_id, position.id, terms) if terms else None
    row = (*position, HELD if held else WAITING, document, tie)
    store.insert("timeline (project_id, at, id, seq, document, tie)", row)
    sync_log.changed(store, position.project_id, position.id)
    store.changed(position.project_id)


def remove(store: Store, position: Position) -> None:
    seq, document = store.row(
        f"DELETE FROM timeline WHERE {_AT} RETURNING seq, document", *position
    )
    if document:
        search_index.remove(store, document)
    if seq > 0:
        invalidate(store, position.project_id, seq)
    sync_log.changed(store, position.project_id, position.id)
    store.changed(position.project_id)


def revise(store: Store, position: Position, terms: str | None, at: int | None = None) -> None:
    """Reindexes an event whose content or time changed, and has it folded again."""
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


def last_seq_before(store: Store, project_id: int, at: int, tie: str = "") -> int:
    head = store.row(
        "SELECT at, tie, seq FROM timeline WHERE project_id = ? AND seq > 0"
        " ORDER BY seq DESC LIMIT 1",
        project_id,
    )
    if not head or head[:2] < (at, tie):  # The usual case, with no walk past held events.
        return int(head[2]) if head else 0
    found = store.value(
        "SELECT seq FROM timeline WHERE project_id = ?1 AND at <= ?2 AND (at < ?2 OR tie < ?3)"
        " AND +seq > 0 ORDER BY at DESC, tie DESC LIMIT 1",
        *(project_id, at, tie),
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


def waiting(store: Store, project_id: int, limit: int, before: int) -> list[tuple[Position, str]]:
    """The next events to fold in, each with its tie."""
    rows = store.rows(
        "SELECT project_id, at, id, tie FROM timeline INDEXED BY timeline_by_seq"
        f" WHERE project_id = ? AND seq = {WAITING} AND at < ? ORDER BY at, tie LIMIT ?",
        *(project_id, before, limit),
    )
    return [(Position(*row[:3]), row[3]) for row in rows]


def oldest_held(store: Store, project_id: int) -> int | None:
    at: int | None = store.value(
        "SELECT min(at) FROM timeline INDEXED BY timeline_by_seq WHERE project_id = ? AND seq = ?",
        *(project_id, HELD),
    )
    return at


def unfolded_count(store: Store, project_id: int) -> int:
    count = store.value(  # Counting the timeline would be slow in a long import.
        "SELECT turn_count + (SELECT count(*) FROM acts WHERE project_id = ?1) - head_seq"
        " FROM progress WHERE project_id = ?1",
        project_id,
    )
    return int(count or 0)


def day_at(store: Store, project_id: int, seq: int) -> tuple[int, int]:
    """The count of active days up to this event, and the date of the latest."""
    row = store.row(
        "SELECT day, date FROM timeline INDEXED BY timeline_by_seq"
        " WHERE project_id = ? AND seq = ?",
        *(project_id, seq),
    )
    return (row[0], row[1]) if seq else (0, 0)


def mark_folded(store: Store, position: Position, seq: int, day: int, date: int) -> None:
    store.execute(
        f"UPDATE timeline SET seq = ?, day = ?, date = ? WHERE {_AT}", (seq, day, date, *position)
    )


def set_head(store: Store, project_id: int, seq: int) -> None:
    store.execute(
        "UPDATE progress SET head_seq = ?1, valid_seq = ?1 WHERE project_id = ?2", (seq, project_id)
    )


def rewind(store: Store, project_id: int, seq: int) -> None:
    store.execute(
        f"UPDATE timeline SET seq = {WAITING} WHERE project_id = ? AND seq > ?", (project_id, seq)
    )
    store.execute("UPDATE progress SET head_seq = ? WHERE project_id = ?", (seq, project_id))


def derive_with(store: Store, project_id: int, method: str) -> None:
    """Records the derivation's version. If it is new, all is derived and indexed again."""
    store.execute(
        "UPDATE progress SET valid_seq = 0, reindexing = head_seq > 0 OR reindexing,"
        " derived_with = ?1 WHERE project_id = ?2 AND derived_with IS NOT ?1",
        (method, project_id),
    )


def start_over(store: Store, project_id: int) -> None:
    store.execute("UPDATE progress SET derived_with = NULL WHERE project_id = ?", (project_id,))
    store.changed(project_id)


def end_reindexing(store: Store, project_id: int) -> None:
    store.execute("UPDATE progress SET reindexing = 0 WHERE project_id = ?", (project_id,))


def release(store: Store, project_id: int, before: int = 2**62, most: int = 2000) -> bool:
    """Let held events wait for the fold, oldest first. False while more are held."""
    released = store.execute(
        f"UPDATE timeline SET seq = {WAITING} WHERE (project_id, at, id) IN"
        f" (SELECT project_id, at, id FROM timeline WHERE project_id = ? AND seq = {HELD}"
        " AND at < ? LIMIT ?)",
        (project_id, before, most),
    )
    if released.rowcount:
        store.changed(project_id)
    return not has(store, project_id, HELD)
