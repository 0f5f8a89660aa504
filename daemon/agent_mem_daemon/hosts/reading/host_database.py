"""Opening a host's SQLite file, which may also hold its login tokens."""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from agent_mem_protocol.errors import Refusal

Query = Callable[..., list[Any]]  # Takes a statement and its values, and gives all rows.

_LOCK_SECONDS = 0.1  # A call may be waiting.


class Locked(Refusal):
    """The host is writing, so a later attempt may work."""


@contextmanager
def querying(path: Path, tables: Collection[str]) -> Iterator[Query]:
    """SQLite itself refuses to write, and to read any other table."""

    def authorise(action: int, table: str | None, *_: object) -> int:
        may_read = action == sqlite3.SQLITE_READ and table in (*tables, "sqlite_master")
        may = may_read or action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION)
        return sqlite3.SQLITE_OK if may else sqlite3.SQLITE_DENY

    # Even a reader leaves -wal and -shm files beside a closed database, unless it is "immutable".
    is_closed = not any(Path(f"{path}{end}").exists() for end in ("-wal", "-journal"))
    address = f"{path.absolute().as_uri()}?mode=ro&immutable={is_closed:d}"
    try:
        with closing(
            sqlite3.connect(address, _LOCK_SECONDS, uri=True, check_same_thread=False)
        ) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            database.set_authorizer(authorise)
            yield lambda statement, *values: database.execute(statement, values).fetchall()
    except sqlite3.Error as error:
        is_locked = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
        raise (Locked if is_locked else Refusal)(f"cannot read {path}: {error}") from None


def tables_of(path: Path) -> set[str]:
    with querying(path, ()) as query:
        return {name for (name,) in query("SELECT name FROM sqlite_master WHERE type = 'table'")}
