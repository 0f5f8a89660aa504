"""Qwen Code's transcripts: a chain of records that hold Gemini-style parts."""

import html
import re
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder

from agent_mem_daemon.hosts.reading import genai
from agent_mem_daemon.hosts.reading.calls import field_of, questions_of, text_of
from agent_mem_daemon.hosts.reading.conversation import ConversationReader
from agent_mem_daemon.hosts.reading.markup import inside
from agent_mem_protocol.jsontext import decode

_AFTER_SUMMARY = "\n\nResume the prior task"
_ANSWER = re.compile(r"^\*\*(.+?)\*\*: (.+)", re.MULTILINE)
_BACKGROUND_ID = re.compile(r"\bbg_\w+")
_NOTIFIED_EXIT_CODE = re.compile(r"<(?:exit-code>|result>exited with code )(-?\d{1,10})<")
_NOTIFIED_OUTPUT = re.compile(r"<output-tail[^>]*>([^<]*)")


class _Message(Struct):
    parts: genai.Content = None


class _Telemetry(Struct):
    name: Any = field(name="event.name", default=None)
    status_code: Any = None
    error_message: Any = None


class _SystemPayload(Struct, rename="camel"):
    display_text: Any = None
    raw_command: Any = None
    sent_to_model: Any = None
    ui_event: _Telemetry | None = None
    compressed_history: list[_Message] | None = None


class _CallResult(Struct):
    status: str | None = None


class _Record(Struct, rename="camel"):
    type: str
    subtype: str | None = None
    provenance: str | None = None
    uuid: str = ""
    parent_uuid: str | None = None
    session_id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    git_branch: str | None = None
    model: str | None = None
    is_sidechain: bool | None = None
    message: _Message | None = None
    system_payload: _SystemPayload | None = None
    tool_call_result: _CallResult | None = None


_RECORD = Decoder(_Record)


class QwenCodeReader(ConversationReader):
    host = "qwen-code"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.conversation.turn_is_unique = True  # /branch copies records with their ids.
        self._slash_command = ""  # As typed. The next prompt is its expanded template.
        self._in_background: set[str] = set()  # Calls whose result will only say so.
        self._shells: dict[str, str] = {}  # The call that started each background shell.
        self._questions: dict[str, str] = {}  # The latest, by the headers that answers name.

    def read(self, line: bytes) -> None:
        record: _Record = decode(line, _RECORD)
        conversation = self.conversation
        if record.type == "system":
            self._read_system(record)
            return
        if record.type not in ("user", "assistant", "tool_result") or record.message is None:
            raise ValueError("unknown record")
        conversation.set_time(record.timestamp)
        conversation.session = record.session_id or conversation.session
        conversation.cwd = record.cwd or conversation.cwd
        conversation.branch = None if record.git_branch == "HEAD" else record.git_branch or None
        conversation.model = record.model or conversation.model
        conversation.delegated = bool(record.is_sidechain)
        parts = genai.parts_of(record.message.parts)
        if record.type == "user":
            self._read_user(record, parts)
        elif record.type == "assistant":
            self._read_assistant(record, parts)
        else:
            self._read_results(record, parts)

    def _read_system(self, record: _Record) -> None:
        conversation, payload = self.conversation, record.system_payload or _SystemPayload()
        event = payload.ui_event
        if record.subtype == "rewind":
            conversation.rewind(record.parent_uuid or "")
        elif record.subtype == "slash_command":
            self._slash_command = text_of(payload.raw_command) if payload.sent_to_model else ""
        elif payload.compressed_history:
            text = genai.said_text(genai.parts_of(payload.compressed_history[0].parts))
            summary = inside("state_snapshot", text) or text.partition(_AFTER_SUMMARY)[0]
            conversation.summarise(summary)
        # After a reply, an error is that of a side request, such as for the session's title.
        elif event and event.name == "qwen-code.api_error" and not conversation.draft:
            conversation.set_time(record.timestamp)
            conversation.fail(text_of(event.error_message), is_limit=event.status_code == 429)

    def _read_user(self, record: _Record, parts: list[genai.Part]) -> None:
        conversation = self.conversation
        shown = text_of(record.system_payload.display_text) if record.system_payload else ""
        text = shown or genai.typed_text(parts)
        mid_turn = record.subtype == "mid_turn_user_message"
        if record.provenance not in (None, "real_user") or (record.subtype and not mid_turn):
            conversation.confirm()
            for notice in genai.said_text(parts).split("<task-notification>")[1:]:
                self._read_notice(notice)
        elif mid_turn and conversation.started_at is not None:
            conversation.add_prompt(text)
        else:
            conversation.begin(record.uuid, self._slash_command or text, [record.parent_uuid or ""])
            self._slash_command = ""

    def _read_notice(self, notice: str) -> None:
        call_id = self._shells.pop(inside("task-id", notice), None)
        if call_id and (ended := _NOTIFIED_EXIT_CODE.search(notice)):
            output = html.unescape("".join(_NOTIFIED_OUTPUT.findall(notice)))
            self.conversation.result(call_id, True, int(ended[1]), lambda: output)

    def _read_assistant(self, record: _Record, parts: list[genai.Part]) -> None:
        conversation = self.conversation
        if conversation.started_at is None:
            conversation.begin(record.uuid, "")
        calls = [part.function_call for part in parts if part.function_call]
        if calls:
            conversation.remark(genai.said_text(parts))
        elif text := genai.said_text(parts).strip():
            conversation.confirm()  # A Stop hook's reason, between two replies, is not recorded.
            conversation.say(text)
        for call in calls:
            call_id, given = call.id or call.name, call.args or genai.Arguments()
            conversation.call(call_id, genai.events_of(conversation, call.name, given))
            if given.is_background:
                self._in_background.add(call_id)
            if call.name == "exit_plan_mode":
                conversation.propose(text_of(given.plan), awaits_answer=True)
            elif call.name == "ask_user_question":
                conversation.ask(questions_of(given.questions))
                self._questions = {
                    text_of(field_of(asked, "header")): text_of(field_of(asked, "question"))
                    for asked in (given.questions if isinstance(given.questions, list) else ())
                }

    def _read_results(self, record: _Record, parts: list[genai.Part]) -> None:
        status = record.tool_call_result.status if record.tool_call_result else None
        for answer in (part.function_response for part in parts if part.function_response):
            if answer.name == "ask_user_question":
                given = _ANSWER.findall(genai.response_text(answer)[0])
                self.conversation.answer((self._questions.get(h) or h, text) for h, text in given)
            elif self.conversation.knows_call(answer.id or answer.name):
                self._read_result(answer, status)
        if status == "cancelled":  # Nothing else records that the person stopped the turn.
            self.conversation.interrupt()

    def _read_result(self, answer: genai.FunctionResponse, status: str | None) -> None:
        call_id = answer.id or answer.name
        text, ok = genai.response_text(answer)
        ok = status == "success" if status else ok
        if answer.name != genai.SHELL or status == "cancelled":
            self.conversation.result(call_id, ok)
            return
        exit_code = None if call_id in self._in_background else genai.exit_code(answer)
        self._in_background.discard(call_id)
        if exit_code is None and (shell := _BACKGROUND_ID.search(text)):
            self._shells[shell[0]] = call_id
        else:
            self.conversation.result(call_id, ok, exit_code, partial(genai.shell_output, answer))
