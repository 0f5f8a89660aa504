"""Kilo, a fork of OpenCode with the same tables, settings and plugins."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from agent_mem_daemon.hosts.hooks import Moment
from agent_mem_daemon.hosts.host import Program
from agent_mem_daemon.hosts.opencode import OpenCode, OpenCodeWiring
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile


class _Marker(SettingsFile):
    """An empty file, which Kilo makes at its first start.

    If it finds settings and no marker, it takes them for an old installation's and lets every
    command run unasked. So the marker is made before the settings, and is never removed.
    """

    def save(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.touch()


class _Wiring(OpenCodeWiring):
    hooks = replace(OpenCodeWiring.hooks, advice="")

    def pending_edits(
        self, home: Path, hooks: Collection[Moment] | None = None
    ) -> list[SettingsFile]:
        marker = self.folder() / ".bash-permission-migrated"
        first = [] if marker.exists() else [_Marker(marker)]
        return [*first, *super().pending_edits(home, hooks)]

    def snippets(self, home: Path) -> Iterator[tuple[str, str]]:
        for path, text in super().snippets(home):
            yield f"{path} (start Kilo once first, or it will run every command unasked)", text


class Kilo(OpenCode):
    name = "kilo"
    reader_version = 1
    shell_variable = "KILO"
    program = Program("kilo", ("--prompt",), ("run",), package="kilocode")
    wiring_class, client_names = _Wiring, "kilo"


HOST = Kilo()
