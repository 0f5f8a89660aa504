"""Bringing the hosts' transcripts into the record: as they grow, and before a call."""

import logging
import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import anyio

from agent_mem_daemon import clock
from agent_mem_daemon.capture import reading
from agent_mem_daemon.capture.gate import without_text
from agent_mem_daemon.capture.intake import Intake, Step
from agent_mem_daemon.capture.status import CaptureStatus
from agent_mem_daemon.capture.survey import Survey
from agent_mem_daemon.capture.writing import Tally, Writer
from agent_mem_daemon.config import ConfigFile
from agent_mem_daemon.hosts.reading.base import Source
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.model.turns import Turn
from agent_mem_daemon.signals import Signal
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.database import Database
from agent_mem_daemon.store.tables import cursors, projects, turns
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.repository import Place, locate

_FILES_FOLLOWED = 32
# A call waits for the files in use, and for older ones only while they are few and small.
_IN_USE_NS = 3600 * 10**9
_MOST_FILES_AWAITED = 100
_MOST_BYTES_AWAITED = 32 << 20
_QUICKLY_READ = 256 << 10  # Up to this many bytes are read without checking their project.
_LONGEST_WAIT_SECONDS = 5
_CALL_RECORD_BYTES = 256 << 10

log = logging.getLogger(__name__)


@dataclass
class _Followed:
    """A transcript being followed. Any caller may read its next slice, so none waits in a queue."""

    source: Source
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    pieces: reading.Pieces | None = None  # Set while a pass is under way.
    passes: int = 0
    latest: Turn | None = None  # Without its text, which may be paused or excluded.


class Transcripts:
    def __init__(self, database: Database, config: ConfigFile, writer: Writer) -> None:
        self.status = CaptureStatus(database.path.parent)
        self.survey = Survey({})
        self.is_watched = False
        self.has_news, self.has_backlog = Signal(), Signal()
        self._database, self._config, self._writer = database, config, writer
        self._swept_in = 0  # Which opening of the database our cursors came from.
        self._followed: dict[str, _Followed] = {}
        self._surveying = anyio.Lock()

    def roots(self) -> dict[str, str]:
        return self._config.current().capture.places()

    @property
    def is_swept(self) -> bool:
        return self._database.is_open and self._swept_in == self._database.openings

    async def catch_up(self, place: Place | None = None, only_own: bool = False) -> bool:
        """Read what a call must not miss. False if that would take too long.

        Failures go to the status, and from there to the pack.
        """
        if not (roots := self.roots()):
            self.survey.due.clear()
            return True
        async with self._surveying:
            if roots != self.survey.roots or not (self.is_swept and self.is_watched):
                await self._sweep(roots)
            else:
                self.survey.glance(place.top if place else None)
        deadline, due = time.monotonic() + _LONGEST_WAIT_SECONDS, self.in_use()
        if place and only_own and sum(map(self._unread_bytes, due)) > _QUICKLY_READ:
            due = await self._not_elsewhere(due, place)
        is_whole = all([await self._follow(path, deadline) for path in due])
        self._announce(due=self.survey.due.keys() - (due if is_whole else ()))
        return is_whole

    async def follow(self) -> None:
        while True:
            await self.has_news.wait()
            with suppress(Refusal):  # The next call meets the same fault, and reports it.
                if not self.is_swept or self.roots() != self.survey.roots:
                    await self.sweep()
                async with self._surveying:
                    self.survey.glance(
                        None
                    )  # A host's database changes in its WAL, which is not a transcript.
                for path in self.in_use():
                    await self._follow(path, float("inf"))
                self.has_backlog.set()
            self.publish()

    async def sweep(self) -> None:
        async with self._surveying:
            await self._sweep(self.roots())
        self._announce(self.survey.due.keys())

    async def glance(self) -> None:
        async with self._surveying:
            self.survey.glance(None)
        self._announce(self.survey.due.keys())

    async def notice(self, paths: list[str]) -> None:
        async with self._surveying:
            self.survey.notice(paths)
        if paths:
            self.has_news.set()

    def _announce(self, due: Collection[str]) -> None:
        if due:
            self.has_news.set()
        if due or self.survey.outdated:
            self.has_backlog.set()
        self.publish()

    async def _sweep(self, roots: dict[str, str]) -> None:
        survey = self.survey
        if roots != survey.roots or not self.is_swept:
            survey = Survey(roots)
            survey.cursors = await self._database.run(cursors.load)
            self._followed.clear()
        opening = self._database.openings
        if gone := await anyio.to_thread.run_sync(survey.sweep):
            with suppress(Refusal):
                await self._database.run(partial(cursors.drop, paths=gone))
            for path in gone:
                self.status.note(survey.cursors.pop(path).host, path, None)
            survey.is_tallied = False
        self.survey, self._swept_in = survey, opening

    def in_use(self) -> list[str]:
        """The changed files that are followed here, oldest first. The others are a backlog."""
        due = dict(self.survey.due)
        paths = sorted(due, key=lambda path: due[path][1])
        sizes = {path: self._unread_bytes(path) for path in paths}
        if len(paths) > _MOST_FILES_AWAITED or sum(sizes.values()) > _MOST_BYTES_AWAITED:
            since = time.time_ns() - _IN_USE_NS
            paths = [path for path in paths[-_FILES_FOLLOWED:] if due[path][1][0] > since]
        # Leave a host's large database to the backlog, since it holds all its history.
        return [p for p in paths if due[p][1][1] or sizes[p] < _MOST_BYTES_AWAITED // 4]

    def _unread_bytes(self, path: str) -> int:
        cursor, (_, stamp) = (
            self.survey.cursors.get(path),
            self.survey.due.get(path, ("", (0, 0, 0))),
        )
        if cursor:
            return abs(stamp[1] - cursor.stamp[1]) if path in self._followed else stamp[1]
        with suppress(OSError):
            return stamp[1] or os.path.getsize(path)
        return 0

    async def _not_elsewhere(self, paths: list[str], place: Place) -> list[str]:
        """The paths, without those that are known to be another project's."""
        due, known = dict(self.survey.due), self.survey.cursors

        def place_of(path: str) -> Place | None:
            with suppress(Refusal, OSError, KeyError, ValueError):
                folder = known[path].cwd if path in known else reading.folder_of(due[path][0], path)
                return locate(folder) if folder and os.path.isdir(folder) else None
            return None

        def is_elsewhere(store: Store, there: Place | None) -> bool:
            if not there or there.root == place.root:
                return False
            own = projects.find(store, place)
            return not own or projects.find(store, there) != own

        places = await anyio.to_thread.run_sync(lambda: [*map(place_of, paths)])
        others = await self._database.read(lambda s: {p for p in {*places} if is_elsewhere(s, p)})
        return [path for path, there in zip(paths, places, strict=True) if there not in others]

    async def _follow(self, path: str, deadline: float) -> bool:
        """Reads the file to its present end. False if the deadline came first."""
        if not (due := self.survey.due.get(path)):
            return True
        followed = self._followed.pop(path, None) or self._begin_following(path, *due)
        self._followed[path] = followed
        if len(self._followed) > _FILES_FOLLOWED:
            del self._followed[next(iter(self._followed))]
        # A pass that is under way may have looked before the latest lines were written.
        enough = followed.passes + 1 + (followed.pieces is not None)
        while time.monotonic() < deadline:
            async with followed.lock:
                if followed.passes >= enough or self._followed.get(path) is not followed:
                    return True
                if followed.pieces is None and path not in self.survey.due:
                    return True
                with self.noting_errors(path, followed.source.host, followed.source.cwd):
                    await self._read_slice(followed)
        return False

    def _begin_following(self, path: str, host: str, stamp: cursors.Stamp) -> _Followed:
        known = self.survey.cursors.get(path)
        is_current = known and known.stamp != stamp and known.stamp[2] == stamp[2]
        source = HOSTS[host].source(path, known.stamp[0] if known and is_current else 0)
        # A database yields only what changed, so carry over whether it had turns.
        source.has_turns = bool(known and is_current and known.has_turns and not stamp[1])
        return _Followed(source)

    async def _read_slice(self, followed: _Followed) -> None:
        source, tally = followed.source, Tally()
        try:
            followed.pieces = followed.pieces or reading.read(
                source, self._config.current().capture
            )
            pieces, end = await self._writer.read_some(followed.pieces)
            steps = await self._writer.steps_of(pieces, source.host, None, is_live=True)
            steps += [self.saving(source.path, end.cursor)] if end else []
            await self._writer.take_steps(iter(steps), tally, held=False)
        except BaseException:  # What was read and not stored has to be read again.
            self._followed.pop(source.path, None)
            raise
        for each in (each for piece in pieces for each in piece.turns if not each.turn.delegated):
            followed.latest = without_text(each.turn)
        if tally.stored:
            self.status.captured(source.host)
        if end:
            followed.pieces, followed.passes = None, followed.passes + 1
            self.was_read(source.path, end.cursor)

    def saving(self, path: str, cursor: cursors.Cursor) -> Step:
        opening = self._swept_in

        def save(intake: Intake) -> None:
            if opening == self._database.openings:  # Skip it if the database was reopened.
                cursors.save(intake.store, path, cursor)

        return save

    def was_read(self, path: str, cursor: cursors.Cursor) -> None:
        previous = self.survey.cursors.get(path)
        if previous and (
            cursor.stamp[1] < previous.stamp[1] or cursor.stamp[2] != previous.stamp[2]
        ):
            log.info("%s was truncated or replaced; what it held before stays stored", path)
        self.survey.is_tallied &= not self.status.hosts[cursor.host].unreadable_files
        self.survey.was_read(path, cursor)

    @contextmanager
    def noting_errors(self, path: str, host: str, cwd: str | None = None) -> Iterator[None]:
        """Reports errors in the status. After a temporary one the file stays due, to be retried."""
        error = None
        try:
            yield
        except FileNotFoundError:
            self.survey.due.pop(path, None)
        except Refusal as problem:
            error = str(problem)
        except OSError as problem:
            error = f"cannot read {path}: {problem.strerror}"
        except Exception:
            log.exception("could not read %s", path)
            error = f"could not read {path}; see `agent-mem-daemon logs`"
            self.survey.due.pop(path, None)
        known = self.survey.cursors.get(path)
        self.status.note(host, path, error, cwd or (known.cwd if known else None))

    def latest_turns(self, host: str | None) -> list[Turn]:
        """The latest turn of each session in use, without its text."""
        found = (each.latest for each in self._followed.values() if each.latest)
        return [turn for turn in found if host in (None, turn.runtime)]

    def folders_calling(self, host: str, tool: str) -> set[str]:
        """Those of the sessions that await this tool, or else of all that are in mid-turn."""
        since = (clock.now() - turns.QUIET) * 10**6
        in_use = [
            each
            for path, each in self._followed.items()
            if each.source.host == host
            and path in self.survey.cursors
            and self.survey.cursors[path].stamp[0] > since
        ]
        calling = [f for f in in_use if any(t.endswith(tool) for t in f.source.awaited_tools)]
        running = [each for each in in_use if each.latest and not each.latest.ended]
        return {each.source.cwd for each in calling or running if each.source.cwd}

    def session_calling(self, host: str | None, tool: str, call_id: str | None) -> str | None:
        """Which of several running sessions made a call, by its id or tool in their transcripts."""
        running = [
            (turn, path)
            for path, followed in self._followed.items()
            if (turn := followed.latest) and turn.runtime == host and not turn.ended
        ]
        running.sort(key=lambda entry: -entry[0].active_at)
        for turn, path in running if len(running) > 1 else ():
            with suppress(OSError), open(path, "rb") as file:
                file.seek(max(0, os.path.getsize(path) - _CALL_RECORD_BYTES))
                end = file.read() if call_id else file.read().rstrip().rpartition(b"\n")[2]
                if (call_id or f'{tool}"').encode() in end:
                    return turn.session
        return None

    def publish(self) -> None:
        if self._swept_in and not self.survey.is_tallied:
            self.survey.is_tallied = True
            self.status.tally(self.survey)
        self.status.save()
