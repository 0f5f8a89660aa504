"""Codex."""

from collections.abc import Iterator
from pathlib import Path
from types import MappingProxyType
from typing import Any

from agent_mem_daemon.hosts.hooks import Hooks
from agent_mem_daemon.hosts.host import Host, Program
from agent_mem_daemon.hosts.settings.launcher import BRIDGE, home_arguments, is_bridge, launcher
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import Obstacle, Wiring


class _Wiring(Wiring):
    hooks = Hooks("hooks.json", advice="Codex runs them once you approve them, at its next start")
    # It needs no list of approvals: it approves the tools that are annotated as not destructive.
    servers_name, servers_key = "config.toml", "mcp_servers"
    entry_extras = MappingProxyType({"omit_tools_from": ["deferred"]})

    def disconnect(self, file: SettingsFile) -> None:
        super().disconnect(file)
        notify = file.get("notify")  # It may have been pasted.
        if isinstance(notify, list) and notify and is_bridge(notify[0]):
            file.delete("notify")

    def obstacles(self) -> Iterator[Obstacle]:
        yield from super().obstacles()
        yield from self.left_out_tools("enabled_tools", "disabled_tools")

    def snippets(self, home: Path) -> Iterator[tuple[str, str]]:
        file = SettingsFile(self.servers_file(), blank=True)
        file.data["notify"] = [launcher(BRIDGE), "notify", *home_arguments(home)]
        self.connect(file, home)
        yield (
            f"{file.path} (notify goes above every [table], and Codex takes only one)",
            file.as_new(),
        )


class Codex(Host):
    name = "codex"
    default_folder, folder_variable = ".codex", "CODEX_HOME"
    transcripts = "sessions"
    transcript_names = r"/rollout-[^/]*\.jsonl(\.zst)?$"
    reader_class = "codex.reader:CodexReader"
    reader_version = 4
    shell_variable = "CODEX_THREAD_ID"
    notes_first_branch_only = True
    program = Program("codex", headless_options=("exec", "e", "review"), marks_headless=True)
    wiring_class, client_names = _Wiring, "codex"

    def places(self, root: Path) -> list[Path]:
        return [root, root.with_name("archived_sessions")] if root.name == "sessions" else [root]

    def recognises(self, record: dict[str, Any]) -> bool:
        kinds = ("session_meta", "response_item", "event_msg", "turn_context")
        return record.get("type") in kinds and "payload" in record


HOST = Codex()
