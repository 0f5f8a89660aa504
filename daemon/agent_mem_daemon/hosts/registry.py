"""The hosts. docs/hosts.md says how to add one."""

import re
from contextlib import suppress
from importlib import import_module

from agent_mem_daemon.hosts.host import Host
from agent_mem_protocol.jsontext import decode

HOST_NAMES = (
    "codex",
    "claude-code",
    "gemini-cli",
    "qwen-code",
    "opencode",
    "kimi-code",
    "copilot-cli",
    "kilo",
    "pi",
    "cline",
    "cursor",
    "antigravity",
)
HOSTS: dict[str, Host] = {
    name: import_module(f"{__package__}.{name.replace('-', '_')}").HOST for name in HOST_NAMES
}
BY_PROGRAM = {name: h for h in HOSTS.values() if h.program for name in h.program.names}


def installed_hosts() -> list[Host]:
    return [host for host in HOSTS.values() if host.is_installed()]


def host_named(word: str) -> Host | None:
    return HOSTS.get(word.lower()) or BY_PROGRAM.get(word.lower())


def host_of_client(client: str) -> Host | None:
    found = (h for h in HOSTS.values() if h.client_names and re.match(h.client_names, client))
    return next(found, None)


def detect(first_lines: list[bytes]) -> Host | None:
    """Whose transcript a file is, by its content."""
    for line in first_lines:
        with suppress(ValueError):
            if isinstance(record := decode(line), dict):
                for host in HOSTS.values():
                    if host.recognises(record):
                        return host
    start = b"".join(first_lines)[:65536]
    return next((host for host in HOSTS.values() if host.recognises_start(start)), None)
