"""Opening the database, and `Store`: a connection with its caches, for one thread at a time."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from agent_mem_daemon.model.ledger import Ledger
from agent_mem_daemon.store import schema
from agent_mem_protocol.errors import Unavailable

OLDEST_SQLITE = (3, 35)
FILE_NAME = "memory.db"
_NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "cifs", "smb3", "9p", "fuse.sshfs", "afs", "ceph")


def digest(*parts: str) -> bytes:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=16).digest()


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def is_on_network(folder: Path, mounts: Path = Path("/proc/mounts")) -> bool:
    if not mounts.exists():
        return str(folder).startswith("\\\\")
    entries = (line.split() for line in mounts.read_text(errors="replace").splitlines())
    kinds = {point.replace("\\040", " "): kind for _, point, kind, *_ in entries}
    nearest = next((str(path) for path in (folder, *folder.parents) if str(path) in kinds), "")
    return kinds.get(nearest) in _NETWORK_FILE_SYSTEMS


def connect(home: Path) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed = ".".join(map(str, OLDEST_SQLITE))
        raise Unavailable(
            f"this Python has SQLite {sqlite3.sqlite_version}, and agent-mem needs {needed} or "
            "newer. Install it with a newer Python, such as one from `uv python install`"
        )
    connection = sqlite3.connect(home / FILE_NAME, isolation_level=None, cached_statements=256)
    try:
        schema.version_of(connection)
        # WAL needs shared memory, which network file systems do not keep coherent.
        journal, sync = ("DELETE", "FULL") if is_on_network(home) else ("WAL", "NORMAL")
        connection.executescript(
            f"PRAGMA journal_mode = {journal}; PRAGMA synchronous = {sync};"
            "PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -8000;"
        )
        schema.migrate(connection, home)
    except BaseException:
        connection.close()
        raise
    return connection


def connect_to_read(home: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(
        home / FILE_NAME, isolation_level=None, cached_statements=256, check_same_thread=False
    )
    connection.execute("PRAGMA query_only = ON")
    return connection


class Store:
    def __init__(self, connection: sqlite3.Connection, home: Path) -> None:
        self.home = home
        self.execute = connection.execute
        self.execute_many = connection.executemany
        self.ledgers: dict[int, Ledger] = {}
        self.views: dict[tuple[object, ...], Any] = {}
        self._changed: set[int] = set()
        self._connection = connection
        self.last_id = self._saved_last_id = self.setting("last_id")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        writes_before = self._connection.total_changes
        self.execute("BEGIN")
        try:
            yield
            for project_id in self._changed:
                self.execute(
                    "UPDATE progress SET revision = revision + 1 WHERE project_id = ?", [project_id]
                )
            # Save the last id only along with other writes, so that reads work on a full disk.
            has_written = self._connection.total_changes != writes_before
            if has_written and self.last_id != self._saved_last_id:
                self.put_setting("last_id", self.last_id)
            self.execute("COMMIT")
            if has_written:
                self._saved_last_id = self.last_id
        except BaseException:
            self._connection.rollback()
            if self._connection.total_changes != writes_before:
                self.ledgers.clear()
                self.views.clear()
            raise
        finally:
            self._changed.clear()

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.execute(sql, values).fetchall()

    def row(self, sql: str, *values: object) -> Any:
        return self.execute(sql, values).fetchone()

    def value(self, sql: str, *values: object) -> Any:
        return (self.row(sql, *values) or (None,))[0]

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.execute(sql, values)]

    def insert(self, table: str, values: Sequence[object], verb: str = "INSERT") -> int:
        cursor = self.execute(f"{verb} INTO {table} VALUES ({marks(values)})", values)
        return cursor.lastrowid or 0

    def setting(self, name: str) -> int:
        return int(self.value("SELECT value FROM settings WHERE name = ?", name) or 0)

    def put_setting(self, name: str, value: int) -> None:
        self.insert("settings", (name, value), "REPLACE")

    def new_id(self, wanted: int = 0) -> int:
        """Turns, acts and items share one space of ids. An import keeps its ids where it can."""
        self.last_id = max(self.last_id + 1, wanted)
        return self.last_id

    def changed(self, project_id: int) -> None:
        """Notes a change. The commit then raises the project's revision, which expires caches."""
        self._changed.add(project_id)
        self.views.clear()

    @property
    def changed_projects(self) -> set[int]:
        """The ids of the projects that this transaction has changed."""
        return set(self._changed)

    def integrity_problems(self) -> list[str]:
        return [line for line in self.column("PRAGMA integrity_check(20)") if line != "ok"]


def marks(values: Iterable[object]) -> str:
    return ",".join("?" for _ in values)
