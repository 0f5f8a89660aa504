"""Copilot's model keeps its plan with SQL, and only the final table is saved.

Replaying its statements on an empty table in memory gives the plan as it stood at each turn.
"""

import sqlite3
from contextlib import suppress

from agent_mem_daemon.hosts.reading.calls import plan_of
from agent_mem_daemon.model.turns import ToolEvent

_SCHEMA = """
CREATE TABLE todos (
    id PRIMARY KEY, title, description, status DEFAULT 'pending', created_at, updated_at
);
CREATE TABLE todo_deps (todo_id, depends_on);
"""
_ALLOWED = (
    *(sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE),
    *(sqlite3.SQLITE_READ, sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION),
)
_MOST_BYTES = _MOST_STEPS = 100_000


class Todos:
    def __init__(self) -> None:
        self._image = b""

    def after(self, query: str) -> list[ToolEvent]:
        """The plan, if this query changed it."""
        database = sqlite3.connect(":memory:", isolation_level=None)
        try:
            if self._image:
                database.deserialize(self._image)
            else:
                database.executescript(_SCHEMA)
            _run_confined(database, query)
            rows = database.execute("SELECT title, status FROM todos ORDER BY rowid").fetchall()
            self._image, has_changed = database.serialize(), database.total_changes
        finally:
            database.close()
        steps = [{"title": title, "status": status} for title, status in rows]
        return plan_of(steps, "title") if has_changed else []


def _run_confined(database: sqlite3.Connection, query: str) -> None:
    """It can change those tables' rows and nothing else, within bounds of size and time."""
    database.execute("PRAGMA max_page_count = 256")
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MOST_BYTES)
    database.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY * (action not in _ALLOWED))
    database.set_progress_handler(lambda: 1, _MOST_STEPS)
    with suppress(sqlite3.Error, ValueError):
        database.executescript(query)
    database.set_progress_handler(None, 0)
    database.set_authorizer(None)
