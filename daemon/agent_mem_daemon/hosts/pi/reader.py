"""A pi session file: a tree of entries, whose last line is on the branch in use."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from agent_mem_daemon.hosts.reading.calls import text_of
from agent_mem_daemon.hosts.reading.conversation import ATTACHMENT, ConversationReader
from agent_mem_daemon.model.turns import Edit, ToolEvent
from agent_mem_protocol.jsontext import decode

_BOOKKEEPING = frozenset(
    {
        "branch_summary",  # It tells of the abandoned turns.
        "context_edit",
        "custom",
        "custom_message",
        "label",
        "model_change",
        "session_info",
        "thinking_level_change",
        "usage",
    }
)
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,10})")
_SKILL = re.compile(r'<skill name="([^"\n]+)" location="')
_SESSION_FOLDER = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(.+)")


class _Block(Struct):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    arguments: Any = None


class _InnerCall(Struct):
    id: str = ""
    name: str = ""
    arguments: Any = None
    status: str = ""


class _InnerCalls(Struct):
    calls: list[_InnerCall] = []


class _Message(Struct, rename="camel"):
    role: str
    content: str | list[_Block] | None = None
    timestamp: float | None = None
    model: str | None = None
    stop_reason: str | None = None
    error_message: str | None = None
    tool_call_id: str = ""
    is_error: bool | None = None
    nested_calls: _InnerCalls | None = None
    command: str = ""
    output: str = ""
    exit_code: int | None = None
    cancelled: bool = False
    exclude_from_context: bool = False

    @property
    def blocks(self) -> list[_Block]:
        return (
            [_Block("text", self.content)] if isinstance(self.content, str) else self.content or []
        )

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.blocks if block.type == "text").strip()


class _Entry(Struct, rename="camel"):
    type: str
    id: str = ""  # The oldest files have none.
    parent_id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    summary: str = ""
    message: _Message | None = None


_ENTRY = Decoder(_Entry)


def _typed(text: str) -> str:
    """A skill's body or a file's content comes first, and may itself hold the closing tag."""
    if skill := _SKILL.match(text):
        _, closed, arguments = text.rpartition("</skill>")
        return f"/skill:{skill[1]} {arguments.strip() if closed else ''}"
    if '<file name="' in text and "</file>" in text:
        piped = text.partition('<file name="')[0]
        return f"{piped}{text.rpartition('</file>')[2]}".strip()
    return text


class PiReader(ConversationReader):
    host = "pi"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.conversation.turn_is_unique = True
        # Extensions that run sub-agents keep their files in a folder named as the session's file.
        owners = filter(None, map(_SESSION_FOLDER.fullmatch, path.parent.parts))
        self._parent_session = next((owner[1] for owner in owners), None)
        self._turn = ""  # The latest on the branch in use. The tree's root is "".
        self._turn_of: dict[str | None, str] = {None: ""}  # By entry.
        self._previous: dict[str, str] = {}
        self._next: dict[str, list[str]] = defaultdict(list)
        self._is_working = False

    def read(self, line: bytes) -> None:
        entry: _Entry = decode(line, _ENTRY)
        conversation, last_active = self.conversation, self.conversation.now
        conversation.set_time(entry.timestamp)
        if entry.type == "session":
            conversation.session = self._parent_session or entry.id or conversation.session
            conversation.cwd, conversation.delegated = entry.cwd, bool(self._parent_session)
            return
        if entry.id and (turn := self._turn_of.get(entry.parent_id, self._turn)) != self._turn:
            self._go_to(turn)
        try:
            if entry.type == "message" and entry.message:
                self._read_message(entry.id, entry.message, last_active)
            elif entry.type == "compaction":
                conversation.summarise(entry.summary)
            elif entry.type not in _BOOKKEEPING:
                raise ValueError(f"unknown entry {entry.type}")
        finally:
            self._turn_of[entry.id] = self._turn

    def _go_to(self, target: str) -> None:
        """`/tree` goes back on this branch, or over to one that was abandoned before."""
        conversation, abandoned, turn = self.conversation, [], target
        while turn and not conversation.began(turn):
            abandoned.append(turn)
            turn = self._previous[turn]
        for wanted in [*reversed(abandoned), ""]:
            for other in self._next[turn]:
                if other != wanted:
                    conversation.rewind(other)
            conversation.restore(turn := wanted)
        self._turn, self._is_working = target, False

    def _read_message(self, entry_id: str, message: _Message, last_active: int) -> None:
        if message.role == "user":
            was_queued = message.timestamp is not None and message.timestamp < last_active
            if self._is_working and was_queued:
                self.conversation.add_prompt(_typed(message.text))
            else:
                self._begin(entry_id, message)
        elif message.role == "assistant":
            self._read_reply(message)
        elif message.role == "toolResult":
            self._read_result(message)
        elif message.role == "bashExecution" and not message.exclude_from_context:
            code = None if message.cancelled else message.exit_code
            self.conversation.users_command(message.command, code, message.output)

    def _begin(self, entry_id: str, message: _Message) -> None:
        # A fork repeats ids and times. An id alone is too short to be unique in all sessions.
        turn = f"{entry_id}-{self.conversation.now}"
        self.conversation.begin(turn, _typed(message.text) or ATTACHMENT, [turn])
        if self.conversation.turn_id == turn and turn not in self._previous:
            self._previous[turn] = self._turn
            self._next[self._turn].append(turn)
            self._turn, self._is_working = turn, False

    def _read_reply(self, message: _Message) -> None:
        conversation = self.conversation
        conversation.model = message.model or conversation.model
        calls = [block for block in message.blocks if block.type == "toolCall"]
        self._is_working = message.stop_reason == "toolUse"
        if message.stop_reason in ("aborted", "error"):  # Its calls were never made.
            conversation.remark(message.text)
            if message.stop_reason == "aborted":
                conversation.interrupt()
            else:
                conversation.fail(message.error_message or "")
        elif calls or message.stop_reason == "length":
            conversation.remark(message.text)
            for call in calls:
                conversation.call(call.id, self._events_of(call.name, call.arguments))
        elif message.text:
            conversation.say(message.text)
            conversation.confirm()

    def _read_result(self, message: _Message) -> None:
        """A script's own calls are listed with neither output nor exit code."""
        conversation, ok = self.conversation, not message.is_error
        for inner in message.nested_calls.calls if message.nested_calls else ():
            conversation.call(inner.id, self._events_of(inner.name, inner.arguments))
            conversation.result(inner.id, inner.status == "ok")
        exited = None if ok else _EXIT_CODE.fullmatch(message.text.rpartition("\n")[2])
        code = int(exited[1]) if exited else 0 if message.is_error is False else None
        conversation.result(message.tool_call_id, ok, code, lambda: message.text)

    def _events_of(self, tool: str, arguments: Any) -> list[ToolEvent]:
        given = arguments if isinstance(arguments, dict) else {}
        if tool in ("bash", "powershell"):
            return self.conversation.command(given.get("command"))
        path = text_of(given.get("path"))
        return [Edit(path)] if path and tool in ("edit", "write") else []
