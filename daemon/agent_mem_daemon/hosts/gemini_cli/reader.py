"""Gemini CLI's transcripts: a log in which a message is written again whenever it changes.

Older versions kept one JSON document instead, with the same messages in a list.
"""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from agent_mem_daemon.hosts.gemini_cli.folder import mentioned_folder, registered_folder
from agent_mem_daemon.hosts.reading import genai
from agent_mem_daemon.hosts.reading.calls import questions_of, text_of
from agent_mem_daemon.hosts.reading.conversation import ConversationReader
from agent_mem_daemon.hosts.reading.markup import inside
from agent_mem_protocol.jsontext import decode

_MACHINE_TEXT = (
    "System: ",
    "This is the Gemini CLI. We are setting up the context",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor",
    "A previously backgrounded execution has completed",
    "Background execution update:",
)
_PLAN_FILE = re.compile(r"(^|[/\\])plans[/\\][^/\\]+\.md$")
# In plan mode the host puts a file among its own, whatever path the model gave.
_WROTE_OWN_PLAN = re.compile(r"\A[^\n]*\.gemini[/\\]tmp[/\\][^\n]*[/\\]plans[/\\]")
_USERS_COMMAND = re.compile(
    r"I ran the following shell command:\n```sh\n(.*?)\n```\s+This produced the following result:"
    r"\n```\n(?:Command (?:exited with code (-?\d{1,10})\.|(was |terminated |moved )))?(.*)",
    re.DOTALL,
)


class _ToolCall(Struct):
    id: str = ""
    name: str = ""
    args: genai.Arguments | None = None
    status: str = ""
    timestamp: str | None = None
    result: genai.Content = None


class _Update(Struct):
    messages: list[Raw] = []


class _Record(Struct, rename="camel"):
    """A header, a message or an operation."""

    session_id: str | None = None
    project_hash: str | None = None
    kind: str | None = None
    directories: list[str] = []
    messages: list[Raw] = []
    id: str = ""
    type: str | None = None
    timestamp: str | None = None
    model: str | None = None
    content: genai.Content = None
    display_content: genai.Content = None
    tool_calls: list[_ToolCall] | None = None
    update: _Update | None = field(name="$set", default=None)
    patch: Raw = field(name="$patch", default=Raw())
    rewind_to: str | None = field(name="$rewindTo", default=None)


_RECORD = Decoder(_Record)


def _answers(given: genai.Arguments, text: str) -> list[tuple[str, str]]:
    """They come as JSON, under their questions' numbers."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        questions = questions_of(given.questions)
        answers = decode(text.encode())["answers"].items()
        return [(questions[int(number)][0], text_of(answer)) for number, answer in answers]
    return []


class GeminiCliReader(ConversationReader):
    host = "gemini-cli"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._project_hash = ""
        self._seen: set[str] = set()  # The open turn's messages.
        self._latest = ""
        self._in_list = False
        self._sent: set[int] = set()  # Hashes of what each prompt sent to the model.
        self._last_prompt = ("", "")  # As shown, and as sent.
        self._maybe_copy: _Record | None = None
        self._is_compacting = False  # From its summary to its patch, messages are copies.
        self._plan = ""

    def read(self, line: bytes) -> None:
        record: _Record = decode(line, _RECORD)
        if record.type is None and record.session_id:
            self._read_header(record)
        conversation = self.conversation
        if conversation.cwd is None and self._project_hash:
            conversation.cwd = mentioned_folder(line, self._project_hash)
        if record.type is not None:
            self._read_message(record)
        elif record.rewind_to is not None:
            self._rewind(record.rewind_to)
        elif record.session_id or record.update:
            self._read_list(record.update.messages if record.update else record.messages)
        elif record.patch:  # It edits what the model remembers, not what happened.
            self._maybe_copy, self._is_compacting = None, False
        else:
            raise ValueError("unknown record")

    def _rewind(self, message_id: str) -> None:
        """The host also takes a prompt back when its first request fails, as at a usage limit."""
        if self.conversation.is_unanswered and message_id in self._seen:
            self.conversation.fail("")
            self._sent.discard(hash(self._last_prompt[1]))
        else:
            self.conversation.rewind(message_id)

    def _read_list(self, messages: list[Raw]) -> None:
        if self._in_list:
            raise ValueError("a list of messages inside another")
        self._in_list = True
        for message in messages:
            self.feed(bytes(message))
        self._in_list = False
        if messages:
            self._maybe_copy, self._is_compacting = None, False

    def _read_header(self, header: _Record) -> None:
        conversation = self.conversation
        self._project_hash = header.project_hash or ""
        conversation.delegated = header.kind == "subagent"
        under_parent = conversation.delegated and self.path.parent.parent.name == "chats"
        conversation.session = self.path.parent.name if under_parent else header.session_id or ""
        folder = conversation.cwd or registered_folder(self.path, self._project_hash)
        conversation.cwd = folder or next(iter(header.directories), None)

    def _read_message(self, message: _Record) -> None:
        conversation = self.conversation
        conversation.set_time(message.timestamp)
        is_older = conversation.now < (conversation.started_at or 0)
        if is_older and (self._in_list or message.tool_calls):
            return  # Part of an earlier turn, written again.
        parts = genai.parts_of(message.content)
        if message.type == "user":
            if message.id not in self._seen:
                self._read_user(message, parts)
        elif message.type == "gemini":
            self._read_agent(message, parts)
        elif message.type not in ("info", "error", "warning"):
            raise ValueError("unknown message")
        elif genai.said_text(parts).startswith("Request cancelled"):
            conversation.interrupt()
            self._latest = ""  # It is written again with its cancelled calls, which is no new work.
        elif message.type == "error" and (text := genai.said_text(parts)).startswith("[API Error"):
            conversation.fail(text)
        self._seen.add(message.id)

    def _read_user(self, message: _Record, parts: list[genai.Part]) -> None:
        if any(part.function_response for part in parts) or self.conversation.began(message.id):
            return
        if summary := inside("state_snapshot", genai.said_text(parts)):
            self.conversation.summarise(summary)
            self._is_compacting = True
        sent = genai.typed_text(parts)
        shown = genai.typed_text(genai.parts_of(message.display_content))
        if sent.startswith("User steering update:"):
            self.conversation.add_prompt(inside("user_input", sent))
        elif sent.startswith("I ran the following shell command:"):
            self._read_users_command(sent)
        elif not (shown or sent) or sent.startswith(_MACHINE_TEXT):
            self.conversation.confirm()
        elif shown and shown == self._last_prompt[0] and sent != self._last_prompt[1]:
            self.conversation.confirm()  # A hook's reason for going on, shown as the prompt was.
        elif hash(sent) in self._sent:
            # Compaction writes the messages that it keeps again, under new ids. Only an answer
            # from a model shows that the person has repeated a prompt.
            self._maybe_copy = message
        else:
            self._begin(message)

    def _read_users_command(self, text: str) -> None:
        self.conversation.confirm()
        ran = _USERS_COMMAND.match(text.removesuffix("\n```"))
        if ran and not self._is_compacting:
            command, code, is_unfinished, output = ran.groups()
            exit_code = None if is_unfinished else int(code or 0)
            self.conversation.users_command(re.sub(r"\\(.)", r"\1", command), exit_code, output)

    def _begin(self, prompt: _Record) -> None:
        sent = genai.typed_text(genai.parts_of(prompt.content))
        shown = genai.typed_text(genai.parts_of(prompt.display_content)) or sent
        self.conversation.set_time(prompt.timestamp)
        self.conversation.begin(prompt.id, shown, [prompt.id])
        self._sent.add(hash(sent))
        self._is_compacting = False
        self._last_prompt, self._maybe_copy, self._seen = (shown, sent), None, {prompt.id}

    def _read_agent(self, message: _Record, parts: list[genai.Part]) -> None:
        conversation = self.conversation
        if not message.model and isinstance(message.content, list):
            self._maybe_copy = None  # The host wrote this in the model's name.
            return
        if self._maybe_copy and message.id not in self._seen:
            self._begin(self._maybe_copy)
            conversation.set_time(message.timestamp)
        if conversation.started_at is None:
            conversation.begin(message.id, "")
        conversation.model = message.model or conversation.model
        if message.id not in self._seen:
            self._latest = message.id
        if message.id == self._latest:
            if message.id in self._seen:
                conversation.say("")  # This version replaces the one before.
            if message.tool_calls or any(part.function_call for part in parts):
                conversation.remark(genai.said_text(parts))
            else:
                conversation.work()
                conversation.say(genai.said_text(parts))
        for call in message.tool_calls or ():
            self._read_call(call)

    def _read_call(self, call: _ToolCall) -> None:
        conversation, given = self.conversation, call.args or genai.Arguments()
        conversation.set_time(call.timestamp)
        if not conversation.knows_call(call.id):
            conversation.call(call.id, genai.events_of(conversation, call.name, given))
        if call.status not in ("success", "error", "cancelled"):
            if call.name == "ask_user":
                conversation.ask(questions_of(given.questions))
            elif call.name == "exit_plan_mode":
                conversation.propose(self._plan, awaits_answer=True)
            return
        answers = (part.function_response for part in genai.parts_of(call.result))
        answer, ok = next(filter(None, answers), None), call.status == "success"
        has_run = call.name == genai.SHELL and call.status != "cancelled"
        if answer and has_run and not given.is_background:
            output = partial(genai.shell_output, answer)
            conversation.result(call.id, ok, genai.exit_code(answer), output)
            return
        is_read = answer and call.name in ("ask_user", "write_file", "replace")
        text = genai.response_text(answer)[0] if answer and is_read else ""
        conversation.result(call.id, ok and not _WROTE_OWN_PLAN.match(text))
        if ok:
            self._read_words(call.name, given, text)

    def _read_words(self, tool: str, given: genai.Arguments, result: str) -> None:
        """Answers, a plan and a sub-agent's report travel in tool calls."""
        is_plan = _PLAN_FILE.search(text_of(given.file_path)) or _WROTE_OWN_PLAN.match(result)
        if tool == "ask_user":
            self.conversation.answer(_answers(given, result))
        elif tool == "write_file" and is_plan:
            self._plan = text_of(decode(bytes(given.content)))
        elif tool == "exit_plan_mode":
            self.conversation.propose(self._plan)
        elif tool == "complete_task":
            values = given.result.values() if isinstance(given.result, dict) else [given.result]
            self.conversation.say("\n\n".join(filter(None, map(text_of, values))))
