"""What agent-mem adds to each host's settings, and how it takes that out again."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from agent_mem_daemon.hosts.catalog import claude_state_file, host_folder
from agent_mem_daemon.hosts.launcher import (
    BRIDGE,
    bridge_arguments,
    is_bridge,
    is_same_program,
    launcher,
)
from agent_mem_daemon.hosts.settings_file import SettingsFile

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
)
_ALLOW_RULES = [f"mcp__{SERVER}__{tool}" for tool in APPROVED_TOOLS]
_GEMINI_RULE = {
    # Full names: given mcpName and short ones, Gemini warns that mem_search is a typo.
    "toolName": [f"mcp_{SERVER}_{tool}" for tool in APPROVED_TOOLS],
    "decision": "allow",
    "priority": 100,
}
_LOAD_UP_FRONT: dict[str, dict[str, Any]] = {
    "codex": {"omit_tools_from": ["deferred"]},
    "claude-code": {"type": "stdio", "alwaysLoad": True},
    "gemini-cli": {},
    "qwen-code": {"alwaysLoadTools": True},
}


def servers_file(host: str) -> Path:
    if host == "claude-code":
        return claude_state_file()
    return host_folder(host) / ("config.toml" if host == "codex" else "settings.json")


def settings_paths(host: str) -> list[Path]:
    """Every file that is edited for a host."""
    return list(dict.fromkeys([servers_file(host), _approvals_file(host)]))


def _approvals_file(host: str) -> Path:
    if host == "gemini-cli":
        return host_folder(host) / "policies" / f"{SERVER}.toml"
    return host_folder(host) / "settings.json" if host == "claude-code" else servers_file(host)


def _entry_keys(host: str) -> tuple[str, str]:
    return "mcp_servers" if host == "codex" else "mcpServers", SERVER


def registered_entry(host: str) -> dict[str, Any] | None:
    """The host's entry for the bridge, if it has one."""
    file = SettingsFile(servers_file(host))
    return file.table(*_entry_keys(host)) if _has_bridge(host, file) else None


def _has_bridge(host: str, file: SettingsFile) -> bool:
    return is_bridge(file.get(*_entry_keys(host), "command"))


def connect(host: str, file: SettingsFile, home: Path) -> None:
    """Add to `file` whatever belongs in it."""
    if file.path == servers_file(host):
        _register(host, file, home)
    # Codex needs no list: it approves the tools that are annotated as not destructive.
    if file.path != _approvals_file(host) or host == "codex":
        return
    if host == "gemini-cli":
        file.data["rule"] = [_GEMINI_RULE]  # The whole file is agent-mem's.
    else:
        allowed = file.strings("permissions", "allow")
        missing = [rule for rule in _ALLOW_RULES if rule not in allowed]
        file.table("permissions")["allow"] = allowed + missing


def _register(host: str, file: SettingsFile, home: Path) -> None:
    keys = _entry_keys(host)
    entry = file.table(*keys)
    if entry and not _has_bridge(host, file):
        raise file.unusable(f"already has a server named {SERVER} that does not run {BRIDGE}")
    bridge = launcher(BRIDGE)
    if not is_same_program(entry.get("command", ""), bridge):
        entry["command"] = bridge
    entry["args"] = bridge_arguments(home, file.strings(*keys, "args"))
    for key, value in _LOAD_UP_FRONT[host].items():
        entry.setdefault(key, value)


def disconnect(host: str, file: SettingsFile) -> None:
    """Take out of `file` what `connect` adds, and a pasted Codex `notify` that runs the bridge."""
    if _has_bridge(host, file):
        file.delete(*_entry_keys(host))
    if host == "codex":
        notify = file.get("notify")
        if isinstance(notify, list) and notify and is_bridge(notify[0]):
            file.delete("notify")
    elif host == "gemini-cli":
        if file.path == _approvals_file(host):
            file.data.pop("rule", None)
    elif file.path == _approvals_file(host):
        allowed = file.strings("permissions", "allow")
        if others := [rule for rule in allowed if rule not in _ALLOW_RULES]:
            file.table("permissions")["allow"] = others
        elif allowed:
            file.delete("permissions", "allow")


def obstacles(host: str) -> Iterator[tuple[str, str]]:
    """The user's own settings that keep the host from using the bridge, each with its fix."""
    servers = SettingsFile(servers_file(host))
    if host == "codex":
        if servers.get(*_entry_keys(host), "enabled") is False:
            yield f"{SERVER} is disabled in {servers.path}", "set enabled = true there"
    elif host == "claude-code":
        for path in settings_paths(host):
            if SettingsFile(path).has_json_comments:
                yield f"Claude Code rejects {path}, which has comments", "delete the comments"
    else:
        allowed, excluded = (servers.strings("mcp", key) for key in ("allowed", "excluded"))
        # An empty list allows every server in Gemini CLI, and none in Qwen Code.
        is_limited = allowed or (host == "qwen-code" and servers.get("mcp", "allowed") == [])
        if is_limited and not any(fnmatchcase(SERVER, name) for name in allowed):
            yield f"mcp.allowed in {servers.path} shuts the bridge out", f'add "{SERVER}" to it'
        if SERVER in excluded:
            yield f"mcp.excluded in {servers.path} shuts the bridge out", f'take "{SERVER}" off it'


def pending_edits(host: str, edit: Callable[[str, SettingsFile], None]) -> list[SettingsFile]:
    """The host's files that `edit` changes, unsaved. Raises unless all of them can be saved."""
    files = [SettingsFile(path) for path in settings_paths(host)]
    for file in files:
        edit(host, file)
    changed = [file for file in files if file.changed]
    for file in changed:
        file.content()
    return changed
