"""Whose words a record in the user's role holds."""

import re

from agent_mem_daemon.hosts.claude_code.records import Origin, Record
from agent_mem_daemon.hosts.reading.markup import leading_tag
from agent_mem_daemon.model.turns import Voice

_OTHER_AGENT = re.compile(
    r"(?:[^\n<]{0,100}\n)?\s*<(?:teammate|agent|cross-session|peer|coordinator)-message[ >]"
)
_HOST_TAG = re.compile(
    r"local-command-\w+|bash-\w+|(?:task|agent|shell|monitor)-(?:notification|event)"
    r"|user-memory-input|tick|channel"
)
# Plugins choose their own tags. A person would add a word of their own.
_LONE_NOTICE = re.compile(
    r"<([\w:-]*[-_](?:notification|notice|event|reminder|context|hook)s?)(?: [^<>]*)?>.*</\1>",
    re.DOTALL,
)
_HOST_TEXT = (
    "Caveat: The messages below were generated",
    "This session is being continued from a previous",
    "Another Claude session sent a message",
    "Base directory for this skill:",
    "Stop hook feedback:",
    "Operation stopped by hook:",
    "Unknown skill: ",
    "Unknown slash command: ",
    "This skill can only be invoked by Claude",
    '{"task_id":',
)
# Apps that people type into reach the host through its TypeScript SDK, so that is no sign.
_HEADLESS = ("sdk-cli", "sdk-py", "claude-code-github-action")


def is_from_agent(text: str) -> bool:
    return bool(_OTHER_AGENT.match(text))


def is_notice(text: str, origin: Origin | None = None) -> bool:
    """Whether the host, a plugin or another agent wrote it."""
    if origin:
        return origin.kind != "human" or bool(_HOST_TAG.fullmatch(leading_tag(text)))
    return (
        text.startswith(_HOST_TEXT)
        or bool(_HOST_TAG.fullmatch(leading_tag(text)) or _LONE_NOTICE.fullmatch(text))
        or is_from_agent(text)
    )


class Voices:
    """Later versions mark what a person typed. In their files, a record without a mark is not."""

    def __init__(self) -> None:
        self._marking_version: object = ()

    def of_prompt(self, record: Record, text: str) -> Voice | None:
        """None if it is no prompt."""
        if record.prompt_source:
            self._marking_version = record.version
        origin = record.origin or (Origin() if record.prompt_source == "typed" else None)
        if record.prompt_source == "system" or is_notice(text, origin):
            return None
        if not (record.prompt_source or origin) and record.version == self._marking_version:
            return None if leading_tag(text) else "script"
        return "script" if leading_tag(text) == "scheduled-task" else of_session(record)


def of_session(record: Record) -> Voice:
    if record.entrypoint == "mcp":
        return "agent"
    is_headless = record.entrypoint in _HEADLESS or (
        record.prompt_source == "sdk" and record.entrypoint in (None, "cli")
    )
    return "script" if is_headless or record.turn_origin not in (None, "human", "sdk") else "person"
