"""Kimi Code."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_mem_daemon.hosts.hooks import Hooks, Moment
from agent_mem_daemon.hosts.host import Host
from agent_mem_daemon.hosts.wiring import Obstacle

if TYPE_CHECKING:
    from agent_mem_daemon.hosts.reading.base import Reader


class _Hooks(Hooks):
    def list_keys(self, moment: Moment) -> tuple[str, ...]:
        return ("hooks",)

    def entry(self, moment: Moment, command: str) -> dict[str, Any]:
        return {"event": self.event(moment), "command": command, "timeout": self.timeout}

    def answer(self, moment: Moment, text: str) -> tuple[str, str, int]:
        return (text, "", 0) if moment == "start" else ("", text, 2)


class KimiCode(Host):
    name, program = "kimi-code", "kimi"
    default_folder, folder_variable = ".kimi-code", "KIMI_CODE_HOME"
    transcripts = "sessions"
    transcript_names = re.compile(r"/agents/[^/]+/wire\.jsonl$")
    reader_version = 2
    hooks = _Hooks("config.toml", "UserPromptSubmit", each_prompt=True)
    writes_late = True
    prompt_option = None
    servers_name = "mcp.json"
    approval_advice = "Kimi asks about each tool once a session; no setting approves them"

    def recognises(self, record: dict[str, Any]) -> bool:
        kind = record.get("type")
        return kind == "turn.prompt" or (kind == "metadata" and "protocol_version" in record)

    def reader(self, path: Path) -> "Reader":
        from agent_mem_daemon.hosts.kimi_code.reader import KimiCodeReader

        return KimiCodeReader(path)

    def obstacles(self) -> Iterator[Obstacle]:
        yield from super().obstacles()
        yield from self.left_out_tools("enabledTools", "disabledTools")


HOST = KimiCode()
