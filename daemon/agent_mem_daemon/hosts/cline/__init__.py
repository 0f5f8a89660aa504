"""Cline's CLI, and its editor extension, which was not run."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agent_mem_daemon.hosts.host import Host, Program
from agent_mem_daemon.hosts.plugins import Plugin
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import SERVER, Obstacle, Wiring, folder_from

_SERVERS = "settings/cline_mcp_settings.json"
_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
# The keys before a session's messages, those of its manifest, or a task's first message.
_START = re.compile(
    rb'\s*(?:\{[^\[]*"agent"\s*:\s*"\w+"[^\[]*"messages"\s*:\s*\['
    rb'|\{[^\[]*"session_id"\s*:[^\[]*"workspace_root"\s*:'
    rb'|\[\s*\{[^{}]*(?:"say"\s*:\s*"(?:task|text)"|\{[^{}]*"text"\s*:\s*"<task>))'
)


def _data_folder(folder: Path) -> Path:
    return folder_from("CLINE_DATA_DIR") or folder / "data"


def _extension_folders() -> list[Path]:
    """Through 4.0.10 the extension keeps its tasks and its servers in the editor's folder."""
    if sys.platform == "darwin":
        base = Path.home() / "Library" / "Application Support"
    else:
        base = folder_from("APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME")
    editors = [(base or Path.home() / ".config") / name for name in _EDITORS]
    editors.append(Path.home() / ".vscode-server" / "data")
    folders = (editor / "User/globalStorage/saoudrizwan.claude-dev" for editor in editors)
    return [folder for folder in folders if folder.is_dir()]


class _Entry(Wiring):
    """The bridge's entry in any one of Cline's lists of servers."""

    def read_command(self, file: SettingsFile) -> tuple[object, list[str]]:
        """`cline mcp install` nests the command."""
        keys = self.servers_key, SERVER, "transport"
        if isinstance(file.get(*keys), dict):
            return file.get(*keys, "command"), file.strings(*keys, "args")
        return super().read_command(file)

    def write_command(self, table: dict[str, Any], command: str, arguments: list[str]) -> None:
        nested = table.get("transport")
        super().write_command(nested if isinstance(nested, dict) else table, command, arguments)


class _Wiring(_Entry):
    hooks = Plugin(
        f"plugins/{SERVER}.js",
        script=Path(__file__).with_name("plugin.js"),
        advice="Cline sends an agent back only in a terminal",
    )
    keeps_empty_list = True  # Cline rejects a file without it.
    approval_advice = "With auto-approve off, Cline asks before each of the bridge's tools"

    def servers_file(self) -> Path:
        return folder_from("CLINE_MCP_SETTINGS_PATH") or _data_folder(self.folder()) / _SERVERS

    def settings_paths(self) -> list[Path]:
        return [self.servers_file(), *(folder / _SERVERS for folder in _extension_folders())]

    def connect(self, file: SettingsFile, home: Path) -> None:
        entry = _Entry(self.host, lambda: file.path.parent)
        entry.servers_name = file.path.name
        entry.connect(file, home)

    def obstacles(self) -> Iterator[Obstacle]:
        for file in map(SettingsFile, self.settings_paths()):
            if file.get(self.servers_key, SERVER, "disabled") is True:
                yield Obstacle(f"{SERVER} is disabled in {file.path}", "set disabled to false")


class Cline(Host):
    name = "cline"
    default_folder, folder_variable = ".cline", "CLINE_DIR"
    transcript_names = r"(\.|/ui_)messages\.json$"
    document_suffixes = (".json",)
    reader_class = "cline.reader:ClineReader"
    shares_servers = True  # Its background hub starts them, in the first session's folder.
    shell_variable = "CLINE_CONNECTOR_CLI_LAUNCH"
    # Without -i, a prompt starts an unattended run in which every tool is approved.
    program = Program(
        "cline",
        prompt_option=("-i",),
        headless_options=("--json", "--act", "--yolo", "-y", "--zen", "-z"),
        marks_headless=True,
    )
    wiring_class, client_names = _Wiring, "(?i)@?cline"

    def transcript_roots(self) -> list[Path]:
        data = _data_folder(self.folder())
        tasks = (folder / "tasks" for folder in (data, *_extension_folders()))
        sessions = folder_from("CLINE_SESSION_DATA_DIR") or data / "sessions"
        return [sessions, *(folder for folder in tasks if folder.is_dir())]

    def is_other(self, path: str) -> bool:
        """Any file that is kept beside a transcript."""
        file = Path(path)
        names = ("ui_messages.json", f"{file.parent.name}.messages.json")
        return any(file.with_name(name).exists() for name in names)

    def companions(self, path: str) -> list[str]:
        stem = path.removesuffix(".messages.json")
        return [f"{stem}.json", f"{stem}.compaction.json"] if stem != path else []

    def recognises_start(self, start: bytes) -> bool:
        return bool(_START.match(start))


HOST = Cline()
