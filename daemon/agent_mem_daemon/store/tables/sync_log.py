"""What sync knows: the folder's segments, and which of them holds each turn, act and erasure.

A record without a segment has yet to be sent. A segment is retired once it holds an outdated
copy of anything: what else it holds is sent again, and its file is deleted.
"""

from typing import NamedTuple

from agent_mem_daemon.store.connection import Store

NEVER = 2**62
_SHARED = "synced "
_SHARED_IDS = f"SELECT value FROM settings WHERE name GLOB '{_SHARED}*'"


class Segment(NamedTuple):
    id: int
    name: str
    machine: str
    number: int
    size: int  # Before compression.
    files: str = ""  # How its files looked when it was last read whole.
    kept_out: int = 0  # Records that this machine refused, and so could not send again.
    retire_at: int = NEVER


class Copy(NamedTuple):
    stamp: int = 0
    segment: int | None = None


def start_over(store: Store, membership: int) -> None:
    for table in ("sync_segments", "sync_records", "sync_machines"):
        store.execute(f"DELETE FROM {table}")
    store.execute("UPDATE erasures SET segment = NULL WHERE segment IS NOT NULL")
    store.execute(f"DELETE FROM settings WHERE name GLOB '{_SHARED}*'")
    store.put_setting("sync", membership)


def membership(store: Store) -> int:
    return store.setting("sync")


def is_shared(store: Store, project_id: int) -> bool:
    return bool(store.setting(f"{_SHARED}{project_id}"))


def shared(store: Store) -> list[int]:
    return store.column(f"SELECT id FROM projects WHERE id IN ({_SHARED_IDS}) ORDER BY key")


def share(store: Store, project_id: int) -> None:
    if not is_shared(store, project_id):
        store.put_setting(f"{_SHARED}{project_id}", project_id)
        store.execute(
            "INSERT OR IGNORE INTO sync_records (id) SELECT id FROM timeline WHERE project_id = ?",
            (project_id,),
        )


def changed(store: Store, project_id: int, record_id: int) -> None:
    """A turn or act was added, rewritten or deleted on this machine."""
    if is_shared(store, project_id):
        copy = copy_of(store, record_id)
        retire(store, copy.segment)
        place(store, record_id, Copy(copy.stamp))


def copy_of(store: Store, record_id: int) -> Copy:
    row = store.row("SELECT stamp, segment FROM sync_records WHERE id = ?", record_id)
    return Copy(*row or ())


def place(store: Store, record_id: int, copy: Copy) -> None:
    store.insert("sync_records", (record_id, *copy), "REPLACE")


def drop(store: Store, record_id: int) -> None:
    store.execute("DELETE FROM sync_records WHERE id = ?", (record_id,))


def records_in(store: Store, segment_id: int | None, limit: int) -> list[tuple[int, int]]:
    """The id and stamp of a segment's records. Segment None gives the unsent ones."""
    return store.rows(
        "SELECT id, stamp FROM sync_records WHERE segment IS ? ORDER BY id LIMIT ?",
        *(segment_id, limit),
    )


def unsent_count(store: Store) -> int:
    return int(store.value("SELECT count(*) FROM sync_records WHERE segment IS NULL"))


# The erasures that may be synced. Cutoffs (no digest) stay, as they name local folders and keys.
MAY_LEAVE = f"digest != x'' AND project_id IN (SELECT 0 UNION SELECT -1 UNION {_SHARED_IDS})"


def segments(store: Store, condition: str = "1", *values: object) -> list[Segment]:
    rows = store.rows(f"SELECT * FROM sync_segments WHERE {condition}", *values)
    return [Segment(*row) for row in rows]


def segment(store: Store, segment_id: int | None) -> Segment | None:
    return next(iter(segments(store, "id = ?", segment_id)), None)


def add_segment(store: Store, name: str, machine: str, number: int, size: int) -> Segment:
    row = (name, machine, number, size)
    store.insert("sync_segments (name, machine, number, size)", row, "INSERT OR IGNORE")
    return segments(store, "name = ?", name)[0]


def update_segment(store: Store, segment_id: int, **columns: object) -> None:
    for name, value in columns.items():
        store.execute(f"UPDATE sync_segments SET {name} = ? WHERE id = ?", (value, segment_id))


def retire(store: Store, segment_id: int | None, at: int = 0) -> None:
    store.execute(
        "UPDATE sync_segments SET retire_at = ?1 WHERE id = ?2 AND retire_at > ?1", (at, segment_id)
    )


def remove_segment(store: Store, segment_id: int) -> None:
    store.execute("DELETE FROM sync_segments WHERE id = ?", (segment_id,))


def read_again(store: Store) -> None:
    """Marks the segments that had refused records to be read again."""
    store.execute("UPDATE sync_segments SET files = '' WHERE kept_out AND files != ''")


def note_machine(store: Store, machine: str, number: int, header: str) -> None:
    if number >= (store.value("SELECT number FROM sync_machines WHERE id = ?", machine) or 0):
        store.insert("sync_machines", (machine, number, header), "REPLACE")


def drop_machines(store: Store, silent_since: int) -> None:
    """Those of which no segment is left."""
    store.execute(
        "DELETE FROM sync_machines WHERE json_extract(header, '$.written_at') < ?"
        " AND id NOT IN (SELECT machine FROM sync_segments)",
        (silent_since,),
    )


def headers(store: Store) -> list[str]:
    """Each machine's latest segment header."""
    return store.column("SELECT header FROM sync_machines ORDER BY number DESC")


def next_number(store: Store) -> int:
    return int(store.value("SELECT max(number) FROM sync_machines") or 0) + 1


def reserve_id(store: Store, key: bytes, project_id: int) -> int:
    """Reserves an id for a turn or act that a synced act names, but that has not arrived yet."""
    found = store.value(
        "SELECT id FROM sync_awaited WHERE key = ? AND project_id = ?", key, project_id
    )
    return int(found or store.insert("sync_awaited", (store.new_id(), key, project_id)))


def claim_id(store: Store, key: bytes, project_id: int) -> int:
    found = store.column(
        "DELETE FROM sync_awaited WHERE key = ? AND project_id = ? RETURNING id", key, project_id
    )
    return int(found[0]) if found else store.new_id()


def awaited_key(store: Store, reserved_id: int) -> bytes | None:
    key: bytes | None = store.value("SELECT key FROM sync_awaited WHERE id = ?", reserved_id)
    return key


def id_of(store: Store, key: bytes, project_id: int) -> int | None:
    """The id of the turn or act with this key."""
    found: int | None = store.value(
        "SELECT id FROM turns WHERE key = ?1 AND (project_id = ?2 OR origin != 'event')"
        " UNION ALL SELECT id FROM acts WHERE key = ?1",
        *(key, project_id),
    )
    return found


def review_keyed(store: Store, *keys: bytes) -> set[int]:
    """Queues for review the turns and acts with or under these keys. Returns their projects."""
    query = (
        "SELECT id, project_id FROM turns WHERE key = ?1"
        " UNION ALL SELECT id, project_id FROM acts WHERE key = ?1 OR turn_key = ?1"
    )
    found = dict(row for key in keys for row in store.rows(query, key))
    store.execute_many("INSERT OR IGNORE INTO sync_reviews VALUES (?)", zip(found))
    return set(found.values())


def review_between(store: Store, project_id: int, start: int, end: int) -> None:
    store.execute(
        "INSERT OR IGNORE INTO sync_reviews"
        " SELECT id FROM timeline WHERE project_id = ? AND at BETWEEN ? AND ?",
        (project_id, start, end),
    )


def next_review(store: Store) -> int | None:
    """Takes the highest id off the queue of records to check against new erasures."""
    record_id: int | None = store.value("SELECT max(id) FROM sync_reviews")
    if record_id:
        store.execute("DELETE FROM sync_reviews WHERE id = ?", (record_id,))
    return record_id


def has_reviews(store: Store) -> bool:
    return bool(store.row("SELECT 1 FROM sync_reviews"))
