"""What agent-mem adds to a host's settings, and how it takes that out again."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from agent_mem_daemon.hosts.hooks import Hooks, Moment
from agent_mem_daemon.hosts.settings.launcher import (
    BRIDGE,
    bridge_arguments,
    is_bridge,
    is_same_program,
    launcher,
)
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile

SERVER = "agent-mem"
# Approved by name, so that a host still asks before the destructive tools of the full profile.
APPROVED_TOOLS = (
    "mem_context_pack",
    "mem_search",
    "mem_get",
    "mem_open_work",
    "mem_completion_check",
    "mem_note_create",
    "mem_item_update",
    "mem_checkpoint",
)
_ALLOW_RULES = [f"mcp__{SERVER}__{tool}" for tool in APPROVED_TOOLS]


class Entry(NamedTuple):
    """How a host starts the bridge."""

    command: str
    arguments: list[str]
    variables: dict[str, str]


class Obstacle(NamedTuple):
    """One of the user's own settings that keeps the host from using the bridge."""

    detail: str
    fix: str


def folder_from(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(os.path.abspath(os.path.expanduser(value))) if value else None


class Wiring:
    """For a host that can start the bridge. The defaults are those of most hosts."""

    servers_name: str  # The file in its folder that lists MCP servers.
    servers_key: str = "mcpServers"
    entry_extras: Mapping[str, Any] = {}  # More keys for the entry, as to load tools up front.
    keeps_empty_list: bool = False  # The file is there for that list, and the host may require it.
    variables_key: str = "env"
    permissions_name: str = ""  # A file whose `permissions.allow` approves tools by name.
    approval_advice: str = ""  # Shown by set-up, if no setting approves the tools.
    hooks: Hooks | None = None

    def __init__(self, host: str, folder: Callable[[], Path]) -> None:
        self.host, self.folder = host, folder

    def servers_file(self) -> Path:
        return self.folder() / self.servers_name

    def settings_paths(self) -> list[Path]:
        """Every file that is edited, apart from that of hooks."""
        permissions = [self.folder() / self.permissions_name] if self.permissions_name else []
        return list(dict.fromkeys([self.servers_file(), *permissions]))

    def hooks_file(self) -> Path | None:
        return self.folder() / self.hooks.file_name if self.hooks else None

    def edited_paths(self, with_hooks: bool = False) -> list[Path]:
        """The file of hooks is left alone unless ours are wanted, or are in it."""
        paths = self.settings_paths()
        if (path := self.hooks_file()) and path not in paths:
            with suppress(OSError):
                if with_hooks or BRIDGE.encode() in path.read_bytes():
                    return [*paths, path]
        return paths

    def pending_edits(
        self, home: Path, hooks: Collection[Moment] | None = None
    ) -> list[SettingsFile]:
        """The files that setting up changes, unsaved. Raises unless all of them can be saved.

        Without `hooks`, those that are there stay.
        """
        files = [SettingsFile(path) for path in self.edited_paths(bool(hooks))]
        for file in files:
            if file.path in self.settings_paths():
                self.connect(file, home)
            if self.hooks and file.path == self.hooks_file():
                wanted = self.hooks.entered(file) if hooks is None else hooks
                self.hooks.enter(file, wanted, self.host, home)
        changed = [file for file in files if file.changed]
        for file in changed:
            file.content()
        return changed

    def unwire(self, file: SettingsFile, home: Path) -> None:
        """Take all of ours out of one of `edited_paths`."""
        if file.path in self.settings_paths():
            self.disconnect(file)
        if self.hooks and file.path == self.hooks_file():
            self.hooks.enter(file, (), self.host, home)

    def connect(self, file: SettingsFile, home: Path) -> None:
        """Add to one of `settings_paths` whatever belongs in it."""
        if file.path == self.folder() / self.permissions_name:
            allowed = file.strings("permissions", "allow")
            file.table("permissions")["allow"] = allowed + [
                r for r in _ALLOW_RULES if r not in allowed
            ]
        if file.path != self.servers_file():
            return
        table, entry = file.table(self.servers_key, SERVER), self.entry_in(file)
        if table and not entry:
            raise file.unusable(f"already has a server named {SERVER} that does not run {BRIDGE}")
        bridge = launcher(BRIDGE)
        command = entry.command if entry and is_same_program(entry.command, bridge) else bridge
        self.write_command(table, command, bridge_arguments(home, entry.arguments if entry else ()))
        for key, value in self.entry_extras.items():
            table.setdefault(key, value)

    def disconnect(self, file: SettingsFile) -> None:
        if self.entry_in(file):
            del file.table(self.servers_key)[SERVER]
            if not (self.keeps_empty_list or file.get(self.servers_key)):
                file.delete(self.servers_key)
        if file.path == self.folder() / self.permissions_name:
            allowed = file.strings("permissions", "allow")
            if others := [rule for rule in allowed if rule not in _ALLOW_RULES]:
                file.table("permissions")["allow"] = others
            elif allowed:
                file.delete("permissions", "allow")

    def obstacles(self) -> Iterator[Obstacle]:
        servers = SettingsFile(self.servers_file())
        if servers.get(self.servers_key, SERVER, "enabled") is False:
            yield Obstacle(f"{SERVER} is disabled in {servers.path}", "set enabled to true there")

    def read_command(self, file: SettingsFile) -> tuple[object, list[str]]:
        keys = self.servers_key, SERVER
        return file.get(*keys, "command"), file.strings(*keys, "args")

    def write_command(self, table: dict[str, Any], command: str, arguments: list[str]) -> None:
        table.update(command=command, args=arguments)

    def entry_in(self, file: SettingsFile) -> Entry | None:
        command, arguments = self.read_command(file)
        given = file.get(self.servers_key, SERVER, self.variables_key)
        variables = {k: str(v) for k, v in given.items()} if isinstance(given, dict) else {}
        return Entry(str(command), arguments, variables) if is_bridge(command) else None

    def registered_entry(self) -> Entry | None:
        return self.entry_in(SettingsFile(self.servers_file()))

    def snippets(self, home: Path) -> Iterator[tuple[str, str]]:
        """Where to paste what, for someone who would rather do it by hand."""
        for path in self.settings_paths():
            file = SettingsFile(path, blank=True)
            self.connect(file, home)
            if file.data:
                yield str(path), file.as_new()

    def left_out_tools(self, only: str, without: str = "") -> Iterator[Obstacle]:
        """`only` and `without` are the keys of a server's entry that allow and deny tools."""
        file = SettingsFile(self.servers_file())
        keys = self.servers_key, SERVER
        listed = file.get(*keys, only) is not None and file.strings(*keys, only)
        is_listed = listed is False or "*" in listed or APPROVED_TOOLS[0] in listed
        for key, is_in_the_way in (
            (only, not is_listed),
            (without, APPROVED_TOOLS[0] in file.strings(*keys, without)),
        ):
            if is_in_the_way:
                detail = f"{key} in {file.path} leaves out {APPROVED_TOOLS[0]}"
                yield Obstacle(detail, f"take {key} off the entry")

    def denied_tools(self) -> Iterator[Obstacle]:
        file = SettingsFile(self.folder() / self.permissions_name)
        shutting_out = ("mcp__*", f"mcp__{SERVER}", f"mcp__{SERVER}__*", _ALLOW_RULES[0])
        for rule in filter(shutting_out.__contains__, file.strings("permissions", "deny")):
            yield Obstacle(f"permissions.deny in {file.path} has {rule}", "take it off that list")
