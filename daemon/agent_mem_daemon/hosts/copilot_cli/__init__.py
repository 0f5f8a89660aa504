"""GitHub Copilot CLI."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_mem_daemon.hosts.host import Host
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import SERVER, Obstacle

if TYPE_CHECKING:
    from agent_mem_daemon.hosts.reading.base import Reader


class CopilotCli(Host):
    name, program = "copilot-cli", "copilot"
    default_folder, folder_variable = ".copilot", "COPILOT_HOME"
    transcripts = "session-state"
    transcript_names = re.compile(r"/events\.jsonl$")
    reader_version = 1
    prompt_option = ("-i",)
    servers_name = "mcp-config.json"
    approval_advice = (
        f"Copilot asks before a tool that writes, unless run with --allow-tool={SERVER}"
    )

    def recognises(self, record: dict[str, Any]) -> bool:
        return record.get("type") in ("session.start", "user.message") and "data" in record

    def reader(self, path: Path) -> "Reader":
        from agent_mem_daemon.hosts.copilot_cli.reader import CopilotCliReader

        return CopilotCliReader(path)

    def obstacles(self) -> Iterator[Obstacle]:
        yield from self.left_out_tools("tools")
        settings = SettingsFile(self.folder() / "settings.json")
        if SERVER in settings.strings("disabledMcpServers"):
            yield Obstacle(f"disabledMcpServers in {settings.path} has {SERVER}", "take it off")


HOST = CopilotCli()
