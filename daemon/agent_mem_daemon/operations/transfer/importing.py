"""Importing files, told apart by their content, and exporting."""

import codecs
from pathlib import Path

import anyio
from msgspec import Struct
from msgspec.structs import asdict

from agent_mem_daemon.capture import exchange, predecessor
from agent_mem_daemon.capture.writing import Tally
from agent_mem_daemon.hosts.reading.host_database import tables_of
from agent_mem_daemon.hosts.reading.tail import opened, read_line
from agent_mem_daemon.hosts.registry import HOSTS, detect
from agent_mem_daemon.operations.call import Call, Caller
from agent_mem_daemon.operations.results import Result
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import projects
from agent_mem_protocol.errors import Refusal, Unavailable

_LINES_SNIFFED = 30
_RECORDS = {"export": exchange.steps, "codex-agent-mem": predecessor.steps}


class Files(Struct):
    files: list[tuple[str, str | None]]  # Each absolute path, and its host if that is known.
    folder: str | None = None


class FileError(Result):
    path: str
    error: str


class Imported(Tally, kw_only=True):
    errors: list[FileError]


@operation(writes=True)
async def import_files(
    service: Service, caller: Caller, arguments: Files, _: str | None
) -> Imported:
    """Imports the files. As after `ingest`, the caller must then call `settle`."""
    tally, transcripts, folder = Tally(), [], arguments.folder
    errors: dict[str, Exception] = {}
    for path, host in arguments.files:
        try:
            kind = host or await anyio.to_thread.run_sync(_kind_of, path)
            if kind in _RECORDS:
                await service.writer.take_steps(_RECORDS[kind](path, folder), tally)
            elif kind:
                transcripts.append((path, kind))
        except Unavailable:
            raise
        except (Refusal, OSError) as error:
            errors[path] = error
    errors |= await service.backlog.import_files(transcripts, folder, tally)
    listed = [
        FileError(path, getattr(error, "strerror", None) or str(error))
        for path, error in errors.items()
    ]
    return Imported(**asdict(tally), errors=listed)


def _kind_of(path: str) -> str | None:
    """A host's name, or one of `_RECORDS`. None for an empty file."""
    with opened(path) as file:
        start = file.read(64)
        has_mark, start = start.startswith(codecs.BOM_UTF8), start.removeprefix(codecs.BOM_UTF8)
        file.seek(len(codecs.BOM_UTF8) * has_mark)
        first_lines = [read_line(file)[0] or b"" for _ in range(_LINES_SNIFFED)]
    if exchange.FORMAT.encode() in start:
        return "export"
    if start.startswith(b"SQLite format 3"):  # A database is recognised by its tables.
        tables = tables_of(Path(path))
        hosts = [host for host in HOSTS.values() if host.recognises_tables(tables)]
        # A fork of a host has the same tables. Its name is in one of its own, or in the file's.
        names = [*tables, Path(path).name]
        named = [host for name in names for host in hosts if name.startswith(host.name)]
        return next((host.name for host in (*named, *hosts)), "codex-agent-mem")
    if found := detect(first_lines):
        return found.name
    if start.strip():
        raise Refusal(
            "this is not a UTF-8 transcript of a known host, an export or a codex-agent-mem "
            "database. For generic events, use `agent-mem ingest`"
        )
    return None


class Export(Struct):
    project_key: str | None = None
    after: int | None = None


class ExportPage(Result):
    lines: list[str]
    after: int | None  # Null on the last page.


@operation()
def export(call: Call, arguments: Export) -> ExportPage:
    key = arguments.project_key
    only = projects.require(call.store, key) if key else None
    return ExportPage(*exchange.page(call.store, only, arguments.after))
