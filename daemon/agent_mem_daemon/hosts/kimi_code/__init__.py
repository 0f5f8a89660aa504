"""Kimi Code."""

from collections.abc import Iterator
from typing import Any

from agent_mem_daemon.hosts.hooks import Hooks, Moment
from agent_mem_daemon.hosts.host import Host, Program
from agent_mem_daemon.hosts.wiring import Obstacle, Wiring


class _Hooks(Hooks):
    def list_keys(self, moment: Moment) -> tuple[str, ...]:
        return ("hooks",)

    def entry(self, moment: Moment, command: str) -> dict[str, Any]:
        return {"event": self.event(moment), "command": command, "timeout": self.timeout}

    def answer(self, moment: Moment, text: str) -> tuple[str, str, int]:
        return (text, "", 0) if moment == "start" else ("", text, 2)


class _Wiring(Wiring):
    hooks = _Hooks("config.toml", "UserPromptSubmit", each_prompt=True)
    servers_name = "mcp.json"
    approval_advice = "Kimi asks about each tool once a session; no setting approves them"

    def obstacles(self) -> Iterator[Obstacle]:
        yield from super().obstacles()
        yield from self.left_out_tools("enabledTools", "disabledTools")


class KimiCode(Host):
    name = "kimi-code"
    default_folder, folder_variable = ".kimi-code", "KIMI_CODE_HOME"
    transcripts = "sessions"
    transcript_names = r"/agents/[^/]+/wire\.jsonl$"
    reader_class = "kimi_code.reader:KimiCodeReader"
    reader_version = 2
    writes_late = True
    program = Program("kimi", prompt_option=None)
    wiring_class, client_names = _Wiring, "kimi"

    def recognises(self, record: dict[str, Any]) -> bool:
        kind = record.get("type")
        return kind == "turn.prompt" or (kind == "metadata" and "protocol_version" in record)


HOST = KimiCode()
