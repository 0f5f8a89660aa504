"""The database thread. Each job is a plain function, run there whole in one transaction.

One connection serves reads, writes and checkpoints, so nobody ever meets a lock. Long work is cut
into short jobs, and calls take their turn between them.
"""

import logging
import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

import aiosqlite
import anyio

from agent_mem_daemon.store.connection import FILE_NAME, Store, connect
from agent_mem_protocol.errors import Unavailable

T = TypeVar("T")

_DAMAGED = (
    "is damaged, and was left as it is. Move it aside, then run `agent-mem import` on your latest "
    "export, or without arguments to read the hosts' history again"
)
_UNWRITABLE = "cannot be written. Check that its folder is writable and its disk has room"
_CAUSES = {
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full. Nothing stored was lost; free some space",
    sqlite3.SQLITE_READONLY: _UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
    sqlite3.SQLITE_IOERR: _UNWRITABLE,
    sqlite3.SQLITE_BUSY: "is locked by another program. Close that program",
}

log = logging.getLogger(__name__)


class _Thread(aiosqlite.Connection):
    """aiosqlite's worker, with one thread hop for each job instead of one for each statement.

    Its own connection is a placeholder: the real one must be replaceable while jobs are queued.
    """

    def __init__(self) -> None:
        super().__init__(lambda: sqlite3.connect(":memory:"), iter_chunk_size=1)

    async def run(self, job: Callable[[], T]) -> T:
        result: T = await self._execute(job)  # type: ignore[no-untyped-call]
        return result


class Database:
    def __init__(self, home: Path, on_open: Callable[[Store], None]) -> None:
        self.path = home / FILE_NAME
        self.last_error: str | None = None  # Stands until the database is written again.
        self._on_open = on_open
        self._starting = anyio.Lock()
        self._thread: _Thread | None = None
        self._open: tuple[sqlite3.Connection, Store] | None = None
        self._identity: tuple[int, ...] = ()

    @property
    def is_open(self) -> bool:
        return self._open is not None

    async def run(self, job: Callable[[Store], T]) -> T:
        """Returns once the job's writes are committed."""

        def in_transaction(store: Store) -> T:
            with store.transaction():
                return job(store)

        return await self.run_bare(in_transaction)

    async def run_bare(self, job: Callable[[Store], T]) -> T:
        """For a job that makes its own transactions."""
        if self._thread is None:
            with anyio.CancelScope(shield=True):
                async with self._starting:
                    self._thread = self._thread or cast(_Thread, await _Thread())
        assert self._thread
        return await self._thread.run(lambda: self._guarded(job))

    async def rest(self) -> None:
        """Once writes pause, move the log into the main file, which a power cut cannot undo."""

        def checkpoint(store: Store) -> None:
            store.execute("PRAGMA busy_timeout = 0")  # An outside reader must not stall us.
            store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            store.execute("PRAGMA busy_timeout = 5000")
            self._identity = self._file_identity()

        await self.run_bare(checkpoint)

    async def close(self) -> None:
        if self._thread:
            await self._thread.run(self._close)
            await self._thread.close()

    def _guarded(self, job: Callable[[Store], T]) -> T:
        try:
            return self._noting_recovery(job)
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code not in _CAUSES:
                raise
            if code != sqlite3.SQLITE_FULL:
                self._close()  # The next call opens it afresh, in case it was mended.
            raise self._failure(f"{self.path} {_CAUSES[code]} ({error})") from None

    def _noting_recovery(self, job: Callable[[Store], T]) -> T:
        connection, store = self._opened()
        writes_before = connection.total_changes
        result = job(store)
        if connection.total_changes != writes_before:
            self.last_error = None
        return result

    def _failure(self, reason: str) -> Unavailable:
        if reason != self.last_error:
            log.warning("%s", reason)
        self.last_error = reason
        return Unavailable(reason)

    def _opened(self) -> tuple[sqlite3.Connection, Store]:
        if self._open and self._is_replaced():
            self._close()
        if not self._open:
            try:
                connection = connect(self.path.parent)
            except Unavailable as error:
                raise self._failure(str(error)) from None
            except OSError as error:
                raise self._failure(f"{self.path} {_UNWRITABLE} ({error})") from None
            try:
                store = Store(connection, self.path.parent)
                self._on_open(store)
            except BaseException:
                connection.close()
                raise
            self._open, self._identity = (connection, store), self._file_identity()
        self._identity = self._identity[:1]  # The job may write, so only the inode stays known.
        return self._open

    def _is_replaced(self) -> bool:
        return self._file_identity()[: len(self._identity)] != self._identity

    def _file_identity(self) -> tuple[int, ...]:
        try:
            found = os.stat(self.path)
        except FileNotFoundError:
            return ()
        return found.st_ino, found.st_size, found.st_mtime_ns

    def _close(self) -> None:
        if self._open:
            if self._is_replaced():
                # Our log belongs to the old file. Left behind, it would be applied to the new one.
                with suppress(sqlite3.Error):
                    self._open[0].execute("PRAGMA wal_checkpoint(TRUNCATE)")
            self._open[0].close()
            self._open = None
