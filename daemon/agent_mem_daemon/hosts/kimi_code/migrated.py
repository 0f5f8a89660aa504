"""The messages of a session that `kimi migrate` took over from the older Kimi CLI."""

import re
from contextlib import suppress

from agent_mem_daemon.hosts.reading.calls import field_of, text_of
from agent_mem_daemon.hosts.reading.conversation import Conversation
from agent_mem_daemon.model.turns import Edit, ToolEvent
from agent_mem_protocol.jsontext import decode

_STATUS = re.compile(r"<system>(.*?)</system>", re.DOTALL)
_EXIT_CODE = re.compile(r"Command failed with exit code: (-?\d{1,10})")


def read_reply(conversation: Conversation, text: str, calls: object) -> None:
    if not (calls and isinstance(calls, list)):
        conversation.work()
        conversation.say(text)
        return
    conversation.remark(text)
    for call in calls:
        function = field_of(call, "function")
        conversation.call(text_of(field_of(call, "id")), _events_of(conversation, function))


def read_result(conversation: Conversation, call_id: str, text: str) -> None:
    """A result opens with how the call went. One that the migration made up does not."""
    status = opening[1] if (opening := _STATUS.match(text)) else "ERROR"
    failed = _EXIT_CODE.search(status)
    has_passed = status.startswith("Command executed successfully")
    exit_code = int(failed[1]) if failed else 0 if has_passed else None
    output = text[opening.end() :] if opening else ""
    conversation.result(call_id, not status.startswith("ERROR"), exit_code, lambda: output)


def _events_of(conversation: Conversation, function: object) -> list[ToolEvent]:
    name = field_of(function, "name")
    with suppress(ValueError):
        given = decode(text_of(field_of(function, "arguments")).encode())
        if name in ("Shell", "Bash"):
            return conversation.command(field_of(given, "command"))
        if name in ("WriteFile", "StrReplaceFile") and (path := text_of(field_of(given, "path"))):
            return [Edit(path)]
    return []
