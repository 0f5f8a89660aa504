"""One session of OpenCode 2, from its rows as `database` writes them out."""

from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder

from agent_mem_daemon.hosts.opencode.session import Row, SessionReader, ToolState
from agent_mem_daemon.hosts.reading.calls import text_of
from agent_mem_protocol.jsontext import decode


class _Error(Struct):
    type: str = ""
    message: str = ""
    status: int | None = None


class _Retry(Struct):
    error: _Error | None = None


class _Text(Struct):
    text: str = ""


class _State(ToolState):
    content: list[_Text] = field(default_factory=list)


class _Block(Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    state: _State | None = None
    time: dict[str, Any] = {}


class _Data(Struct):
    time: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    text: str = ""
    files: list[Any] = []
    model: dict[str, Any] = {}
    content: list[_Block] = []
    finish: str | None = None
    error: _Error | None = None
    retry: _Retry = field(default_factory=_Retry)
    outcome: str = ""
    summary: str = ""
    command: str = ""
    exit: Any = None
    output: Any = None


class _Row(Row):
    type: str = ""
    data: _Data | None = None


_ROW = Decoder(_Row)


def _code(given: object) -> int | None:
    return given if isinstance(given, int) else None


class OpenCode2Reader(SessionReader):
    def __init__(self, path: Path, host: str) -> None:
        super().__init__(path, host)
        self._in_background: dict[str, str] = {}  # Each shell's call.
        self._is_waiting = False

    def read(self, line: bytes) -> None:
        row: _Row = decode(line, _ROW)
        conversation, data = self.conversation, row.data
        if not (self.is_to_be_read(row) and data):
            return
        if row.type == "user":
            self._is_waiting = False
            self.prompt(row.id, data.time.get("created"), data.text.strip(), bool(data.files))
        elif row.type == "assistant":
            self._read_reply(data)
        elif row.type == "shell":  # The person's `!command`.
            output = data.output.get("output") if isinstance(data.output, dict) else data.output
            conversation.users_command(data.command, _code(data.exit), text_of(output))
        elif row.type == "synthetic":
            if call := self._in_background.pop(text_of(data.metadata.get("shellID")), None):
                output = data.text.partition('">\n')[2].removesuffix("</shell>")
                conversation.result(call, True, _code(data.metadata.get("exit")), lambda: output)
        elif row.type == "compaction":
            conversation.summarise(data.summary)
        elif row.type == "idle" and conversation.is_unanswered and not self._is_waiting:
            self._cut_off(_Error("aborted") if data.outcome == "interrupted" else data.error)

    def _read_reply(self, data: _Data) -> None:
        conversation, texts = self.conversation, []
        conversation.model = text_of(data.model.get("id")) or conversation.model
        for block in data.content:
            if block.type == "text":
                texts.append(block.text)
            elif block.type == "tool" and (state := block.state):
                conversation.remark("\n\n".join(texts))
                texts = []
                state.output = "\n".join(part.text for part in state.content)
                self.tool(block.id, block.name, state, block.time.get("completed"))
                if shell := text_of((state.metadata or {}).get("shellID")):
                    self._in_background[shell] = block.id
        text = "\n\n".join(texts).strip()
        if text and data.finish in (None, "tool-calls", "error"):
            conversation.remark(text)
        elif text:
            conversation.say(text)
            conversation.confirm()
        waited_for = None if data.content else data.retry.error
        self._is_waiting = bool(waited_for)
        self._cut_off(waited_for or data.error)

    def _cut_off(self, error: _Error | None) -> None:
        if error and error.type == "aborted":
            self.conversation.interrupt()
        elif error:
            self.conversation.fail(error.message, error.status == 429)
