"""What agent-mem must know of a host. Every command loads this, so readers load on demand."""

import re
import shutil
from abc import abstractmethod
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_mem_daemon.hosts.hooks import Hooks, Moment
from agent_mem_daemon.hosts.settings.launcher import BRIDGE
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import Wiring

if TYPE_CHECKING:
    from agent_mem_daemon.hosts.reading.base import Reader, Source


class Host(Wiring):
    name: str
    program: str  # Its command, with which its MCP client's name starts too.
    transcripts: str  # Where it keeps sessions, within its folder.
    transcript_names: re.Pattern[str]  # Searched in a path with forward slashes.
    # Raised whenever its reader finds more in the same file, which is then read again.
    reader_version: int
    prompt_option: tuple[str, ...] | None = ()  # Before a first prompt. None if it takes none.
    headless_options: tuple[str, ...] = ("-p", "--prompt")  # With one, it runs without a terminal.
    marks_headless: bool = False  # Its transcripts say when it ran that way.
    shell_variable: str = ""  # Set in the shell that its agent runs commands in.
    hooks: Hooks
    writes_late: bool = False  # A command's result reaches the model before the transcript.
    notes_first_branch_only: bool = False

    def __str__(self) -> str:
        return self.name

    def is_installed(self) -> bool:
        """No host is run to find out."""
        return (
            bool(shutil.which(self.program))
            or self.folder().is_dir()
            or self.transcript_root().exists()
        )

    def hooks_file(self) -> Path:
        return self.folder() / self.hooks.file_name

    def edited_paths(self, with_hooks: bool = False) -> list[Path]:
        """The file of hooks is left alone unless ours are wanted, or are in it."""
        with suppress(OSError):
            with_hooks = with_hooks or BRIDGE.encode() in self.hooks_file().read_bytes()
        return list(dict.fromkeys([*self.settings_paths(), *[self.hooks_file()] * with_hooks]))

    def pending_edits(
        self, home: Path, hooks: Collection[Moment] | None = None
    ) -> list[SettingsFile]:
        """The files that setting up changes, unsaved. Raises unless all of them can be saved.

        Without `hooks`, those that are there stay.
        """
        files = [SettingsFile(path) for path in self.edited_paths(bool(hooks))]
        for file in files:
            if file.path in self.settings_paths():
                self.connect(file, home)
            if file.path == self.hooks_file():
                wanted = self.hooks.entered(file) if hooks is None else hooks
                self.hooks.enter(file, wanted, self.name, home)
        changed = [file for file in files if file.changed]
        for file in changed:
            file.content()
        return changed

    def unwire(self, file: SettingsFile, home: Path) -> None:
        """Take all of ours out of one of `edited_paths`."""
        if file.path in self.settings_paths():
            self.disconnect(file)
        if file.path == self.hooks_file():
            self.hooks.enter(file, (), self.name, home)

    def transcript_root(self) -> Path:
        return self.folder() / self.transcripts

    def places(self, root: Path) -> list[Path]:
        """Everywhere that the profile with this root may keep sessions."""
        return [root]

    def is_transcript(self, path: Path) -> bool:
        return bool(self.transcript_names.search(f"/{path.as_posix()}"))

    @abstractmethod
    def recognises(self, record: dict[str, Any]) -> bool:
        """Whether this record, one of a file's first, could only be this host's."""

    def recognises_start(self, start: bytes) -> bool:
        """For a file that is not one record a line."""
        return False

    @abstractmethod
    def reader(self, path: Path) -> "Reader": ...

    def source(self, path: str, read_until: int = 0) -> "Source":
        """What changed before `read_until`, in nanoseconds, has been stored and may be left out."""
        from agent_mem_daemon.hosts.reading.tail import Tail

        return Tail(path, self.name, self.reader)
