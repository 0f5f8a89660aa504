"""Commands that move history in and out: import, ingest and export."""

import codecs
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import click

from agent_mem_daemon.cli.common import Failure, Json, daemon, home, json_option, show
from agent_mem_daemon.config import load_config
from agent_mem_daemon.files import replacing
from agent_mem_daemon.hosts.registry import HOST_NAMES, HOSTS

_BATCH_BYTES = 1 << 20
_IMPORT_BYTES, _IMPORT_FILES = 256 << 20, 2000  # Each call starts its own workers.
_TIME = re.compile(rb'"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)')
_MOST_EVENT_BYTES = 64 << 20
_COUNTS = ("turns_added", "turns_updated", "turns_refused", "acts_added", "skipped")


class _Totals:
    def __init__(self) -> None:
        self.result: Json = {**dict.fromkeys(_COUNTS, 0), "errors": []}
        self._project_ids: set[int] = set()

    def add(self, batch: Json) -> None:
        self._project_ids.update(batch["project_ids"])
        for name in (*_COUNTS, "errors"):
            self.result[name] += batch[name]

    def settle(self) -> Json:
        """Wait until all that was stored is also understood."""
        total = self.result["turns_added"] + self.result["acts_added"]
        with _progress("Deriving", total) as reach:
            while not (state := daemon().call("settle", project_ids=sorted(self._project_ids)))[
                "settled"
            ]:
                reach(max(0, total - state["remaining"]))
        return self.result


@contextmanager
def _progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)


def _summary(result: Json) -> str:
    others = {
        "turns_updated": "updated",
        "turns_refused": "excluded, paused or forgotten",
        "acts_added": "notes and other acts",
        "skipped": "records skipped",
    }
    counts = [f"{result[name]} {what}" for name, what in others.items() if result[name]]
    return ", ".join([f"{result['turns_added']} turns added", *counts]) + "."


def _host_files(host: str) -> Iterator[tuple[Path, str | None]]:
    from agent_mem_daemon.capture.survey import Survey

    known = {
        place: name for place, name in load_config(home()).capture.places().items() if name == host
    }
    usual = (str(p) for root in HOSTS[host].transcript_roots() for p in HOSTS[host].places(root))
    survey = Survey(known or dict.fromkeys(usual, host))
    survey.sweep()
    return ((Path(path), host) for path in survey.due)


def _age(path: Path) -> tuple[bytes, float]:
    """By its first record, so that it can be folded while later ones are read.

    A fork starts like its source, and was written after it.
    """
    with suppress(OSError), path.open("rb") as file:
        first = _TIME.search(file.read(1 << 15))
        return first[1] if first else b"", path.stat().st_mtime
    return b"", 0


def _import(files: list[tuple[Path, str | None]], folder: str | None = None) -> Json:
    sized = sorted(
        (_age(path), path.stat().st_size, str(path), host) for path, host in files if path.is_file()
    )
    totals, batch, done, sent = _Totals(), [], 0, 0
    with _progress("Reading", sum(size for _, size, _, _ in sized)) as reach:
        for number, (_, size, path, host) in enumerate(sized, 1):
            batch.append((path, host))
            done += size
            if done - sent > _IMPORT_BYTES or len(batch) == _IMPORT_FILES or number == len(sized):
                totals.add(daemon().call("import_files", files=batch, folder=folder))
                batch, sent = [], done
                reach(done)
    return {**totals.settle(), "files": len(sized)}


def import_history(hosts: list[str]) -> Json:
    return _import([entry for host in hosts for entry in _host_files(host)])


def turn_count() -> int:
    return sum(project["turn_count"] for project in daemon().call("list_projects")["items"])


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--host",
    "hosts",
    multiple=True,
    type=click.Choice(HOST_NAMES),
    help="Only this host's history.",
)
@click.option(
    "--project",
    "folder",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False),
    help="File it under this folder's project, not the recorded one.",
)
@json_option
def import_(
    paths: tuple[Path, ...], hosts: tuple[str, ...], folder: str | None, as_json: bool
) -> None:
    """Read transcripts, an export or a codex-agent-mem database.

    Without PATHS, reads the hosts' own history. Importing twice adds nothing.
    """
    named = {path.absolute() for path in paths if not path.is_dir()}
    found = {inner.absolute() for path in paths if path.is_dir() for inner in path.rglob("*.json*")}
    files: list[tuple[Path, str | None]] = [(path, None) for path in named | found]
    if not paths:
        files = [entry for host in hosts or HOST_NAMES for entry in _host_files(host)]
    result = _import(files, folder and os.path.abspath(folder))
    for error in result["errors"]:
        click.echo(f"{error['path']}: {error['error']}", err=True)
    show(result, as_json, _summary)
    sys.exit(2 if any(Path(error["path"]) in named for error in result["errors"]) else 0)


def _event_lines(file: BinaryIO, errors: list[Json]) -> Iterator[tuple[int, str]]:
    from agent_mem_daemon.hosts.reading.tail import read_line

    number = 0
    while (line := read_line(file, _MOST_EVENT_BYTES)[0]) != b"":
        number += 1
        try:
            if line is None:
                raise ValueError(f"the line is over the limit of {_MOST_EVENT_BYTES >> 20} MB")
            if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise Failure("the file is UTF-16; save it as UTF-8")
            text = (
                _shortened(line) if len(line) > _BATCH_BYTES else line.decode("utf-8-sig")
            ).strip()
        except UnicodeDecodeError:
            errors.append({"line": number, "error": "the line is not UTF-8"})
        except ValueError as error:
            errors.append({"line": number, "error": str(error)})
        else:
            if text and not text.startswith(("#", "//")):
                yield number, text


def _shortened(line: bytes) -> str:
    """A turn too long for one message is cut here, just as the daemon would cut it."""
    from agent_mem_daemon.capture.cleaning import MAX_TEXT_CHARS, clean_text
    from agent_mem_protocol.jsontext import decode

    def cut(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: cut(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [cut(inner) for inner in value]
        return (
            clean_text(value) if isinstance(value, str) and len(value) > MAX_TEXT_CHARS else value
        )

    text = json.dumps(cut(decode(line)), ensure_ascii=False)
    if len(json.dumps(text)) > 8 * _BATCH_BYTES:
        raise ValueError("the event is over 8 MB even with its long texts cut")
    return text


@click.command()
@click.argument("file", type=click.File("rb"))
@json_option
def ingest(file: BinaryIO, as_json: bool) -> None:
    """Store generic events, one a line, from FILE or from stdin (-).

    A bad line is reported by number and the others are kept; the exit code is then 2.
    """
    totals, batch, size = _Totals(), [], 0
    for entry in _event_lines(file, totals.result["errors"]):
        batch.append(entry)
        if (size := size + len(entry[1])) > _BATCH_BYTES // 4:
            totals.add(daemon().call("ingest", lines=batch))
            batch, size = [], 0
    totals.add(daemon().call("ingest", lines=batch))
    result = totals.settle()
    result["errors"].sort(key=lambda error: error["line"])
    result["skipped"] = len(result["errors"])
    for error in result["errors"]:
        click.echo(f"line {error['line']}: {error['error']}", err=True)
    show(result, as_json, _summary)
    sys.exit(2 if result["errors"] else 0)


@click.command()
@click.argument("path", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--project", "project_key", metavar="KEY", help="Only this project.")
@json_option
def export(path: str, project_key: str | None, as_json: bool) -> None:
    """Write all memory as JSON Lines, to PATH or to stdout. `import` reads it back."""
    is_stream = path == "-" or (os.path.exists(path) and not os.path.isfile(path))
    page, count = daemon().call("export", project_key=project_key), 0
    with click.open_file(path, "wb") if is_stream else replacing(Path(path)) as file:
        while True:
            file.write("".join(f"{line}\n" for line in page["lines"]).encode())
            count += len(page["lines"])
            if page["after"] is None:
                break
            page = daemon().call("export", project_key=project_key, after=page["after"])
    if path != "-":
        show(
            {"path": os.path.abspath(path), "lines": count},
            as_json,
            lambda _: f"Wrote {count} lines to {path}.",
        )


COMMANDS = [import_, ingest, export]
