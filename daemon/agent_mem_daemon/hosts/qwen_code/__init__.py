"""Qwen Code."""

from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from types import MappingProxyType
from typing import Any

from agent_mem_daemon.hosts.hooks import Hooks
from agent_mem_daemon.hosts.host import Host, Program
from agent_mem_daemon.hosts.qwen_code.folders import moved_folder
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import SERVER, Obstacle, Wiring
from agent_mem_protocol.errors import Refusal


def _configured_folder(folder: Path) -> Path | None:
    with suppress(Refusal):  # Set-up and doctor report a malformed file when they check the wiring.
        given = SettingsFile(folder / _Wiring.servers_name).get("advanced", "runtimeOutputDir")
        return Path(given).expanduser() if given and isinstance(given, str) else None
    return None


class _Wiring(Wiring):
    hooks = Hooks("settings.json")
    servers_name = permissions_name = "settings.json"
    entry_extras = MappingProxyType({"alwaysLoadTools": True})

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
        moved = moved_folder("QWEN_RUNTIME_DIR")
        if (folder := moved or _configured_folder(self.folder())) and not folder.is_absolute():
            setting = "QWEN_RUNTIME_DIR" if moved else f"advanced.runtimeOutputDir in {file.path}"
            detail = f"{setting} is relative, so no session is read"
            yield Obstacle(detail, "make it absolute, and run `agent-mem setup` again")
        yield from self.denied_tools()
        yield from self.left_out_tools("includeTools", "excludeTools")


class QwenCode(Host):
    name = "qwen-code"
    default_folder, folder_variable = ".qwen", "QWEN_HOME"
    transcripts = "projects"
    transcript_names = r"/(chats/(archive/)?[^/.]+|subagents/[^/]+/agent-[^/]+)\.jsonl$"
    reader_class = "qwen_code.reader:QwenCodeReader"
    reader_version = 4
    shell_variable = "QWEN_CODE"
    writes_late = True
    program = Program("qwen", prompt_option=("-i",))
    wiring_class, client_names = _Wiring, "qwen"

    def folder(self) -> Path:
        return (moved_folder(self.folder_variable) or super().folder()).absolute()

    def transcript_roots(self) -> list[Path]:
        folder = moved_folder("QWEN_RUNTIME_DIR") or _configured_folder(self.folder())
        return [(folder if folder and folder.is_absolute() else self.folder()) / self.transcripts]

    def recognises(self, record: dict[str, Any]) -> bool:
        message = record.get("message")
        has_parts = isinstance(message, dict) and "parts" in message
        return "sessionId" in record and (has_parts or "systemPayload" in record)


HOST = QwenCode()
