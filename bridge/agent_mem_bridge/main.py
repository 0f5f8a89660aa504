"""The agent-mem-bridge command. Flags are read by hand: argparse would double its start-up."""

import os
import sys

from agent_mem_protocol import VERSION
from agent_mem_protocol.endpoint import find_home

USAGE = """\
Usage: agent-mem-bridge [OPTIONS]
       agent-mem-bridge notify [--sync-project-doc] [--home DIR] [JSON]
       agent-mem-bridge hook start|stop HOST [--home DIR]

  The MCP server that a host launches, Codex's notify command, or a hook.

Options:
  --profile [core|minimal|standard|full]  The tools to offer (default: core).
  --read-only                             Hide and refuse every tool that writes.
  --response-mode [compact|text|verbose]  Text and structure (default), text only,
                                          or the JSON as text too.
  --all-projects                          Let the agent reach every project.
  --home DIR                              The data folder.
  --version, --help"""

_SWITCHES = ("--read-only", "--all-projects", "--sync-project-doc", "--version", "--help", "-h")
_CHOICES = {
    "--profile": ("core", "minimal", "standard", "full"),
    "--response-mode": ("compact", "balanced", "text", "verbose"),
    "--home": (),
}


def _parse(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    flags: dict[str, str] = {}
    words: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        name, equals, value = argument.partition("=")
        if argument in _SWITCHES:
            flags[argument] = "true"
        elif name in _CHOICES:
            flags[name] = value = value if equals else next(remaining, "")
            if not value or (_CHOICES[name] and value not in _CHOICES[name]):
                raise ValueError(f"{name} takes {' | '.join(_CHOICES[name]) or 'a folder'}")
        elif (words or argument in ("notify", "hook")) and not argument.startswith("--"):
            words.append(argument)
        else:
            raise ValueError(f"unknown argument {argument!r}")
    return flags, words


def main() -> int:
    try:
        flags, words = _parse(sys.argv[1:])
    except ValueError as error:
        print(f"agent-mem-bridge: {error}\n\n{USAGE}", file=sys.stderr)
        return 0 if sys.argv[1:2] == ["hook"] else 2  # To a host, 2 means "block".
    if flags.keys() & {"--help", "-h", "--version"}:
        print(VERSION if "--version" in flags else USAGE)
        return 0
    home = find_home(flags.get("--home"))
    if words[:1] == ["hook"]:
        from agent_mem_bridge.hook import hook

        os._exit(hook(home, *words[1:]) if len(words) == 3 else 0)
    if words:
        from agent_mem_bridge.notify import notify

        notify(home, words[-1] if words[1:] else None, "--sync-project-doc" in flags)
    else:
        _relay(home, flags)
    os._exit(0)  # Other threads may be blocked in I/O.


def _relay(home: str, flags: dict[str, str]) -> None:
    from agent_mem_bridge.relay import Relay

    mode = flags.get("--response-mode", "compact").replace("balanced", "compact")
    options = (
        f'"kind":"mcp","profile":"{flags.get("--profile", "core")}","response_mode":"{mode}",'
        f'"read_only":{flags.get("--read-only", "false")},'
        f'"all_projects":{flags.get("--all-projects", "false")}'
    )
    try:
        Relay(home, options).run()
    except KeyboardInterrupt:
        pass  # Claude Code's way of ending a server.
