"""One OpenCode session, from its rows as `database` writes them out."""

import re
from pathlib import Path
from typing import Any
from zlib import crc32

from msgspec import Struct, field
from msgspec.json import Decoder

from agent_mem_daemon.hosts.reading.calls import plan_of, questions_of, text_of
from agent_mem_daemon.hosts.reading.conversation import ATTACHMENT, ConversationReader
from agent_mem_daemon.hosts.reading.markup import without
from agent_mem_daemon.model.turns import Edit, ToolEvent
from agent_mem_protocol.jsontext import decode

_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_SKILL_END = re.compile(
    r"^Base directory for this skill: (.+)\nRelative paths in this skill .*", re.MULTILINE
)
_CONTEXT = re.compile(r"system[-_]reminder|skill_content|command-instruction")
# Plugins send prompts through the same door as the person, with no flag.
_NOTICE = re.compile(r"\[(?:SYSTEM|(?:ALL )?BACKGROUND TASKS?)\b[^\]\n]*\]")


def _typed(text: str) -> str:
    """A skill is recorded as its body, with what the person typed after it."""
    if ends := list(_SKILL_END.finditer(text)):
        name = re.split(r"[/\\]", ends[-1][1].rstrip("/\\ "))[-1]
        return f"/{name} {text[ends[-1].end() :].strip()}"
    return "" if _NOTICE.match(text := without(_CONTEXT, text)) else text


class _Revert(Struct):
    message: str | None = field(name="messageID", default=None)


class _Error(Struct):
    name: str = ""
    data: dict[str, Any] = {}


class _Message(Struct):
    role: str
    model: str | None = field(name="modelID", default=None)
    summary: Any = None
    finish: str | None = None
    time: dict[str, Any] = {}
    error: _Error | None = None


class _State(Struct):
    status: str = ""
    input: dict[str, Any] = {}
    output: Any = None
    metadata: dict[str, Any] = {}
    time: dict[str, Any] = {}


class _Part(Struct):
    type: str
    text: str = ""
    synthetic: bool = False  # For the model alone.
    ignored: bool = False  # For the screen alone, as a plugin's notice is.
    tool: str = ""
    call_id: str = field(name="callID", default="")
    state: _State | None = None


class _Row(Struct):
    id: str = ""
    at: int = 0
    folder: str | None = None
    parent: str | None = None
    session: _Revert | None = None
    message: _Message | None = None
    part: _Part | None = None
    end: _Message | None = None  # The same message, after its parts.


_ROW = Decoder(_Row)


class OpenCodeReader(ConversationReader):
    host = "opencode"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.conversation.turn_is_unique = True
        self._texts: list[str] = []
        self._has_file = self._is_undone = False
        self._undone_from: str | None = None

    def read(self, line: bytes) -> None:
        row: _Row = decode(line, _ROW)
        conversation = self.conversation
        conversation.now = row.at or conversation.now
        self._is_undone |= row.id == self._undone_from
        if row.session:
            conversation.session, conversation.cwd = row.parent or row.id, row.folder
            conversation.delegated, self._undone_from = bool(row.parent), row.session.message
        elif self._is_undone:
            return
        elif row.message:
            self._texts, self._has_file = [], False
            conversation.model = row.message.model or conversation.model
        elif row.part:
            self._read_part(row.part)
        elif row.end:
            self._end_message(row.id, row.end)

    def _read_part(self, part: _Part) -> None:
        if part.type == "text" and not (part.synthetic or part.ignored):
            self._texts.append(part.text)
        elif part.type == "file":
            self._has_file = True
        elif part.type == "tool" and part.state:
            self.conversation.remark("\n\n".join(self._texts))
            self._texts = []
            self._read_call(part, part.state)

    def _end_message(self, message_id: str, message: _Message) -> None:
        conversation, text = self.conversation, "\n\n".join(self._texts).strip()
        if message.role == "user":
            if (typed := _typed(text)) or self._has_file:
                # A fork copies messages under new ids, but with their times.
                made = f"{message.time.get('created')}-{crc32(text.encode()):x}"
                is_plain = conversation.delegated or not message.time
                conversation.begin(message_id if is_plain else made, typed or ATTACHMENT)
            else:  # A compaction, the host's own nudge after one, or a notice.
                conversation.confirm()
        elif message.summary is True:
            conversation.summarise(text)
        elif text and message.finish in (None, "tool-calls"):
            conversation.remark(text)
        elif text:
            conversation.say(text)
            conversation.confirm()
        if message.error and message.error.name == "MessageAbortedError":
            conversation.interrupt()
        elif message.error:
            said = message.error.data
            conversation.fail(text_of(said.get("message")), said.get("statusCode") == 429)

    def _read_call(self, call: _Part, state: _State) -> None:
        """A command that failed is `completed` too."""
        conversation, given = self.conversation, state.input
        conversation.call(call.call_id, self._events_of(call.tool, given))
        questions = questions_of(given.get("questions")) if call.tool == "question" else []
        conversation.ask(questions)
        if state.status not in ("completed", "error"):
            return
        if isinstance(ended := state.time.get("end"), int):
            conversation.now = ended
        code, answers = state.metadata.get("exit"), state.metadata.get("answers")
        exit_code = code if isinstance(code, int) else None
        ok = state.status == "completed"
        conversation.result(call.call_id, ok, exit_code, lambda: text_of(state.output))
        if questions and isinstance(answers, list):
            chosen = (", ".join(map(text_of, a)) if isinstance(a, list) else "" for a in answers)
            conversation.answer(zip((text for text, _ in questions), chosen, strict=False))

    def _events_of(self, tool: str, given: dict[str, Any]) -> list[ToolEvent]:
        if tool == "bash":
            return self.conversation.command(given.get("command"), given.get("workdir"))
        if tool == "todowrite":
            return plan_of(given.get("todos"), "content")
        if tool in ("edit", "multiedit", "write") and (path := text_of(given.get("filePath"))):
            return [Edit(path)]
        return [Edit(path.strip()) for path in _PATCHED.findall(text_of(given.get("patchText")))]
