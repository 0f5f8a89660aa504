"""Bringing transcripts into the record: live, before a call, and on request."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
import msgspec
from msgspec import Struct

from agent_mem_daemon.capture.intake import Intake
from agent_mem_daemon.capture.status import CaptureStatus
from agent_mem_daemon.capture.survey import Survey
from agent_mem_daemon.config import Config
from agent_mem_daemon.derivation.fold import SLICE_SECONDS
from agent_mem_daemon.hosts.reading.base import Batch, Source
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.store import cursors
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.database import Database
from agent_mem_protocol import VERSION
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.repository import is_within

_TAILS_KEPT = 32
# A call waits for the files in use, and for older ones only while they are few and small.
_IN_USE_NS = 3600 * 10**9
_MOST_FILES_AWAITED = 100
_MOST_BYTES_AWAITED = 32 * 1024 * 1024

log = logging.getLogger(__name__)


class Tally(Struct):
    turns_added: int = 0
    turns_updated: int = 0
    turns_refused: int = 0  # Excluded, paused or forgotten.
    acts_added: int = 0
    skipped: int = 0
    project_ids: set[int] = set()

    def add(self, intake: Intake) -> None:
        self.turns_added += intake.outcomes["added"]
        self.turns_updated += intake.outcomes["updated"]
        self.turns_refused += intake.outcomes["refused"]
        self.acts_added += intake.acts_added
        self.skipped += intake.skipped
        self.project_ids |= intake.project_ids

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


class Transcripts:
    def __init__(
        self, database: Database, config: Callable[[], Config], on_stored: Callable[[bool], None]
    ) -> None:
        """`on_stored` is told whether the turns were held back from the fold."""
        self.status = CaptureStatus(database.path.parent)
        self.survey = Survey({})
        self.is_watched = False
        self._database = database
        self._config = config
        self._on_stored = on_stored
        self.is_swept = False
        self._is_tallied = True
        self._tails: dict[str, Source] = {}
        self._reading = anyio.Lock()

    def roots(self) -> dict[str, str]:
        return self._config().capture.places()

    def start_over(self) -> None:
        """The database was opened afresh, and may not be the one that our cursors came from."""
        self.is_swept = False

    async def catch_up(self, project_root: str | None = None) -> None:
        """Read what a call must not miss. Failures go to the status, and from there to the pack."""
        if not (roots := self.roots()):
            self.survey.due.clear()
            return
        async with self._reading:
            if not self._database.is_open:
                self.start_over()
            if roots != self.survey.roots or not (self.is_swept and self.is_watched):
                await self._sweep(roots)
            else:
                self.survey.glance(project_root)
            if due := self._awaited():
                for path in due:
                    await self._read_due(path, held=False)
                self.publish()

    async def sweep(self) -> None:
        async with self._reading:
            await self._sweep(self.roots())

    async def glance(self) -> None:
        async with self._reading:
            self.survey.glance(None)

    async def notice(self, paths: list[str]) -> None:
        async with self._reading:
            self.survey.notice(paths)

    async def read_backlog(self) -> None:
        for path in sorted(self.survey.due, key=lambda path: self.survey.due[path][1]):
            await self._read_due(path, held=True)  # Without the lock, which calls wait for.
        await self._read_outdated()
        self.publish()

    async def _read_outdated(self) -> None:
        """Newest first, since the pack tells of those. No call waits for them."""
        survey = self.survey
        known = survey.outdated & survey.cursors.keys()
        for path in sorted(known, key=lambda path: survey.cursors[path].stamp, reverse=True):
            if path in survey.outdated and (cursor := survey.cursors.get(path)):
                survey.outdated.discard(path)
                await self._read_noting_errors(path, cursor.host, cursor.stamp, held=True)

    async def import_file(self, path: str, host: str, folder: str | None, tally: Tally) -> None:
        tail = HOSTS[host].source(path)
        roots = self.roots()
        is_live = folder is None and any(is_within(path, root) for root in roots)
        if is_live and (roots != self.survey.roots or not self.is_swept):
            await self.sweep()  # A later survey would miss this cursor, and read the file again.
        await self._read(tail, tally, held=True, folder=folder, keep_cursor=is_live)
        tally.skipped += tail.skipped
        if is_live:
            self.survey.due.pop(path, None)
            self.survey.look_at([path])
            self.publish()
        if tail.has_turns and not (tail.names_folder or folder):
            raise Refusal("it does not say which folder it was recorded in; give --project DIR")

    async def _sweep(self, roots: dict[str, str]) -> None:
        survey = self.survey
        if roots != survey.roots or not self.is_swept:
            survey = Survey(roots)
            survey.cursors = await self._database.run(cursors.load)
            self._tails.clear()
            self._is_tallied = False
        if gone := await anyio.to_thread.run_sync(survey.sweep):
            with suppress(Refusal):
                await self._database.run(partial(cursors.drop, paths=gone))
            for path in gone:
                self.status.note(survey.cursors.pop(path).host, path, None)
                self._is_tallied = False
        self.survey, self.is_swept = survey, True
        self.publish()

    def _awaited(self) -> list[str]:
        newest_first = sorted(self.survey.due.items(), key=lambda due: due[1][1], reverse=True)
        size = sum(stamp[1] for _, (_, stamp) in newest_first)
        if len(newest_first) > _MOST_FILES_AWAITED or size > _MOST_BYTES_AWAITED:
            since = time.time_ns() - _IN_USE_NS
            newest_first = [due for due in newest_first[:_TAILS_KEPT] if due[1][1][0] > since]
        return [path for path, _ in reversed(newest_first)]

    async def _read_due(self, path: str, held: bool) -> None:
        if due := self.survey.due.pop(path, None):
            await self._read_noting_errors(path, *due, held)

    async def _read_noting_errors(
        self, path: str, host: str, stamp: cursors.Stamp, held: bool
    ) -> None:
        error = None
        if (known := self.survey.cursors.get(path)) and _was_rewritten(known.stamp, stamp):
            log.info("%s was truncated or replaced; what it held before stays stored", path)
        is_current = known and known.stamp != stamp and known.stamp[2] == stamp[2]
        read_until = known.stamp[0] if known and is_current else 0
        tail = self._tails.pop(path, None) or HOSTS[host].source(path, read_until)
        try:
            await self._read(tail, Tally(), held, folder=None, keep_cursor=True)
        except FileNotFoundError:
            pass
        except (Refusal, OSError) as problem:
            error = (
                str(problem)
                if isinstance(problem, Refusal)
                else f"cannot read {path}: {problem.strerror}"
            )
            self.survey.due[path] = host, stamp
        except Exception:
            log.exception("could not read %s", path)
            error = f"could not read {path}; see `agent-mem-daemon logs`"
        else:
            if not held:
                self._tails[path] = tail
            if len(self._tails) > _TAILS_KEPT:
                del self._tails[next(iter(self._tails))]
        self.status.note(host, path, error, tail.cwd or (known.cwd if known else None))

    async def _read(
        self, tail: Source, tally: Tally, held: bool, folder: str | None, keep_cursor: bool
    ) -> None:
        stamp = cursors.stamp(tail.path)
        stored_before = tally.turns_added + tally.turns_updated

        def store_slice(store: Store, batches: Iterator[Batch]) -> cursors.Cursor | None:
            intake = Intake(store, config, held)
            deadline = time.monotonic() + SLICE_SECONDS
            cursor = None
            for batch in batches:
                intake.take(batch, tail.host, folder)
                if time.monotonic() > deadline:
                    break
            else:
                counts = (tail.lines, tail.skipped, tail.has_turns)
                cursor = cursors.Cursor(
                    tail.host, stamp, VERSION, *counts, tail.cwd, HOSTS[tail.host].reader_version
                )
                if keep_cursor:
                    cursors.save(store, tail.path, cursor)
            tally.add(intake)
            return cursor

        batches, cursor = tail.batches(), None
        try:
            while not cursor:
                config = self._config().capture
                cursor = await self._database.run(partial(store_slice, batches=batches))
                self._on_stored(held)
        finally:
            with suppress(ValueError):  # A cancelled job may still be inside it.
                batches.close()
        if keep_cursor:
            previous = self.survey.cursors.get(tail.path)
            self._is_tallied &= not (
                cursor.skipped or cursor.is_unreadable or (previous and previous.skipped)
            )
            self._is_tallied &= not self.status.hosts[tail.host].unreadable_files
            self.survey.was_read(tail.path, cursor)
        if tally.turns_added + tally.turns_updated > stored_before:
            self.status.captured(tail.host)

    def publish(self) -> None:
        if not self._is_tallied:
            self.status.tally(self.survey.cursors)
            self._is_tallied = True
        self.status.save()


def _was_rewritten(before: cursors.Stamp, now: cursors.Stamp) -> bool:
    return now[1] < before[1] or now[2] != before[2]
