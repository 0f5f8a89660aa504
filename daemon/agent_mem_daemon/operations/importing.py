"""Importing files, told apart by their content, and exporting."""

import codecs
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from agent_mem_daemon.capture import exchange, predecessor
from agent_mem_daemon.capture.intake import Intake, Step
from agent_mem_daemon.capture.transcripts import Tally
from agent_mem_daemon.derivation import fold
from agent_mem_daemon.hosts.reading.tail import opened, read_line
from agent_mem_daemon.hosts.registry import HOSTS, detect
from agent_mem_daemon.operations.call import Call, Caller, Json
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store import projects
from agent_mem_daemon.store.connection import Store
from agent_mem_protocol.errors import Refusal, Unavailable

_LINES_SNIFFED = 30


class Files(Struct):
    files: list[tuple[str, str | None]]  # Each absolute path, and its host if that is known.
    folder: str | None = None


@operation(writes=True)
async def import_files(service: Service, caller: Caller, arguments: Files, _: str | None) -> Json:
    """As with `ingest`, the caller ends with `settle`."""
    tally, errors = Tally(), []
    for path, host in arguments.files:
        service.upkeep.importing()
        try:
            await _import(service, path, host, arguments.folder, tally)
        except Unavailable:
            raise
        except (Refusal, OSError) as error:
            errors.append({"path": path, "error": getattr(error, "strerror", None) or str(error)})
    service.transcripts.publish()
    return {**tally.as_json(), "errors": errors}


async def _import(
    service: Service, path: str, host: str | None, folder: str | None, tally: Tally
) -> None:
    with opened(path) as file:
        start = file.read(64)
        has_mark, start = start.startswith(codecs.BOM_UTF8), start.removeprefix(codecs.BOM_UTF8)
        file.seek(len(codecs.BOM_UTF8) * has_mark)
        first_lines = [] if host else [read_line(file)[0] or b"" for _ in range(_LINES_SNIFFED)]
    found = HOSTS.get(host or "") or detect(first_lines)
    if start.startswith(b"SQLite format 3"):  # Its tables may be described anywhere in it.
        found = next((each for each in HOSTS.values() if each.is_transcript(Path(path))), None)
    if exchange.FORMAT.encode() in start:
        await _take_steps(service, exchange.steps(path, folder), tally)
    elif found:
        await service.transcripts.import_file(path, found.name, folder, tally)
    elif start.startswith(b"SQLite format 3"):
        await _take_steps(service, predecessor.steps(path, folder), tally)
    elif start.strip():
        raise Refusal(
            "this is not a UTF-8 transcript of a known host, an export or a codex-agent-mem "
            "database. For generic events, use `agent-mem ingest`"
        )


async def _take_steps(service: Service, steps: Iterator[Step], tally: Tally) -> None:
    def take_some(store: Store) -> bool | Refusal:
        intake = Intake(store, config, held=True)
        deadline = time.monotonic() + fold.SLICE_SECONDS
        try:
            for step in steps:
                step(intake)
                if time.monotonic() > deadline:
                    return False
        except Refusal as error:
            return error  # What came before it is still committed.
        finally:
            tally.add(intake)
        return True

    config = service.config().capture
    while not (outcome := await service.database.run(take_some)):
        service.upkeep.wake(held=True)
    service.upkeep.wake(held=True)
    if isinstance(outcome, Refusal):
        raise outcome


class Export(Struct):
    project_key: str | None = None
    after: int | None = None


@operation()
def export(call: Call, arguments: Export) -> Json:
    """One page of lines. `after` is None on the last."""
    key = arguments.project_key
    chosen = [projects.require(call.store, key)] if key else projects.every(call.store)
    lines, after = exchange.page(call.store, chosen, arguments.after)
    return {"lines": lines, "after": after}
