"""One session of OpenCode 1 or Kilo, from its rows as `database` writes them out."""

from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder

from agent_mem_daemon.hosts.opencode.session import Row, SessionReader, ToolState
from agent_mem_daemon.hosts.reading.calls import field_of, text_of
from agent_mem_protocol.jsontext import decode

_BY_THE_USER = "The following tool was executed by the user"
_STOPPED = "User aborted the command"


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


class _Part(Struct):
    type: str
    text: str = ""
    synthetic: bool = False  # For the model alone.
    ignored: bool = False  # For the screen alone, as a plugin's notice is.
    tool: str = ""
    call_id: str = field(name="callID", default="")
    state: ToolState | None = None
    error: _Error | None = None  # Of a request that is tried again.


class _Row(Row):
    message: _Message | None = None
    part: _Part | None = None
    end: _Message | None = None  # The same message, after its parts.
    failure: str = ""  # What the log says of that message's request.


_ROW = Decoder(_Row)


class OpenCodeReader(SessionReader):
    def __init__(self, path: Path, host: str = SessionReader.host) -> None:
        super().__init__(path, host)
        self._texts: list[str] = []
        self._has_file = self._has_call = self._is_users_command = False
        self._retried: _Error | None = None

    def read(self, line: bytes) -> None:
        row: _Row = decode(line, _ROW)
        if not self.is_to_be_read(row):
            return
        if row.message:
            self._texts, self._has_file, self._has_call, self._retried = [], False, False, None
            self._is_users_command &= row.message.role != "user"
            self.conversation.model = row.message.model or self.conversation.model
        elif row.part:
            self._read_part(row.part)
        elif row.end:
            self._end_message(row.id, row.end, row.failure)

    def _read_part(self, part: _Part) -> None:
        if part.type == "text" and part.synthetic:
            self._is_users_command |= part.text == _BY_THE_USER
        elif part.type == "text" and not part.ignored:
            self._texts.append(part.text)
        elif part.type == "file":
            self._has_file = True
        elif part.type == "retry":
            self._retried = part.error
        elif part.type == "tool" and part.state and self._is_users_command:
            command, output = field_of(part.state.input, "command"), text_of(part.state.output)
            has_ended = part.state.status == "completed" and _STOPPED not in output
            self.conversation.users_command(text_of(command), None, output, has_ended)
        elif part.type == "tool" and part.state:
            self.conversation.remark("\n\n".join(self._texts))
            self._texts, self._has_call = [], True
            self.tool(part.call_id, part.tool, part.state, part.state.time.get("end"))

    def _end_message(self, message_id: str, message: _Message, failure: str) -> None:
        conversation, text = self.conversation, "\n\n".join(self._texts).strip()
        if message.role == "user":
            self.prompt(message_id, message.time.get("created"), text, self._has_file)
            return
        if message.summary is True:
            conversation.summarise(text)
        elif text and message.finish in (None, "tool-calls"):
            conversation.remark(text)
        elif text:
            conversation.say(text)
            conversation.confirm()
        error, is_aborted = message.error, False
        if error and error.name == "MessageAbortedError":
            error, is_aborted = None, True
        if not (error or text or self._has_call or message.finish):
            # It is waiting to try again, or the person gave up on that.
            error = self._retried or (_Error(data={"message": failure}) if failure else None)
        if error:
            said = error.data
            conversation.fail(text_of(said.get("message")), said.get("statusCode") == 429)
        elif is_aborted and not self._is_users_command:
            conversation.interrupt()
        self._is_users_command = False
