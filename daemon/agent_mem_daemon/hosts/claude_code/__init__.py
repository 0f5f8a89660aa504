"""Claude Code."""

from collections.abc import Iterator
from pathlib import Path
from types import MappingProxyType
from typing import Any

from agent_mem_daemon.hosts.hooks import Hooks
from agent_mem_daemon.hosts.host import Host, Program
from agent_mem_daemon.hosts.settings.launcher import BRIDGE
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import SERVER, Obstacle, Wiring, folder_from


class _Hooks(Hooks):
    def is_from_another_host(self, given: dict[str, Any]) -> bool:
        """Cursor and VS Code run these hooks too, and send fields that Claude Code does not."""
        is_own_file = Path(str(given.get("transcript_path"))).parent.parent.name == "projects"
        is_cursor = not given.keys().isdisjoint(("cursor_version", "conversation_id"))
        return is_cursor or ("timestamp" in given and not is_own_file)


class _Wiring(Wiring):
    permissions_name = "settings.json"
    hooks = _Hooks("settings.json", advice="Claude Code runs them in folders that you trust")
    entry_extras = MappingProxyType({"type": "stdio", "alwaysLoad": True})

    def servers_file(self) -> Path:
        """It prefers the older file. The current one is in the home folder or a moved folder."""
        older = self.folder() / ".config.json"
        current = (folder_from(ClaudeCode.folder_variable) or Path.home()) / ".claude.json"
        return older if older.exists() else current

    def obstacles(self) -> Iterator[Obstacle]:
        servers, settings = map(SettingsFile, self.settings_paths())
        for file in (servers, settings):
            if file.has_json_comments:
                detail = f"Claude Code rejects {file.path}, which has comments"
                yield Obstacle(detail, "delete the comments")
        yield from self.denied_tools()
        ours = {"serverName": SERVER}
        allowed, denied = settings.get("allowedMcpServers"), settings.get("deniedMcpServers")
        if isinstance(denied, list) and ours in denied:
            yield Obstacle(f"deniedMcpServers in {settings.path} has {SERVER}", "take it off")
        if isinstance(allowed, list) and ours not in allowed and BRIDGE not in str(allowed):
            detail = f"allowedMcpServers in {settings.path} shuts the bridge out"
            yield Obstacle(detail, f'add {{"serverName": "{SERVER}"}} to it')


class ClaudeCode(Host):
    name = "claude-code"
    default_folder, folder_variable = ".claude", "CLAUDE_CONFIG_DIR"
    transcripts = "projects"
    # A workflow's journal and the summarising sub-agent lie among the transcripts.
    transcript_names = r"/(?!journal\.|agent-acompact-|agent-aprompt_)[^/]+\.jsonl$"
    other_names = r"/(journal\.|agent-acompact-|agent-aprompt_|tool-results/|memory/)"
    reader_class = "claude_code.reader:ClaudeCodeReader"
    reader_version = 4
    shell_variable = "CLAUDECODE"
    writes_late = True
    program = Program("claude", headless_options=("-p", "--print"), marks_headless=True)
    wiring_class, client_names = _Wiring, "claude"

    def recognises(self, record: dict[str, Any]) -> bool:
        kind, message = record.get("type"), record.get("message")
        if kind in ("user", "assistant"):
            return "sessionId" in record and isinstance(message, dict) and "content" in message
        return kind in ("queue-operation", "file-history-snapshot", "attachment", "permission-mode")


HOST = ClaudeCode()
