"""Sync through a folder: starting, joining and leaving one, a round on request, and its state."""

from contextlib import suppress
from typing import Literal

import anyio
from msgspec import Struct

from agent_mem_daemon import clock
from agent_mem_daemon.model.markup import one_line
from agent_mem_daemon.operations.call import Caller
from agent_mem_daemon.operations.governance.forgetting import clear_traces
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.erasing import erasure_file, scrubbing
from agent_mem_daemon.store.tables import projects, sync_log
from agent_mem_daemon.sync import erasing, membership, records, rounds
from agent_mem_daemon.sync.membership import Membership
from agent_mem_daemon.sync.segments import Cause, Key
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal

_FIRST_ROUND_SECONDS = 3
_CLOCK_SLACK = 5 * clock.MINUTE
_ADVICE: dict[Cause, str] = {
    "incomplete": "has not fully arrived, and is waited for",
    "unreadable": "cannot be read. Check its permissions, and that it is kept on this device",
    "damaged": "is damaged. If it stays so, delete it: the machine that wrote it sends it again",
    "newer": "has a newer format, and waits. Upgrade agent-mem on this machine",
    "other_key": "was written with another key, and is left alone. Give each sync its own folder",
}


class Setup(Struct):
    folder: str  # Absolute.
    project_keys: list[str] = []
    is_preview: bool = False


class Join(Struct):
    folder: str
    key: str
    is_preview: bool = False


class Offer(Struct):
    folder: str
    is_limited: bool  # If false, projects made later are synced too.
    project_keys: list[str]  # The projects that this machine will send.


@operation(writes=True)
async def sync_setup(service: Service, caller: Caller, arguments: Setup, _: str | None) -> Offer:
    service.sync.require_off()
    keys = arguments.project_keys
    chosen = await service.read(
        caller, lambda call: tuple(projects.require(call.store, key).uid for key in keys)
    )
    if not arguments.is_preview:
        await service.sync.create(arguments.folder, chosen or None)
    return await _offer(service, arguments.folder, chosen or None)


@operation(writes=True)
async def sync_join(service: Service, caller: Caller, arguments: Join, _: str | None) -> Offer:
    service.sync.require_off()
    key = Key.parse(arguments.key)
    header = await service.sync.first_header(arguments.folder, key)
    offer = await _offer(service, arguments.folder, uids := () if header.is_limited else None)
    if not arguments.is_preview:
        service.sync.turn_on(Membership(offer.folder, key.text, uids))
    return offer


async def _offer(service: Service, folder: str, uids: tuple[str, ...] | None) -> Offer:
    config = service.config().capture
    leaving = await service.database.run(lambda store: rounds.leaving(store, uids, config))
    path = str(service.sync.folder_in(folder).path)
    return Offer(path, uids is not None, [project.key for project in leaving])


class Left(Struct):
    folder: str | None


@operation(writes=True)
async def sync_off(
    service: Service, caller: Caller, arguments: tool.Nothing, _: str | None
) -> Left:
    folder = None
    with suppress(Refusal):
        folder = joined.folder if (joined := membership.load(service.home)) else None
    await service.sync.turn_off()
    return Left(folder)


class MachineStatus(Struct):
    id: str
    name: str
    is_this: bool
    last_heard_at: str  # When it last wrote, by its own clock.
    clock_ahead_minutes: int  # A lower bound. 0 unless its last write is dated in our future.


class FileStatus(Struct):
    name: str
    cause: Cause
    detail: str


class Status(Struct, kw_only=True):
    state: Literal["off", "ok", "waiting", "problem"]
    folder: str | None = None
    problem: str | None = None  # Why the last round could not be done.
    last_synced_at: str | None = None
    is_limited: bool = False
    project_keys: list[str] = []
    machines: list[MachineStatus] = []
    unsent: int = 0  # Turns and acts.
    kept_out: int = 0  # Records refused by this machine's exclusions, pauses and cutoffs.
    segment_count: int = 0
    files: list[FileStatus] = []  # The files that could not be read.


@operation()
async def sync_status(
    service: Service, caller: Caller, arguments: tool.Nothing, _: str | None
) -> Status:
    """As of the last round, so that a folder that hangs does not hold it up."""
    if not (joined := membership.load(service.home)):
        return Status(state="off")
    engine, own = service.sync, membership.this_machine(service.home)
    with anyio.move_on_after(_FIRST_ROUND_SECONDS):
        await engine.tried.wait()
    files = [FileStatus(one_line(t.file), t.cause, _ADVICE[t.cause]) for t in engine.troubles]
    is_bad = engine.problem or any(file.cause != "incomplete" for file in files)

    def read(store: Store) -> Status:
        segments = sync_log.segments(store)
        return Status(
            state="problem" if is_bad else "waiting" if files or not engine.synced_at else "ok",
            folder=joined.folder,
            problem=engine.problem,
            last_synced_at=clock.iso(engine.synced_at) if engine.synced_at else None,
            is_limited=joined.projects is not None,
            project_keys=[projects.by_id(store, each).key for each in sync_log.shared(store)],
            machines=[_machine(header, own.id) for header in records.machines(store)],
            unsent=sync_log.unsent_count(store),
            kept_out=sum(segment.kept_out for segment in segments),
            segment_count=len(segments),
            files=files,
        )

    return await service.database.read(read)


def _machine(header: records.Header, own_id: str) -> MachineStatus:
    lead = header.written_at - clock.now()
    return MachineStatus(
        header.machine,
        one_line(header.name),
        header.machine == own_id,
        clock.iso(header.written_at),
        lead // clock.MINUTE if lead > _CLOCK_SLACK else 0,
    )


class Now(Struct):
    is_routine: bool = False  # A background round, which puts off what can wait.


class Synced(Struct):
    sent: int  # Turns and acts.
    received: int


@operation(writes=True)
async def sync_now(service: Service, caller: Caller, arguments: Now, _: str | None) -> Synced:
    database, is_routine = service.database, arguments.is_routine
    if not is_routine:
        await service.read(caller, lambda call: None)  # Reads what the transcripts have gained.
    done = await service.sync.run(is_routine)
    emptied = await database.read(erasing.emptied) if done.has_read or not is_routine else []
    if emptied or (not is_routine and await database.read(scrubbing.is_due)):
        await database.run(erasure_file.save)
        await clear_traces(service, emptied)
    if emptied:  # Segments still name those projects.
        await service.sync.run(is_routine)
    return Synced(done.sent, done.received.stored + done.received.acts_added)
