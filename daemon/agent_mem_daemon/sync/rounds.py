"""One round: read what is new, apply its erasures, write what changed, delete what is replaced."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import anyio
import msgspec

from agent_mem_daemon import clock
from agent_mem_daemon.capture.intake import Intake, Step
from agent_mem_daemon.capture.writing import Tally, Writer
from agent_mem_daemon.config import CaptureConfig
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.database import Database
from agent_mem_daemon.store.tables import projects, sync_log, timeline
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.store.tables.sync_log import Segment
from agent_mem_daemon.sync import erasing, receiving, records, sending, sighting
from agent_mem_daemon.sync.folder import PLACEHOLDER, File, Folder, looks
from agent_mem_daemon.sync.membership import Membership, this_machine
from agent_mem_daemon.sync.receiving import Receiver
from agent_mem_daemon.sync.records import Header
from agent_mem_daemon.sync.segments import Cause, Key, Unusable
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.repository import is_excluded

_SCREENED_BY = "sync_screened_by"


class Trouble(NamedTuple):
    file: str
    cause: Cause
    looks: str


def leaving(store: Store, uids: tuple[str, ...] | None, config: CaptureConfig) -> list[Project]:
    """The projects that this machine offers, besides those that have come to it."""
    chosen = projects.every(store) if uids is None else [projects.by_uid(store, u) for u in uids]
    return [p for p in chosen if p and not (p.root and is_excluded(p.root, config.exclude))]


class Round:
    def __init__(
        self,
        membership: Membership,
        folder: Folder,
        home: Path,
        database: Database,
        writer: Writer,
        config: CaptureConfig,
    ) -> None:
        self._membership, self._key, self._folder = membership, Key.parse(membership.key), folder
        self._database, self._writer, self._config = database, writer, config
        self._machine = this_machine(home)
        self._listing: dict[str, list[File]] = {}
        self._lost: set[str] = set()  # Segments that were read once, and are gone or damaged now.
        self.troubles: list[Trouble] = []
        self.received = Tally()
        self.sent = 0
        self.has_read = False

    async def receive(self, earlier: list[Trouble]) -> None:
        """A file that gave `earlier` trouble is not read again until it changes."""
        known = await self._database.run(self._prepare)
        self._listing = await self._folder.listing()
        self._lost = known.keys() - self._listing.keys()
        new = {
            name: files
            for name, files in self._listing.items()
            if name not in known or known[name].files != looks(files)
        }
        still = {trouble.looks: trouble for trouble in earlier if trouble.cause != "unreadable"}
        for name in [name for name in new if looks(new[name]) in still]:
            self._note(name, still[looks(new.pop(name))].cause, name in known)
        stopped = await self._read(new, known) if new else None
        if await self._database.read(sync_log.has_reviews):
            await self._writer.take_steps(_reviews(), Tally(), held=False)
        if stopped:
            raise stopped
        if lost := [known[name] for name in self._lost if known[name].retire_at == sync_log.NEVER]:
            await self._database.run(partial(self._replace, lost=lost))

    def _prepare(self, store: Store) -> dict[str, Segment]:
        if sync_log.membership(store) != self._membership.id:
            sync_log.start_over(store, self._membership.id)
        for project in leaving(store, self._membership.projects, self._config):
            sync_log.share(store, project.id)
        screening = crc32(msgspec.json.encode((self._config.exclude, self._config.pauses)))
        if store.setting(_SCREENED_BY) != screening:
            store.put_setting(_SCREENED_BY, screening)
            sync_log.read_again(store)
        return {segment.name: segment for segment in sync_log.segments(store)}

    async def _read(self, new: dict[str, list[File]], known: dict[str, Segment]) -> Refusal | None:
        """If the folder stops answering, what it gave until then is still taken in whole."""
        stopped = None
        held = sum(files[0].size for files in new.values()) > sending.FULL_BYTES // 4
        excluded = await anyio.to_thread.run_sync(receiving.excluded_repositories, self._config)
        taken: list[tuple[Receiver, str]] = []
        for name, files in new.items():
            try:
                content = await self._folder.read(self._key, files)
            except Unusable as failure:
                self._note(name, failure.cause, name in known)
                continue
            except Refusal as refusal:
                stopped = refusal
                break
            receiver = Receiver(name, self._machine.id, self._config, excluded, held)
            await self._writer.take_steps(receiver.steps(content), self.received, held)
            taken.append((receiver, looks(files)))
        acts = [(act, receiver) for receiver, _ in taken for act in receiver.acts]
        acts.sort(key=lambda entry: (entry[0].at, entry[0].rank))
        steps: list[Step] = [partial(receiver.take_act, record=act) for act, receiver in acts]
        steps += [partial(receiver.finish, files=files) for receiver, files in taken]
        if steps:
            self.has_read = True
            await self._writer.take_steps(iter(steps), self.received, held)
        for project_id in await self._database.read(sync_log.shared) if held and taken else ():
            while not await self._database.run(partial(timeline.release, project_id=project_id)):
                pass
        return stopped

    def _note(self, name: str, cause: Cause, was_read: bool) -> None:
        files = self._listing[name]
        if was_read and files[0].name.endswith(PLACEHOLDER):
            return
        self.troubles.append(Trouble(files[0].name, cause, looks(files)))
        if was_read and cause in ("incomplete", "damaged", "other_key"):
            self._lost.add(name)

    def _replace(self, store: Store, lost: list[Segment]) -> None:
        for segment in lost:
            receiving.retire_in_time(store, segment, self._machine.id)

    async def send(self, looks_back: int) -> bool:
        """Trees with turns in the last `looks_back` ms are looked at. True if it wrote a file."""
        database = self._database
        retired = await database.run(self._retired)
        has_news = await database.read(partial(sending.holds_any, source=None))
        header, is_unchanged = await self._header(looks_back or (clock.DAY if has_news else 0))
        # What has just changed may well change again, so it does not share a file with old records.
        written = await self._write_all(header, [None])
        written += await self._write_all(header, [segment.id for segment in retired])
        if not written and not (is_unchanged and await database.read(self._has_segment(retired))):
            written += await self._write(header, [])
        for segment in retired:
            files = self._listing.get(segment.name, [])
            await self._folder.delete(files)
            await database.run(partial(sync_log.remove_segment, segment_id=segment.id))
            self.troubles = [t for t in self.troubles if segment.name not in t.file]
        return bool(written)

    def _retired(self, store: Store) -> list[Segment]:
        """Another machine's segment stays if it holds records that this one could not send."""
        for segment in sync_log.segments(store, "files = '' AND retire_at = 0"):
            if segment.name not in self._listing and not sending.holds_any(store, segment.id):
                sync_log.remove_segment(store, segment.id)  # Or each failed write would leave one.
        sync_log.drop_machines(store, clock.now() - sending.ABANDONED_AFTER)
        for segment in sending.to_merge(store, self._machine.id):
            sync_log.retire(store, segment.id)
        return [
            segment
            for segment in sync_log.segments(store, "retire_at <= ?", clock.now())
            if segment.name in self._lost
            or segment.machine == self._machine.id
            or (segment.files and not segment.kept_out)
        ]

    async def _header(self, looks_back: int) -> tuple[Header, bool]:
        """And whether the last one said the same, within a day."""
        machine, name = self._machine
        headers = await self._database.read(records.machines)
        last = next((header for header in headers if header.machine == machine), None)
        seen = earlier = last.sightings if last else []
        if looks_back:
            since = clock.now() - looks_back
            worked = await self._database.read(lambda s: sighting.worked_in(s, machine, since))
            seen = await anyio.to_thread.run_sync(sighting.look_again, worked, earlier)
        is_limited = self._membership.projects is not None
        is_recent = last is not None and abs(clock.now() - last.written_at) < clock.DAY
        return Header(machine, name, 0, 0, is_limited, seen), is_recent and seen == earlier

    def _has_segment(self, retired: list[Segment]) -> Callable[[Store], bool]:
        """Any segment tells the others of this machine, and lets a new one test its key."""
        going = {segment.id for segment in retired}
        return lambda store: any(
            own.id not in going for own in sync_log.segments(store, "machine = ?", self._machine.id)
        )

    async def _write_all(self, header: Header, sources: list[int | None]) -> int:
        def holds_any(store: Store) -> bool:
            return any(sending.holds_any(store, source) for source in sources)

        written = 0
        while await self._database.read(holds_any):
            written += (size := await self._write(header, sources))
            if size < sending.FULL_BYTES:
                break
        return written

    async def _write(self, header: Header, sources: list[int | None]) -> int:
        draft = await self._database.run(lambda store: sending.fill(store, header, sources))
        file = await self._folder.write(self._key, draft.segment.name, draft.text)
        await self._database.run(
            lambda store: sync_log.update_segment(store, draft.segment.id, files=looks([file]))
        )
        self._database.used.set()
        self.sent += draft.turns_and_acts if sources == [None] else 0
        return len(draft.text)


def _reviews() -> Iterator[Step]:
    is_done = False

    def review_next(intake: Intake) -> None:
        nonlocal is_done
        if record_id := sync_log.next_review(intake.store):
            erasing.review(intake.store, record_id)
        else:
            is_done = True

    while not is_done:
        yield review_next
