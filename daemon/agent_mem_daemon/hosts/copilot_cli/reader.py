"""Copilot CLI's event log."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder

from agent_mem_daemon.hosts.copilot_cli import forms
from agent_mem_daemon.hosts.copilot_cli.todos import Todos
from agent_mem_daemon.hosts.reading.base import Batch, WholeSession
from agent_mem_daemon.hosts.reading.calls import field_of, text_of
from agent_mem_daemon.hosts.reading.conversation import ATTACHMENT, ConversationReader
from agent_mem_daemon.model.turns import Edit, ToolEvent
from agent_mem_protocol.jsontext import decode

_SHELLS = ("bash", "powershell")
_TRAILER = re.compile(r"<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,10})>\s*\Z")
_STILL_RUNNING = re.compile(r"<[^<>]*shellId: (\w+)[^<>]*>\s*\Z")
_TRUSTED_FOLDER = re.compile(r"Folder (.+) has been added to trusted folders")


class _Context(Struct):
    cwd: str | None = None
    branch: str | None = None


class _Result(Struct):
    content: str = ""


class _Shell(Struct, rename="camel"):
    exit_code: int | None = None


class _FileEdit(Struct):
    path: str


class _Data(_Context, rename="camel"):
    session_id: str | None = None
    context: _Context | None = None
    content: Any = None
    source: Any = None
    delivery: Any = None
    model: Any = None
    tool_requests: list[Any] | None = None
    tool_call_id: str = ""
    parent_tool_call_id: Any = None
    tool_name: str = ""
    arguments: Any = None
    success: bool = False
    result: _Result | None = None
    shell_execution: _Shell | None = None
    file_edits: list[_FileEdit] = []
    summary_content: Any = None
    summary: Any = None
    error: Any = None
    response: Any = None
    message: Any = None
    error_type: Any = None
    info_type: Any = None
    status_code: Any = None


class _Head(Struct):
    type: str


class _Record(_Head, rename="camel"):
    id: str = ""
    timestamp: str | None = None
    agent_id: Any = None
    data: _Data = field(default_factory=_Data)


_HEAD, _RECORD = Decoder(_Head), Decoder(_Record)
# It has ever more kinds of event. The rest are ignored.
_READ = re.compile(
    r"session\.(start|resume|context_changed|compaction_complete|task_complete|error|info)|abort"
    r"|(user|assistant)\.message|tool\.(execution_(start|complete)|user_requested)"
    r"|human_response\.recorded"
)


class CopilotCliReader(ConversationReader):
    host = "copilot-cli"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.conversation.turn_is_unique = True
        self._calls: dict[str, tuple[str, dict[str, Any]]] = {}
        self._running: dict[str, str] = {}  # The call that started each shell.
        self._todos = Todos()
        self._begun: set[str] = set()
        self._rewound: WholeSession | None = None

    def take(self, at_end: bool) -> Batch:
        rewound, self._rewound = self._rewound, None
        return super().take(at_end)._replace(whole_session=rewound)

    def read(self, line: bytes) -> None:
        if not _READ.fullmatch(decode(line, _HEAD).type):
            return
        record: _Record = decode(line, _RECORD)
        conversation, data = self.conversation, record.data
        conversation.set_time(record.timestamp)
        if record.type in ("tool.execution_start", "tool.user_requested"):
            self._read_call(data)
        elif record.type == "human_response.recorded":
            self._read_form(data)
        elif record.type == "tool.execution_complete":
            self._read_result(data)
        elif record.agent_id or data.parent_tool_call_id:
            return  # A sub-agent's commands count, but its words are for its parent.
        elif record.type == "user.message":
            self._read_prompt(record)
        elif record.type == "assistant.message":
            conversation.model = text_of(data.model) or conversation.model
            conversation.confirm()
            (conversation.remark if data.tool_requests else conversation.say)(text_of(data.content))
        else:
            self._read_session(record.type, data)

    def _read_session(self, kind: str, data: _Data) -> None:
        conversation = self.conversation
        if kind == "session.task_complete":  # In autopilot, this ends the turn.
            conversation.say(text_of(data.summary))
            conversation.end("reply")
        elif kind == "session.compaction_complete":
            conversation.summarise(text_of(data.summary_content))
        elif kind == "session.error":
            is_limit = data.status_code == 429 or data.error_type in ("quota", "rate_limit")
            conversation.fail(text_of(data.message), is_limit)
        elif kind == "session.info":
            if data.info_type == "rewind":  # The file was written anew, without what was undone.
                self._rewound = WholeSession(conversation.session, self._begun, conversation.now)
            elif trusted := _TRUSTED_FOLDER.match(text_of(data.message)):
                conversation.cwd = conversation.cwd or trusted[1]  # Older files name no other.
        elif kind == "abort":
            conversation.interrupt()
        else:
            context = data.context or data
            conversation.session = data.session_id or conversation.session
            conversation.cwd, conversation.branch = context.cwd or conversation.cwd, context.branch

    def _read_prompt(self, record: _Record) -> None:
        conversation, data = self.conversation, record.data
        text = text_of(data.content) or ATTACHMENT
        if data.source not in (None, "user"):  # A skill's text, or a notification.
            conversation.confirm()
        elif data.delivery == "steering" and conversation.started_at is not None:
            conversation.add_prompt(text)
        else:
            conversation.begin(record.id, text)
            self._begun.add(record.id)

    def _read_call(self, call: _Data) -> None:
        conversation = self.conversation
        given = call.arguments if isinstance(call.arguments, dict) else {}
        self._calls[call.tool_call_id] = call.tool_name, given
        if call.tool_name in _SHELLS:
            conversation.call(call.tool_call_id, conversation.command(given.get("command")))
        elif call.tool_name == "ask_user":
            conversation.ask([forms.question_of(given)])
        elif call.tool_name == "exit_plan_mode":
            conversation.propose(text_of(given.get("summary")), awaits_answer=True)

    def _read_form(self, data: _Data) -> None:
        """It has each field's value, which the call's result only sums up."""
        name, given = self._calls.get(data.tool_call_id, ("", {}))
        if name == "ask_user" and isinstance(filled := field_of(data.response, "content"), dict):
            del self._calls[data.tool_call_id]
            self.conversation.answer(forms.answers_in_form(given, filled))

    def _read_result(self, done: _Data) -> None:
        conversation, call_id = self.conversation, done.tool_call_id
        name, given = self._calls.pop(call_id, ("", {}))
        text = done.result.content if done.result else ""
        if name in _SHELLS:
            self._read_output(call_id, done, text)
        elif name == "local_shell":
            exit_code = done.shell_execution.exit_code if done.shell_execution else None
            output = text or text_of(field_of(done.error, "message"))
            conversation.users_command(text_of(given.get("command")), exit_code, output)
        elif started := self._running.pop(str(given.get("shellId")), None):
            self._read_output(started, done, text)
        elif name == "ask_user":
            conversation.answer(forms.answers_in_result(given, text))
        elif done.success:
            conversation.call(call_id, self._changes(name, given, done))
            conversation.result(call_id, True)

    def _read_output(self, call_id: str, done: _Data, text: str) -> None:
        """`success` is true for a command that failed."""
        trailer = _TRAILER.search(text[-100:])
        exit_code = done.shell_execution.exit_code if done.shell_execution else None
        if trailer:
            exit_code, text = int(trailer[1]), text.removesuffix(trailer[0])
        elif exit_code is None and (running := _STILL_RUNNING.search(text[-600:])):
            self._running[running[1]] = call_id
        self.conversation.result(call_id, done.success, exit_code, lambda: text)

    def _changes(self, name: str, given: dict[str, Any], done: _Data) -> list[ToolEvent]:
        if name == "sql" and "todos" in (query := text_of(given.get("query"))).lower():
            return self._todos.after(query)
        named = [text_of(given.get("path"))] if name in ("edit", "create") else []
        return [Edit(path) for path in [edit.path for edit in done.file_edits] or named if path]
