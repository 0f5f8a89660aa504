"""Reading many whole transcripts: an import, or history that no call waits for."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from agent_mem_daemon.capture import reading
from agent_mem_daemon.capture.transcripts import Transcripts
from agent_mem_daemon.capture.worker_process import Job
from agent_mem_daemon.capture.workers import Workers
from agent_mem_daemon.capture.writing import Tally, Writer
from agent_mem_daemon.config import ConfigFile
from agent_mem_daemon.derivation import fold
from agent_mem_daemon.store.database import Database
from agent_mem_protocol.errors import Refusal, Unavailable
from agent_mem_protocol.repository import is_within


class Backlog:
    def __init__(
        self, database: Database, config: ConfigFile, writer: Writer, transcripts: Transcripts
    ) -> None:
        self._database, self._config = database, config
        self._writer, self._transcripts = writer, transcripts
        self._imports = 0

    async def run(self) -> None:
        while True:
            await self._transcripts.has_backlog.wait()
            with suppress(Refusal):  # The next call meets the same fault, and reports it.
                if self._transcripts.is_swept and not self._imports:
                    await self._read(list(self._waiting()))

    def _waiting(self) -> Iterator[tuple[str, str]]:
        """The unread files, oldest first. Then those that an older reader read, newest first."""
        survey = self._transcripts.survey
        due = dict(survey.due)
        for path in sorted(due.keys() - self._transcripts.in_use(), key=lambda path: due[path][1]):
            yield path, due[path][0]
        known = (survey.outdated & survey.cursors.keys()) - due.keys()
        for path in sorted(known, key=lambda path: survey.cursors[path].stamp, reverse=True):
            yield path, survey.cursors[path].host

    async def _read(self, files: list[tuple[str, str]]) -> None:
        with self._workers(files) as workers:
            for path, host in files:
                if self._imports:  # Leave the files to the import, which reports what it adds.
                    break
                self._transcripts.survey.outdated.discard(path)
                with self._transcripts.noting_errors(path, host):
                    await self._store(await workers.next(), path, host, None, Tally())
        self._transcripts.publish()

    async def import_files(
        self, files: list[tuple[str, str]], folder: str | None, tally: Tally
    ) -> dict[str, Exception]:
        """Imports each pair of path and host. Returns the errors by path."""
        errors: dict[str, Exception] = {}
        self._imports += 1
        try:
            with self._workers(files) as workers:
                if self._transcripts.roots() and not folder:
                    await self._transcripts.sweep()  # First, or it would miss the cursors we save.
                reached = 0
                for path, host in files:
                    await self._fold_while_waiting(workers, tally, reached)
                    try:
                        reached = await self._import(
                            await workers.next(), path, host, folder, tally
                        )
                    except Unavailable:
                        raise
                    except (Refusal, OSError) as error:
                        errors[path] = error
        finally:
            self._imports -= 1
            self._transcripts.publish()
        return errors

    async def _import(
        self, pieces: reading.Pieces, path: str, host: str, folder: str | None, tally: Tally
    ) -> int:
        end, began_at = await self._store(pieces, path, host, folder, tally)
        tally.skipped += end.cursor.skipped
        if end.cursor.has_turns and not (end.names_folder or folder):
            raise Refusal("it does not say which folder it was recorded in; give --project DIR")
        return began_at

    async def _fold_while_waiting(self, workers: Workers, tally: Tally, before: int) -> None:
        """Folds turns older than `before` while the workers read. Files come oldest first."""
        days = self._config.current().memory.dormant_after_days
        for project_id in tally.project_ids:
            job = partial(
                fold.advance_early, project_id=project_id, dormant_days=days, before=before
            )
            while workers.is_busy and not await self._database.run(job):
                pass

    def _workers(self, files: list[tuple[str, str]]) -> Workers:
        config, size = self._config.current().capture, 0
        for path, _ in files:
            with suppress(OSError):
                size += os.path.getsize(path)
        return Workers((Job(path, host, config) for path, host in files), size)

    async def _store(
        self, pieces: reading.Pieces, path: str, host: str, folder: str | None, tally: Tally
    ) -> tuple[reading.End, int]:
        """Stores one file's pieces. Returns its `End`, and when its first turn began."""
        transcripts, stored_before = self._transcripts, tally.stored
        is_live = not folder and any(is_within(path, root) for root in transcripts.roots())
        end, began_at = None, 0
        while not end:
            some, end = await self._writer.read_some(pieces)
            starts = (each.turn.started_at for piece in some for each in piece.turns)
            began_at = began_at or next(starts, 0)
            steps = await self._writer.steps_of(some, host, folder, is_live)
            steps += [transcripts.saving(path, end.cursor)] if end and is_live else []
            await self._writer.take_steps(iter(steps), tally)
        if is_live:
            transcripts.was_read(path, end.cursor)
        if tally.stored > stored_before:
            transcripts.status.captured(host)
        return end, began_at
