"""Gemini CLI."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agent_mem_daemon.hosts.hooks import Hooks
from agent_mem_daemon.hosts.host import Host, Program
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import APPROVED_TOOLS, SERVER, Obstacle, Wiring, folder_from

_RULE = {
    # Full names: given mcpName and short ones, Gemini warns that mem_search is a typo.
    "toolName": [f"mcp_{SERVER}_{tool}" for tool in APPROVED_TOOLS],
    "decision": "allow",
    "priority": 100,
}


class _Wiring(Wiring):
    hooks = Hooks(
        "settings.json",
        "BeforeAgent",
        "AfterAgent",
        timeout=10_000,
        each_prompt=True,
        advice="Gemini CLI runs them in folders that you trust",
    )
    servers_name = "settings.json"

    def _policy_file(self) -> Path:
        """All of it is agent-mem's."""
        return self.folder() / "policies" / f"{SERVER}.toml"

    def settings_paths(self) -> list[Path]:
        return [self.servers_file(), self._policy_file()]

    def connect(self, file: SettingsFile, home: Path) -> None:
        super().connect(file, home)
        if file.path == self._policy_file():
            file.data["rule"] = [_RULE]

    def disconnect(self, file: SettingsFile) -> None:
        super().disconnect(file)
        if file.path == self._policy_file():
            file.data.pop("rule", None)

    def obstacles(self) -> Iterator[Obstacle]:
        """Its lists take no wildcard, and an empty one allows all."""
        file = SettingsFile(self.servers_file())
        allowed, excluded = (file.strings("mcp", key) for key in ("allowed", "excluded"))
        if allowed and SERVER not in allowed:
            yield Obstacle(
                f"mcp.allowed in {file.path} shuts the bridge out", f'add "{SERVER}" to it'
            )
        if SERVER in excluded:
            detail = f"mcp.excluded in {file.path} shuts the bridge out"
            yield Obstacle(detail, f'take "{SERVER}" off it')
        switches = SettingsFile(self.folder() / "mcp-server-enablement.json")
        if switches.get(SERVER, "enabled") is False:
            detail = f"{SERVER} is disabled in {switches.path}"
            yield Obstacle(detail, f"run `gemini mcp enable {SERVER}`")
        yield from self.left_out_tools("includeTools", "excludeTools")


class GeminiCli(Host):
    name = "gemini-cli"
    default_folder, folder_variable = ".gemini", "GEMINI_CLI_HOME"
    transcripts = "tmp"
    transcript_names = r"/chats/(session-[^/]*|[^/]+/[^/]+)\.jsonl?$"
    other_names = r"/(checkpoints?[-/]|tool-outputs/|tool_output|bin/)"
    document_suffixes = (".json",)
    reader_class = "gemini_cli.reader:GeminiCliReader"
    reader_version = 4
    shell_variable = "GEMINI_CLI"
    program = Program("gemini", prompt_option=("-i",))
    wiring_class, client_names = _Wiring, "gemini"

    def folder(self) -> Path:
        """Its variable stands for the home folder."""
        return (folder_from(self.folder_variable) or Path.home()) / self.default_folder

    def is_installed(self) -> bool:
        """Antigravity keeps its files in the same folder."""
        names = {path.name for path in self.folder().glob("*")} - {"GEMINI.md"}
        is_anothers = names and all(name.startswith(("antigravity", "config")) for name in names)
        return bool(self.program_path()) or (not is_anothers and super().is_installed())

    def places(self, root: Path) -> list[Path]:
        """In the sandbox of macOS it writes under ~/.cache."""
        is_usual = root.parts[-2:] == (self.default_folder, self.transcripts)
        return [root, root.parents[1].joinpath(".cache", *root.parts[-2:])] if is_usual else [root]

    def recognises(self, record: dict[str, Any]) -> bool:
        return "sessionId" in record and "projectHash" in record

    def recognises_start(self, start: bytes) -> bool:
        return b'"sessionId"' in start and bool(re.match(rb'\s*\{[^\[]*"projectHash"\s*:', start))


HOST = GeminiCli()
