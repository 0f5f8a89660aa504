"""Derived items, and the journal of their changes that lets the fold be undone."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from agent_mem_daemon.model.items import HIDDEN, NUMEROUS, Item, Span, State, Status
from agent_mem_daemon.model.ledger import CLOSED_REACH, NUMEROUS_REACH, Change, Event
from agent_mem_daemon.store.connection import Store, as_json, marks

RESTORE = "restore"  # The rule of a change that a restore made.


class Entry(msgspec.Struct, array_like=True):
    """One line of the journal. It points at text, and holds none."""

    item_id: int
    event_id: int
    at: int
    before: State | None
    status: Status
    rule: str
    evidence: Span | None


_encode = msgspec.msgpack.Encoder().encode
_decode_item = msgspec.msgpack.Decoder(Item).decode
_decode_entry = msgspec.msgpack.Decoder(Entry).decode


class Located(NamedTuple):
    project_id: int
    item: Item


def select(store: Store, condition: str, *values: object) -> list[Item]:
    rows = store.execute(f"SELECT body FROM items WHERE {condition}", values)
    return [_decode_item(body) for (body,) in rows]


def get(store: Store, item_id: int) -> Located | None:
    row = store.row("SELECT project_id, body FROM items WHERE id = ?", item_id)
    return Located(row[0], _decode_item(row[1])) if row else None


def of_source(store: Store, source_id: int | None) -> list[Item]:
    """The items derived from one turn or act, in creation order."""
    return sorted(select(store, "source_id = ?", source_id), key=lambda item: item.order)


def recent(
    store: Store,
    project_id: int,
    limit: int,
    *,
    session_id: int | None,
    types: Sequence[str],
    statuses: Sequence[str],
    runtime: str | None,
) -> list[Item]:
    """Latest change first. An empty filter lets all through."""
    condition = (
        f"project_id = ?1 AND (?2 IS NULL OR session_id = ?2) AND +type NOT IN ({marks(HIDDEN)})"
    )
    values: list[object] = [project_id, session_id, *HIDDEN]
    for column, allowed in (("type", types), ("status", statuses)):
        if allowed:
            condition += f" AND +{column} IN (SELECT value FROM json_each(?))"
            values.append(as_json(allowed))
    if runtime:
        condition += " AND +session_id IN (SELECT id FROM sessions WHERE runtime = ?)"
        values.append(runtime)
    return select(store, f"{condition} ORDER BY seq DESC, id DESC LIMIT ?", *values, limit)


def with_status(
    store: Store, project_id: int, status: Status, types: Sequence[str], each: int = -1
) -> list[Item]:
    """Latest change first; at most `each` of a type."""

    def latest_first(item: Item) -> tuple[int, int]:
        return -item.state.seq, item.order

    own = "project_id = ?1 AND status = ?2 AND type = ?3"
    # Read every item that ties on `seq` with the last, since SQL cannot sort them by `order`.
    edge = f"SELECT seq FROM items WHERE {own} AND ?4 > 0 ORDER BY seq DESC LIMIT 1 OFFSET ?4 - 1"
    condition = f"{own} AND seq >= coalesce(({edge}), 0)"
    found = []
    for kind in types:
        read = sorted(select(store, condition, project_id, status, kind, each), key=latest_first)
        found += read if each < 0 else read[:each]
    return sorted(found, key=latest_first)


def count(store: Store, project_id: int, status: Status, types: Sequence[str]) -> int:
    total: int = store.value(
        "SELECT count(*) FROM items WHERE project_id = ? AND status = ?"
        f" AND type IN ({marks(types)})",
        *(project_id, status, *types),
    )
    return total


def within_reach(store: Store, project_id: int, seq: int) -> Iterable[Item]:
    """The items that a ledger at event `seq` holds, and perhaps more."""
    old = "project_id = ? AND status = 'open' AND type = ? AND seq >= ? AND seq < ?"
    yield from select(store, "project_id = ? AND seq >= ?", project_id, seq - CLOSED_REACH)
    kind = ""
    while kind := store.value(
        "SELECT min(type) FROM items WHERE project_id = ? AND status = 'open' AND type > ?",
        *(project_id, kind),
    ):
        earliest = seq - NUMEROUS_REACH if kind in NUMEROUS else 0
        yield from select(store, old, project_id, kind, earliest, seq - CLOSED_REACH)


def _save(store: Store, project_id: int, items: Iterable[Item]) -> None:
    rows = (
        (
            i.id,
            project_id,
            i.span.source_id,
            i.session_id,
            i.type,
            i.state.status,
            i.state.seq,
            _encode(i),
        )
        for i in items
    )
    store.execute_many("REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)


def record(store: Store, project_id: int, event: Event, changes: list[Change]) -> None:
    if not changes:
        return
    _save(store, project_id, {change.item.id: change.item for change in changes}.values())
    entries = (
        Entry(c.item.id, event.id, event.at, c.before, c.after.status, c.rule, c.evidence)
        for c in changes
    )
    rows = ((project_id, event.seq, n, e.item_id, _encode(e)) for n, e in enumerate(entries))
    store.execute_many("INSERT INTO changes VALUES (?, ?, ?, ?, ?)", rows)


def history(store: Store, item_id: int) -> list[Entry]:
    bodies = store.column(
        "SELECT body FROM changes WHERE item_id = ? ORDER BY seq, ordinal", item_id
    )
    return [_decode_entry(body) for body in bodies]


def journal(store: Store, project_id: int, after_seq: int, through_seq: int = 2**62) -> list[Entry]:
    bodies = store.column(
        "SELECT body FROM changes WHERE project_id = ? AND seq > ? AND seq <= ?"
        " ORDER BY seq, ordinal",
        *(project_id, after_seq, through_seq),
    )
    return [_decode_entry(body) for body in bodies]


def states_at(store: Store, project_id: int, seq: int) -> list[tuple[Item, State | None]]:
    """Each item that changed after this event, with its state then; None if it did not exist."""
    earlier: dict[int, State | None] = {}
    for entry in journal(store, project_id, seq):
        earlier.setdefault(entry.item_id, entry.before)
    found = ((get(store, item_id), state) for item_id, state in earlier.items())
    return [(located.item, state) for located, state in found if located]


def to_restore(
    store: Store, project_id: int, seq: int, is_undo: bool
) -> list[tuple[Item, State | None]]:
    """Like `states_at`. To undo a restore, it lists only the items not changed since then."""
    changed = states_at(store, project_id, seq)
    if not is_undo:
        return changed
    last_rules = {entry.item_id: entry.rule for entry in journal(store, project_id, seq)}
    newer = {item.id: state.replaced_by for item, state in changed if state}
    left = {item.id for item, _ in changed if last_rules[item.id] != RESTORE}
    for item, _ in changed:  # What was reworded since must not get a second live version.
        later = newer.get(item.id) if item.state.status == "superseded" else None
        while later and later not in left and last_rules[item.id] != RESTORE:
            left.add(later)
            later = newer.get(later)
    return [(item, state) for item, state in changed if item.id not in left]


def undo_after(store: Store, project_id: int, seq: int) -> None:
    restored = []
    for item, state in states_at(store, project_id, seq):
        if state:
            item.state = state
            restored.append(item)
        else:
            store.execute("DELETE FROM items WHERE id = ?", (item.id,))
    _save(store, project_id, restored)
    store.execute("DELETE FROM changes WHERE project_id = ? AND seq > ?", (project_id, seq))


def clear(store: Store, project_id: int) -> None:
    for table in ("items", "changes"):
        store.execute(f"DELETE FROM {table} WHERE project_id = ?", (project_id,))
