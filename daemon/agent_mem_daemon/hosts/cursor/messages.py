"""A chat as its transcript has it. The two databases are read into the same form."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.json import Decoder

from agent_mem_daemon import clock
from agent_mem_daemon.hosts.reading.markup import inside, without
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.jsontext import decode

_CONTEXT = re.compile(r"(?!user_query$)[a-z]+(?:[_-][a-z]+)+|timestamp|rules")
_TIME = re.compile(
    r"([A-Za-z]{3})\w* (\d\d?), (\d{4}),? (?:at )?(\d\d?):(\d\d)\s?([AP]M)? "
    r"\((?:UTC|GMT)(?:([+-])(\d\d?)(?::?(\d\d))?)?\)"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# What Cursor sends under the tag of a typed prompt.
_INJECTED = re.compile(
    r"Briefly inform the user about the task result|Perform any necessary follow-up actions"
    r"|The (?:above|beginning of the above) subagent result|You are the forked subagent"
    r"|If the available MCP tools do not fully support|Execute the selected diff-tab"
    r"|Your previous response was interrupted|\[Previous conversation summary\]"
    r"|<(?:system_notification|system_reminder)>"
)


class Result(NamedTuple):
    ok: bool
    exit_code: int | None = None
    output: str = ""


class Part(Struct):
    type: str = ""
    text: str = ""
    name: str = ""
    input: Any = None


class Body(Struct):
    content: str | list[Part] = ""


class Line(Struct):
    role: str = ""
    message: Body = field(default_factory=Body)
    type: str = ""
    status: str = ""
    error: Any = None


class Message(Struct):
    role: str  # "user", "assistant", "summary" or "end".
    text: str = ""  # Of an end, the error.
    calls: list[Part] = []
    results: dict[int, Result] = {}  # By the call's place. Only a database has them.
    at: int = 0  # Exact, and only in the editor's database.

    @property
    def minute(self) -> int:
        """When a prompt was sent, to the minute, or 0 if it does not say."""
        context = self.text.partition("<user_query>")[0] if self.role == "user" else ""
        if found := _TIME.search(inside("timestamp", context)):
            month, day, year, hour, minute, half, sign, hours, minutes = found.groups()
            hour = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
            with suppress(ValueError, Refusal):
                local = datetime(int(year), _MONTHS.index(month) + 1, int(day), hour, int(minute))
                zone = f"{sign or '+'}{hours or '0':0>2}:{minutes or '00'}"
                return clock.parse(f"{local.isoformat()}{zone}")
        return 0


class Chat(Struct):
    messages: list[Message]
    skipped: int = 0
    cwd: str | None = None
    parent: str | None = None  # The chat that started it as a sub-agent.
    is_in_editor: bool = False


_LINE = Decoder(Line)


def message_in(data: bytes) -> Message:
    """A transcript's line. Raises ValueError for a damaged or unknown one."""
    line: Line = decode(data, _LINE)
    if line.type == "turn_ended":
        error = line.error.get("message") if isinstance(line.error, dict) else line.error
        return Message("end", "" if line.status == "success" else str(error or line.status))
    if line.role not in ("user", "assistant"):
        raise ValueError("an unknown record")
    content = line.message.content
    parts = [Part("text", content)] if isinstance(content, str) else content
    text = "\n\n".join(part.text for part in parts if part.type == "text")
    return Message(line.role, text, [part for part in parts if part.type == "tool_use"])


def typed_in(text: str, may_lack_tag: bool) -> str | None:
    """The prompt without the context around it. None if Cursor wrote all of it."""
    rest = without(_CONTEXT, text)
    if "<user_query>" in rest:
        # An attached file may quote the tag, and so may the prompt itself.
        split = rest.partition if rest.startswith("<user_query>") else rest.rpartition
        query = split("<user_query>")[2]
        typed = (
            query.rpartition("</user_query>")[0] if "</user_query>" in query else query
        ).strip()
    elif may_lack_tag and rest:
        typed = rest
    else:
        return None
    return None if _INJECTED.match(typed) else without(_CONTEXT, typed)
