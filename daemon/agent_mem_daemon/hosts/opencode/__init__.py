"""OpenCode, which keeps all sessions in one live SQLite database."""

import json
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from agent_mem_daemon.hosts.hooks import MOMENTS, Hooks, Moment, words_of
from agent_mem_daemon.hosts.host import Host, Program
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import APPROVED_TOOLS, SERVER, Obstacle, Wiring, folder_from

if TYPE_CHECKING:
    from agent_mem_daemon.hosts.reading.base import Source


class _Plugin(Hooks):
    """Its hooks are JavaScript, in a file that is all ours."""

    def enter(self, file: SettingsFile, wanted: Collection[Moment], host: str, home: Path) -> None:
        commands = {moment: words_of(moment, host, home) for moment in MOMENTS if moment in wanted}
        script = Path(__file__).with_name("plugin.js").read_text("utf-8")
        file.data = (
            {"text": f"const COMMANDS = {json.dumps(commands)};\n{script}"} if wanted else {}
        )

    def answer(self, moment: Moment, text: str) -> tuple[str, str, int]:
        return text, "", 0


class _Wiring(Wiring):
    hooks = _Plugin(
        f"plugins/{SERVER}.js", advice="OpenCode sends an agent back only in a terminal"
    )
    servers_key, variables_key = "mcp", "environment"
    entry_extras = MappingProxyType({"type": "local"})

    def servers_file(self) -> Path:
        """It merges both, and the one with comments wins."""
        commented = self.folder() / "opencode.jsonc"
        return commented if commented.exists() else self.folder() / "opencode.json"

    def settings_paths(self) -> list[Path]:
        return list(dict.fromkeys([self.servers_file(), self.folder() / "opencode.json"]))

    def read_command(self, file: SettingsFile) -> tuple[object, list[str]]:
        command, *arguments = file.strings(self.servers_key, SERVER, "command") or [""]
        return command, arguments

    def write_command(self, table: dict[str, Any], command: str, arguments: list[str]) -> None:
        table["command"] = [command, *arguments]

    def obstacles(self) -> Iterator[Obstacle]:
        yield from super().obstacles()
        file = SettingsFile(self.servers_file())
        for key, refusal in (("tools", False), ("permission", "deny")):
            rules = file.get(key)
            named = rules.items() if isinstance(rules, dict) else ()
            fitting = [rule for p, rule in named if fnmatchcase(f"{SERVER}_{APPROVED_TOOLS[0]}", p)]
            if fitting[-1:] == [refusal]:  # The last rule that fits wins.
                detail = f"{key} in {file.path} shuts the bridge's tools out"
                yield Obstacle(detail, f'allow "{SERVER}_*" at its end')


class OpenCode(Host):
    name = "opencode"
    database_names = r"/opencode[^/]*\.db$"
    reader_class = "opencode.reader:OpenCodeReader"
    reader_version = 2
    shell_variable = "OPENCODE"
    program = Program("opencode", headless_options=("run",), prompt_option=("--prompt",))
    wiring_class, client_names = _Wiring, "opencode"

    def folder(self) -> Path:
        return (folder_from("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"

    def transcript_roots(self) -> list[Path]:
        """The file itself: its folder also holds a git snapshot of every project."""
        data = folder_from("XDG_DATA_HOME") or Path.home() / ".local" / "share"
        return [data / "opencode" / "opencode.db"]

    def source(self, path: str, read_until: int = 0) -> "Source":
        from agent_mem_daemon.hosts.opencode.database import Sessions

        return Sessions(path, read_until // 1_000_000)


HOST = OpenCode()
