"""Claude Code."""

import re
from collections.abc import Iterator
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from agent_mem_daemon.hosts import wiring
from agent_mem_daemon.hosts.hooks import Hooks
from agent_mem_daemon.hosts.host import Host
from agent_mem_daemon.hosts.settings.launcher import BRIDGE
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import SERVER, Obstacle, folder_from

if TYPE_CHECKING:
    from agent_mem_daemon.hosts.reading.base import Reader


class ClaudeCode(Host):
    name, program = "claude-code", "claude"
    default_folder, folder_variable = ".claude", "CLAUDE_CONFIG_DIR"
    transcripts = "projects"
    # A workflow's journal and the summarising sub-agent lie among the transcripts.
    transcript_names = re.compile(r"/(?!journal\.|agent-acompact-|agent-aprompt_)[^/]+\.jsonl$")
    reader_version = 4
    headless_options = ("-p", "--print")
    marks_headless = True
    shell_variable = "CLAUDECODE"
    hooks = Hooks("settings.json", advice="Claude Code runs them in folders that you trust")
    writes_late = True
    entry_extras = MappingProxyType({"type": "stdio", "alwaysLoad": True})

    def recognises(self, record: dict[str, Any]) -> bool:
        kind, message = record.get("type"), record.get("message")
        if kind in ("user", "assistant"):
            return "sessionId" in record and isinstance(message, dict) and "content" in message
        return kind in ("queue-operation", "file-history-snapshot", "attachment", "permission-mode")

    def reader(self, path: Path) -> "Reader":
        from agent_mem_daemon.hosts.claude_code.reader import ClaudeCodeReader

        return ClaudeCodeReader(path)

    def servers_file(self) -> Path:
        """An older file wins. Today's lies beside the folder, or inside a moved one."""
        older = self.folder() / ".config.json"
        current = (folder_from(self.folder_variable) or Path.home()) / ".claude.json"
        return older if older.exists() else current

    def _settings_file(self) -> Path:
        return self.folder() / "settings.json"

    def settings_paths(self) -> list[Path]:
        return [self.servers_file(), self._settings_file()]

    def connect(self, file: SettingsFile, home: Path) -> None:
        super().connect(file, home)
        if file.path == self._settings_file():
            wiring.allow_tools(file)

    def disconnect(self, file: SettingsFile) -> None:
        super().disconnect(file)
        if file.path == self._settings_file():
            wiring.disallow_tools(file)

    def obstacles(self) -> Iterator[Obstacle]:
        servers, settings = map(SettingsFile, self.settings_paths())
        for file in (servers, settings):
            if file.has_json_comments:
                detail = f"Claude Code rejects {file.path}, which has comments"
                yield Obstacle(detail, "delete the comments")
        yield from wiring.denied_tools(settings)
        ours = {"serverName": SERVER}
        allowed, denied = settings.get("allowedMcpServers"), settings.get("deniedMcpServers")
        if isinstance(denied, list) and ours in denied:
            yield Obstacle(f"deniedMcpServers in {settings.path} has {SERVER}", "take it off")
        if isinstance(allowed, list) and ours not in allowed and BRIDGE not in str(allowed):
            detail = f"allowedMcpServers in {settings.path} shuts the bridge out"
            yield Obstacle(detail, f'add {{"serverName": "{SERVER}"}} to it')


HOST = ClaudeCode()
