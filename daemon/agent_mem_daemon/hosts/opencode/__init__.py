"""OpenCode, which keeps all sessions in one live SQLite database."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from agent_mem_daemon.hosts.host import Host, Program
from agent_mem_daemon.hosts.plugins import Plugin
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import APPROVED_TOOLS, SERVER, Obstacle, Wiring, folder_from
from agent_mem_protocol.errors import Refusal

if TYPE_CHECKING:
    from agent_mem_daemon.hosts.reading.base import Source


class OpenCodeWiring(Wiring):
    hooks = Plugin(
        f"plugins/{SERVER}.js",
        script=Path(__file__).with_name("plugin.js"),
        advice="OpenCode 1 sends an agent back only in a terminal. OpenCode 2 runs neither hook",
    )
    servers_key, variables_key = "mcp", "environment"
    entry_extras = MappingProxyType({"type": "local"})

    def _merged_paths(self) -> list[Path]:
        """The host merges these in order, so a later one wins."""
        return [self.folder() / f"{self.host}{suffix}" for suffix in (".json", ".jsonc")]

    def _has_entry(self, path: Path) -> bool:
        with suppress(Refusal):
            return SettingsFile(path).get(self.servers_key, SERVER, "command") is not None
        return False

    def servers_file(self) -> Path:
        paths = self._merged_paths()
        present = [path for path in reversed(paths) if path.exists()]
        return next(filter(self._has_entry, present), [*present, *paths][0])

    def settings_paths(self) -> list[Path]:
        present = filter(Path.exists, self._merged_paths())
        return list(dict.fromkeys([self.servers_file(), *present]))

    def read_command(self, file: SettingsFile) -> tuple[object, list[str]]:
        command, *arguments = file.strings(self.servers_key, SERVER, "command") or [""]
        return command, arguments

    def write_command(self, table: dict[str, Any], command: str, arguments: list[str]) -> None:
        table["command"] = [command, *arguments]

    def obstacles(self) -> Iterator[Obstacle]:
        files = [SettingsFile(path) for path in self._merged_paths()]
        switches = [(f, f.get(self.servers_key, SERVER, "enabled")) for f in files]
        for file, is_enabled in [each for each in switches if each[1] is not None][-1:]:
            if not is_enabled:
                yield Obstacle(f"{SERVER} is disabled in {file.path}", "set enabled to true there")
        for key, refusal in (("tools", False), ("permission", "deny")):
            rules = {
                pattern: (file, rule)
                for file in files
                if isinstance(named := file.get(key), dict)
                for pattern, rule in named.items()
                if fnmatchcase(f"{SERVER}_{APPROVED_TOOLS[0]}", pattern)
            }
            for file, rule in [*rules.values()][-1:]:  # The last rule that fits wins.
                if rule == refusal:
                    detail = f"{key} in {file.path} shuts the bridge's tools out"
                    yield Obstacle(detail, f'allow "{SERVER}_*" at its end')


class OpenCode(Host):
    """Its folders, files and variables are named after `name`, as those of its forks are."""

    name = "opencode"
    reader_class = "opencode.reader:OpenCodeReader"
    reader_version = 3
    shell_variable = "OPENCODE"
    program = Program("opencode", headless_options=("run",), prompt_option=("--prompt",))
    wiring_class, client_names = OpenCodeWiring, "opencode"

    def folder(self) -> Path:
        return (folder_from("XDG_CONFIG_HOME") or Path.home() / ".config") / self.name

    def _data_folder(self) -> Path:
        return (folder_from("XDG_DATA_HOME") or Path.home() / ".local" / "share") / self.name

    def transcript_roots(self) -> list[Path]:
        """The files themselves: their folder also holds a git snapshot of every project."""
        chosen = os.environ.get(f"{self.name.upper()}_DB", "")
        names = dict.fromkeys([chosen, f"{self.name}.db"])
        return [self._data_folder() / name for name in names if name not in ("", ":memory:")]

    def places(self, root: Path) -> list[Path]:
        """A build of another channel, such as a distribution's, has a database of its own."""
        is_usual = root.name == f"{self.name}.db"
        channels = (root.parent.glob(f"{name}-*.db") for name in {self.name, OpenCode.name})
        return [root, *sorted(path for found in channels for path in found if is_usual)]

    def is_database(self, path: str) -> bool:
        """The user may give it any name."""
        return not (path.endswith((".log", ".json")) or os.path.isdir(path))

    def companions(self, path: str) -> list[str]:
        """Its log, which alone tells of a limit that version 1 waits out."""
        is_with_log = os.path.basename(os.path.dirname(path)) == self.name
        folder = Path(path).parent if is_with_log else self._data_folder()
        return [str(folder / "log" / "opencode.log")]

    def recognises_tables(self, tables: Collection[str]) -> bool:
        return "session_message" in tables or {"session", "message", "part"} <= {*tables}

    def source(self, path: str, read_until: int = 0) -> "Source":
        from agent_mem_daemon.hosts.opencode.database import Sessions

        return Sessions(path, self.name, self.companions(path)[0], read_until // 1_000_000)


HOST = OpenCode()
