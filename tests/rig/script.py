"""The steps of a script. Each request of a host's agent loop takes one."""

from typing import NamedTuple


class Say(NamedTuple):
    """Answer with text, which ends the turn."""

    text: str


class Call(NamedTuple):
    """Say `text`, and call the shortest-named tool whose name ends with `tool`."""

    tool: str
    args: dict | str = {}  # noqa: RUF012
    text: str = ""


class Shell(NamedTuple):
    """Say `text`, and run a command with the host's own shell tool."""

    command: str
    text: str = ""


class UsageLimit:
    """Refuse this request and its retries, as a provider does once an allowance is spent."""


class ScriptError(Exception):
    """The script and the host disagree."""


def find_tool(tools, ending):
    return min((name for name in tools if name.endswith(ending)), key=len, default=None)


def require_tool(tools, ending):
    if name := find_tool(tools, ending):
        return name
    raise ScriptError(f"no tool ends with {ending!r}: {list(tools)}")
