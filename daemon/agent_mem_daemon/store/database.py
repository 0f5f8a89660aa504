"""The database's two threads. Each job is a plain function, run whole in one transaction.

Long work is cut into short jobs on the writer. The reader has a connection of its own, so a read
sees the latest commit and waits for none of them.
"""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

import aiosqlite
import anyio

from agent_mem_daemon.signals import Signal
from agent_mem_daemon.store.connection import FILE_NAME, Store, connect, connect_to_read
from agent_mem_daemon.store.erasing import erasure_file
from agent_mem_protocol.errors import Unavailable

T = TypeVar("T")

_WAITS_FOR_READER_SECONDS = 0.08
_DAMAGED = (
    "is damaged, and was left as it is. Move it aside, then run `agent-mem import` on your latest "
    "export, or without arguments to read the hosts' history again. What was forgotten stays out"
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


class _Thread:
    """aiosqlite's worker, with one thread hop for each job instead of one for each statement.

    A job runs as an SQL function of an empty database, because the real connection has to be
    replaceable while jobs are queued.
    """

    def __init__(self) -> None:
        self._starting = anyio.Lock()
        self._worker: aiosqlite.Connection | None = None
        self._jobs: dict[int, Callable[[], None]] = {}
        self._numbers = count()

    @property
    def is_started(self) -> bool:
        return self._worker is not None

    async def run(self, job: Callable[[], T]) -> T:
        outcome: Future[T] = Future()

        def run_job() -> None:
            try:
                outcome.set_result(job())
            except BaseException as error:  # SQLite would replace it with one of its own.
                outcome.set_exception(error)

        worker = self._worker or await self._start()
        self._jobs[number := next(self._numbers)] = run_job
        await worker.execute_fetchall("SELECT job(?)", [number])
        return outcome.result()

    async def _start(self) -> aiosqlite.Connection:
        with anyio.CancelScope(shield=True):
            async with self._starting:
                if not self._worker:
                    worker = await aiosqlite.connect(":memory:")
                    await worker.create_function("job", 1, lambda n: self._jobs.pop(n)())
                    self._worker = worker
        assert self._worker
        return self._worker

    async def stop(self) -> None:
        if self._worker:
            await self._worker.close()


class Database:
    def __init__(self, home: Path, on_open: Callable[[Store], None]) -> None:
        self.path = home / FILE_NAME
        self.last_error: str | None = None  # Cleared by the next successful write.
        self.openings = 0  # Counts openings, since the file may have been replaced between two.
        self.used = Signal()
        self._on_open = on_open
        self._writer, self._reader = _Thread(), _Thread()
        self._open: tuple[sqlite3.Connection, Store] | None = None
        self._open_to_read: tuple[sqlite3.Connection, Store] | None = None
        self._reading = threading.Lock()  # Held during a read, so the writer cannot close it.
        self._identity: tuple[int, ...] = ()

    @property
    def is_open(self) -> bool:
        return self._open is not None

    async def read(self, job: Callable[[Store], T]) -> T:
        """For a job that writes nothing."""

        def on_reader() -> list[T]:
            with self._reading:
                if not self._open or self._is_replaced():
                    return []
                if not self._open_to_read:
                    connection = connect_to_read(self.path.parent)
                    self._open_to_read = connection, Store(connection, self.path.parent)
                store = self._open_to_read[1]
                with store.transaction():
                    return [job(store)]

        with suppress(sqlite3.DatabaseError):
            for result in await self._reader.run(on_reader):
                return result
        return await self.run(job)  # The writer opens the file, or says what is wrong with it.

    async def run(self, job: Callable[[Store], T]) -> T:
        """Returns once the job's writes are committed."""

        def in_transaction(store: Store) -> T:
            with store.transaction():
                return job(store)

        return await self.run_bare(in_transaction)

    async def run_bare(self, job: Callable[[Store], T]) -> T:
        """For a job that makes its own transactions."""
        return await self._writer.run(lambda: self._guarded(job))

    async def rest(self) -> None:
        """Once writes pause, move the log into the main file, which a power cut cannot undo."""

        def checkpoint(store: Store) -> None:
            store.execute("PRAGMA busy_timeout = 0")  # An outside reader must not stall us.
            store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            store.execute("PRAGMA busy_timeout = 5000")
            self._identity = self._file_identity()

        await self.run_bare(checkpoint)

    async def close(self) -> None:
        if self._writer.is_started:
            await self._writer.run(self._close)
        await self._reader.stop()
        await self._writer.stop()

    def wait_for_reader(self) -> None:
        """Waits briefly for a read in progress, which is very slow if it competes for the GIL."""
        if self._reading.acquire(timeout=_WAITS_FOR_READER_SECONDS):
            self._reading.release()

    def _guarded(self, job: Callable[[Store], T]) -> T:
        self.wait_for_reader()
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
                with store.transaction():
                    erasure_file.recover(store)
                self._on_open(store)
            except BaseException:
                connection.close()
                raise
            self.openings += 1
            self._open, self._identity = (connection, store), self._file_identity()
        self._identity = self._identity[:1]  # The job may change the size and time.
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
        with self._reading:
            if self._open_to_read:
                self._open_to_read[0].close()
            if self._open:
                if self._is_replaced():
                    # Empty our WAL, or SQLite would apply it to the file that replaced ours.
                    with suppress(sqlite3.Error):
                        self._open[0].execute("PRAGMA wal_checkpoint(TRUNCATE)")
                self._open[0].close()
            self._open = self._open_to_read = None
