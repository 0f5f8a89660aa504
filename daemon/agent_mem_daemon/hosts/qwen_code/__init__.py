"""Qwen Code."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from agent_mem_daemon.hosts import wiring
from agent_mem_daemon.hosts.hooks import Hooks
from agent_mem_daemon.hosts.host import Host
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import SERVER, Obstacle, folder_from
from agent_mem_protocol.errors import Refusal

if TYPE_CHECKING:
    from agent_mem_daemon.hosts.reading.base import Reader


class QwenCode(Host):
    name, program = "qwen-code", "qwen"
    default_folder, folder_variable = ".qwen", "QWEN_HOME"
    transcripts = "projects"
    transcript_names = re.compile(r"/(chats/(archive/)?[^/.]+|subagents/[^/]+/agent-[^/]+)\.jsonl$")
    reader_version = 4
    shell_variable = "QWEN_CODE"
    hooks = Hooks("settings.json")
    prompt_option = ("-i",)
    writes_late = True
    servers_name = "settings.json"
    entry_extras = MappingProxyType({"alwaysLoadTools": True})

    def transcript_root(self) -> Path:
        folder = folder_from("QWEN_RUNTIME_DIR") or self._configured_folder()
        return (folder if folder and folder.is_absolute() else self.folder()) / self.transcripts

    def _configured_folder(self) -> Path | None:
        with suppress(Refusal):  # Whoever edits the file says what is wrong with it.
            folder = SettingsFile(self.servers_file()).get("advanced", "runtimeOutputDir")
            return Path(folder).expanduser() if folder and isinstance(folder, str) else None
        return None

    def recognises(self, record: dict[str, Any]) -> bool:
        message = record.get("message")
        has_parts = isinstance(message, dict) and "parts" in message
        return "sessionId" in record and (has_parts or "systemPayload" in record)

    def reader(self, path: Path) -> "Reader":
        from agent_mem_daemon.hosts.qwen_code.reader import QwenCodeReader

        return QwenCodeReader(path)

    def connect(self, file: SettingsFile, home: Path) -> None:
        super().connect(file, home)
        wiring.allow_tools(file)

    def disconnect(self, file: SettingsFile) -> None:
        super().disconnect(file)
        wiring.disallow_tools(file)

    def obstacles(self) -> Iterator[Obstacle]:
        """Its lists take wildcards, and an empty one allows none."""
        file = SettingsFile(self.servers_file())

        def is_on(key: str) -> bool:
            return any(fnmatchcase(SERVER, name) for name in file.strings("mcp", key))

        if file.get("mcp", "allowed") is not None and not is_on("allowed"):
            yield Obstacle(
                f"mcp.allowed in {file.path} shuts the bridge out", f'add "{SERVER}" to it'
            )
        if is_on("excluded"):
            detail = f"mcp.excluded in {file.path} shuts the bridge out"
            yield Obstacle(detail, f'take "{SERVER}" off it')
        if (folder := self._configured_folder()) and not folder.is_absolute():
            detail = f"advanced.runtimeOutputDir in {file.path} is relative, so no session is read"
            yield Obstacle(detail, "make it absolute, and run `agent-mem setup` again")
        yield from wiring.denied_tools(file)
        yield from self.left_out_tools("includeTools", "excludeTools")


HOST = QwenCode()
