"""Turns that are sent to us: generic events and Codex's notify."""

import time
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import asdict

from agent_mem_daemon.capture.events import read_event
from agent_mem_daemon.capture.intake import Intake
from agent_mem_daemon.capture.writing import Tally
from agent_mem_daemon.derivation import fold
from agent_mem_daemon.hosts.codex.reader import typed_text
from agent_mem_daemon.model.items import HIDDEN, clip
from agent_mem_daemon.operations.call import Call, Caller, Json
from agent_mem_daemon.operations.results import Result
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import items, projects, timeline, turns
from agent_mem_protocol import jsontext
from agent_mem_protocol.errors import Refusal, Unavailable


class Lines(Struct):
    lines: list[tuple[int, str]]  # Each with its number in the caller's file.


class LineError(Result):
    line: int
    error: str


class Ingested(Tally, kw_only=True):
    errors: list[LineError]


@operation(writes=True)
async def ingest(service: Service, caller: Caller, arguments: Lines, _: str | None) -> Ingested:
    """The turns are held back from the fold until `settle`, since more may follow in any order."""
    tally, errors = Tally(), []

    def take(intake: Intake, number: int, line: str) -> None:
        try:
            event, turn = read_event(jsontext.decode(line.encode()))
            intake.admit(turn, "event", key=event.project_key)
        except (Refusal, ValueError) as error:
            errors.append(LineError(number, str(error)))

    steps = (partial(take, number=number, line=line) for number, line in arguments.lines)
    await service.writer.take_steps(steps, tally)
    return Ingested(**asdict(tally), errors=errors)


class Projects(Struct):
    project_ids: list[int]


class Settled(Result):
    settled: bool
    remaining: int


@operation(writes=True)
async def settle(service: Service, caller: Caller, arguments: Projects, _: str | None) -> Settled:
    """Fold in what was ingested or imported, for half a second. Says how many events remain."""
    days, deadline = service.config().memory.dormant_after_days, time.monotonic() + 0.5

    def advance(store: Store) -> bool:
        return all(
            timeline.release(store, project_id) and fold.advance(store, project_id, days)
            for project_id in arguments.project_ids
        )

    def remaining(store: Store) -> int:
        return sum(timeline.unfolded_count(store, each) for each in arguments.project_ids)

    service.database.used.set()
    while not await service.database.run(advance):
        if time.monotonic() > deadline:
            return Settled(False, await service.database.run(remaining))
    return Settled(True, 0)


class OneEvent(Struct):
    event: Json
    sync_project_doc: bool = False


class Received(Result):
    ok: bool
    inserted_turn: bool
    project_key: str | None  # Null if the turn was not kept.
    session_id: str
    turn_id: str
    turn_row_id: int | None
    summary: str | None
    observation_ids: list[int]


async def _receive(
    service: Service, caller: Caller, arguments: OneEvent, is_notify: bool
) -> Received:
    event, turn = read_event(arguments.event)
    origin: turns.Origin = "event"
    if is_notify:
        turn.user = typed_text(turn.user)
        turn.ended, origin = (
            True,
            "notify" if (event.metadata or {}).get("client") else "unattributed",
        )

    def admit(call: Call) -> Received:
        intake = Intake(call.store, call.config.capture)
        stored = intake.admit(turn, origin, key=event.project_key)
        call.written |= intake.project_ids
        return Received(
            ok=True,
            inserted_turn=bool(intake.outcomes["added"]),
            project_key=projects.by_id(call.store, stored.project_id).key if stored else None,
            session_id=turn.session,
            turn_id=turn.turn,
            turn_row_id=stored.id if stored else None,
            summary=clip(stored.turn.reply or stored.turn.user) if stored else None,
            observation_ids=[],
        )

    def found_items(call: Call) -> list[int]:
        found = items.of_source(call.store, result.turn_row_id)
        return [item.id for item in found if item.type not in HIDDEN]

    result = await service.transact(caller, admit)
    if arguments.sync_project_doc and result.project_key:
        with suppress(Refusal):  # The turn is stored; `agent-mem sync-doc` tells what is wrong.
            there = caller._replace(cwd=turn.cwd)
            await service.call("sync_doc", {"project_key": result.project_key}, there)
    result.observation_ids = await service.transact(caller, found_items, catches_up=False)
    return result


@operation(writes=True)
async def ingest_event(
    service: Service, caller: Caller, arguments: OneEvent, _: str | None
) -> Received:
    return await _receive(service, caller, arguments, is_notify=False)


@operation(writes=True)
async def notify(service: Service, caller: Caller, arguments: OneEvent, _: str | None) -> Received:
    status = service.transcripts.status
    try:
        result = await _receive(service, caller, arguments, is_notify=True)
        status.note("codex", "notify", None)
        if result.inserted_turn:
            status.captured("codex")
        return result
    except Unavailable as error:
        status.note("codex", "notify", str(error))
        raise
    finally:
        status.save()
