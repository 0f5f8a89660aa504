"""The one space of ids that turns, acts and anchors share, for exports and imports."""

import os

from agent_mem_daemon.store.connection import Store


def after(store: Store, any_id: int, limit: int) -> list[int]:
    return store.column(
        "SELECT id FROM turns WHERE id > ?1 UNION ALL SELECT id FROM anchors WHERE id > ?1"
        " UNION ALL SELECT id FROM acts WHERE id > ?1 ORDER BY id LIMIT ?2",
        *(any_id, limit),
    )


class Translation:
    """From an export's ids to ours. It is a temporary table, since there may be millions."""

    def __init__(self) -> None:
        self._table = f"temp.ids_{os.urandom(4).hex()}"

    def begin(self, store: Store) -> None:
        store.execute(
            f"CREATE TABLE IF NOT EXISTS {self._table} (theirs INTEGER PRIMARY KEY, ours UNIQUE)"
        )

    def add(self, store: Store, theirs: int, ours: int) -> None:
        store.insert(self._table, (theirs, ours), "REPLACE")

    def ours(self, store: Store, theirs: int | None) -> int:
        """Our id for an exported id, or 0 if it was not imported."""
        return int(store.value(f"SELECT ours FROM {self._table} WHERE theirs = ?", theirs) or 0)

    def is_taken(self, store: Store, ours: int) -> bool:
        return bool(store.row(f"SELECT 1 FROM {self._table} WHERE ours = ?", ours))

    def end(self, store: Store) -> None:
        store.execute(f"DROP TABLE IF EXISTS {self._table}")
