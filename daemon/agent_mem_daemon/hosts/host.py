"""What agent-mem must know of a host. Every command loads this, so readers load on demand."""

import os
import pkgutil
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from agent_mem_daemon.hosts.wiring import Wiring, folder_from

if TYPE_CHECKING:
    from agent_mem_daemon.hosts.reading.base import Reader, Source


class Program(NamedTuple):
    """How a host is started from a shell."""

    name: str
    prompt_option: tuple[str, ...] | None = ()  # Before a first prompt. None if it takes none.
    headless_options: tuple[str, ...] = ("-p", "--prompt")  # With one, it runs without a terminal.
    marks_headless: bool = False  # Its transcripts say when it ran that way.
    alias: str = ""  # A second command, which may also be another program's.
    package: str = ""  # If other programs have its name: a part of the path that it links to.

    @property
    def names(self) -> list[str]:
        return [*filter(None, (self.name, self.alias))]

    def is_on_path(self) -> bool:
        """Another program of the same name does not count."""
        path = shutil.which(self.name)
        return path is not None and self.package in os.path.realpath(path)


class Host:
    """A host needs a name, a folder, the names of its files and a reader. The rest is optional."""

    name: str
    default_folder: str  # Within the home folder.
    folder_variable: str = ""  # The environment variable that moves it.
    transcripts: str  # Where it keeps sessions, within its folder.

    # Regular expressions, searched in a path with forward slashes.
    transcript_names: str = ""
    database_names: str = ""  # SQLite files, for which `source` must be overridden.
    unreadable_names: str = ""  # Sessions in a form that is not read, which `doctor` reports.
    other_names: str = ""  # Files that may look like sessions, and that `doctor` need not report.
    document_suffixes: tuple[str, ...] = ()  # Such a transcript is one JSON value, not one a line.

    reader_class: str  # As "package.module:Class".
    # Raised whenever its reader finds more in the same file, which is then read again.
    reader_version: int = 1
    writes_late: bool = False  # A command's result reaches the model before the transcript.
    lacks_results: bool = False  # Its transcripts have commands without their results.
    notes_first_branch_only: bool = False

    program: Program | None = None
    wiring_class: type[Wiring] | None = None
    client_names: str = ""  # A regular expression for the start of its MCP client's name.
    shares_servers: bool = False  # A server's folder may be that of another of its sessions.
    shell_variable: str = ""  # Set in the shell that its agent runs commands in.

    def __init__(self) -> None:
        self.wiring = self.wiring_class(self.name, self.folder) if self.wiring_class else None

    def __str__(self) -> str:
        return self.name

    def folder(self) -> Path:
        return folder_from(self.folder_variable) or Path.home() / self.default_folder

    def transcript_roots(self) -> list[Path]:
        """The folders or files that set-up records in config.toml, to be read from then on."""
        return [self.folder() / self.transcripts]

    def places(self, root: Path) -> list[Path]:
        """A recorded root, and any other folders or files that can be found from it."""
        return [root]

    def program_path(self) -> str | None:
        return next(
            filter(None, map(shutil.which, self.program.names if self.program else ())), None
        )

    def is_installed(self) -> bool:
        """Judged by its files, without running it."""
        traces = [self.folder(), *self.transcript_roots()]
        is_on_path = self.program and self.program.is_on_path()
        return bool(is_on_path) or any(path.exists() for path in traces)

    def is_database(self, path: str) -> bool:
        return _is_named(self.database_names, path)

    def is_transcript(self, path: str) -> bool:
        return _is_named(self.transcript_names, path) or self.is_database(path)

    def companions(self, path: str) -> list[str]:
        """Files that are read with this transcript, so that a change in one is a change in it."""
        return []

    def is_unreadable(self, path: str) -> bool:
        return _is_named(self.unreadable_names, path)

    def is_other(self, path: str) -> bool:
        return _is_named(self.other_names, path)

    def recognises(self, record: dict[str, Any]) -> bool:
        """Whether this record, one of a file's first, could only be this host's."""
        return False

    def recognises_start(self, start: bytes) -> bool:
        """The same, for a file that is not one record a line."""
        return False

    def recognises_tables(self, tables: Collection[str]) -> bool:
        """The same, for a database."""
        return False

    def reader(self, path: Path) -> "Reader":
        reader: Reader = pkgutil.resolve_name(f"{__package__}.{self.reader_class}")(path)
        return reader

    def source(self, path: str, read_until: int = 0) -> "Source":
        """What changed before `read_until`, in nanoseconds, has been stored and may be left out."""
        from agent_mem_daemon.hosts.reading.tail import Tail

        return Tail(path, self.name, self.reader, path.endswith(self.document_suffixes))


def _is_named(names: str, path: str) -> bool:
    return bool(names and re.search(names, "/" + path.replace("\\", "/")))
