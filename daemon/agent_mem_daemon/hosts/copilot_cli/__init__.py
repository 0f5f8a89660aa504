"""GitHub Copilot CLI."""

import json
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from agent_mem_daemon.hosts.hooks import Hooks, Moment
from agent_mem_daemon.hosts.host import Host, Program
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import SERVER, Obstacle, Wiring


class _Hooks(Hooks):
    def enter(self, file: SettingsFile, wanted: Collection[Moment], host: str, home: Path) -> None:
        super().enter(file, wanted, host, home)
        file.data = {"version": 1, **file.data} if "hooks" in file.data else {}

    def entry(self, moment: Moment, command: str) -> dict[str, Any]:
        shell = "powershell" if sys.platform == "win32" else "bash"
        return {"type": "command", shell: command, "timeoutSec": self.timeout}

    def answer(self, moment: Moment, text: str) -> tuple[str, str, int]:
        if moment == "start":
            return json.dumps({"additionalContext": text}), "", 0
        return super().answer(moment, text)


class _Wiring(Wiring):
    hooks = _Hooks(f"hooks/{SERVER}.json", "sessionStart", "agentStop")
    servers_name = "mcp-config.json"
    approval_advice = (
        f"Copilot asks before a tool that writes, unless run with --allow-tool={SERVER}"
    )

    def obstacles(self) -> Iterator[Obstacle]:
        yield from self.left_out_tools("tools")
        settings = SettingsFile(self.folder() / "settings.json")
        if SERVER in settings.strings("disabledMcpServers"):
            yield Obstacle(f"disabledMcpServers in {settings.path} has {SERVER}", "take it off")


class CopilotCli(Host):
    name = "copilot-cli"
    default_folder, folder_variable = ".copilot", "COPILOT_HOME"
    transcripts = "session-state"
    transcript_names = r"/(events|session-state/[^/]+)\.jsonl$"  # Older sessions have no folder.
    reader_class = "copilot_cli.reader:CopilotCliReader"
    reader_version = 2
    shell_variable = "COPILOT_CLI"
    writes_late = True
    program = Program("copilot", prompt_option=("-i",), package="@github")
    wiring_class, client_names = _Wiring, "copilot"

    def recognises(self, record: dict[str, Any]) -> bool:
        return record.get("type") in ("session.start", "user.message") and "data" in record


HOST = CopilotCli()
