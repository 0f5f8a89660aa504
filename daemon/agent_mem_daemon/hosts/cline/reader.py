"""A Cline session: one file of messages, with a manifest and perhaps a compaction beside it."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from agent_mem_daemon.hosts.cline.tasks import read_task
from agent_mem_daemon.hosts.reading.calls import patched_files, text_of
from agent_mem_daemon.hosts.reading.conversation import ATTACHMENT, ConversationReader
from agent_mem_daemon.hosts.reading.markup import without
from agent_mem_daemon.model.markup import is_from_hook
from agent_mem_daemon.model.turns import Edit, Voice
from agent_mem_protocol.jsontext import decode

_INPUT = re.compile(r'<user_input\b(?: mode="(\w+)")?[^>]*>(.*)</user_input>', re.DOTALL)
_WORKFLOW = re.compile(r'<user_command slash="([^"]*)">.*?(?:</user_command>|\Z)', re.DOTALL)
_CONTEXT = re.compile("mode_notice|environment_details")
# Cline wraps these as it does the person's words.
_NOTICES = ("[TASK RESUMPTION]", "System-delivered ", "The user approved switching to act mode.")
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,10})")
_STILL_RUNNING = "[Command is still running"
_FOLDER = re.compile(r"Working Directory: (.+)")


class _Block(Struct):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None


class _Marks(Struct, rename="camel"):
    user_run_span: int | None = None  # 0 if the message does not begin a run.
    display_role: str | None = None
    kind: str | None = None
    summary: str = ""
    generated_at: int = 0


class _Message(Struct, rename="camel"):
    role: str = ""
    id: str = ""
    ts: int = 0
    content: str | list[_Block] = ""
    metadata: _Marks = field(default_factory=_Marks)
    model_info: dict[str, Any] = {}


class _Document(Struct):
    """Any of a session's three files."""

    messages: list[Raw] | None = None
    agent: str = "lead"
    session: str = field(name="sessionId", default="")
    origin: dict[str, Any] = {}
    system_prompt: str = ""
    session_id: str = ""
    cwd: str | None = None
    interactive: bool | None = None
    metadata: dict[str, Any] | None = None


_DOCUMENT, _MESSAGE = Decoder(_Document), Decoder(_Message)


def _commands(given: Any) -> list[str]:
    """Cline takes one command or several, each as a line or as a program with its arguments."""
    if isinstance(given, dict) and "commands" in given:
        given = given["commands"]
    lines = []
    for entry in given if isinstance(given, list) else [given]:
        named = entry if isinstance(entry, dict) else {"command": entry}
        words = named["args"] if isinstance(named.get("args"), list) else []
        program = text_of(named.get("command") or named.get("cmd"))
        lines.append(f"{program} {shlex.join(map(str, words))}".strip())
    return lines


def _outcomes(result: _Block) -> list[dict[str, Any]]:
    """One for each command or edit. They come as a list, an object, or the JSON text of either."""
    content = result.content
    if isinstance(content, str):
        with suppress(ValueError):
            content = decode(content.encode())
    listed = content if isinstance(content, list) else [content]
    return [outcome if isinstance(outcome, dict) else {} for outcome in listed]


class ClineReader(ConversationReader):
    host = "cline"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._calls: dict[str, _Block] = {}
        self._voice: Voice = "person"
        self._is_imported = False

    @property
    def awaited_tools(self) -> list[str]:
        return [call.name for call in self._calls.values()]

    def read(self, line: bytes) -> None:
        conversation = self.conversation
        if line.lstrip().startswith(b"["):
            read_task(conversation, self.path, line)
            return
        document: _Document = decode(line, _DOCUMENT)
        if document.messages is None:
            document = self._beside(document.session_id, ".messages")
        if document.messages is None:
            raise ValueError("it has no messages")
        self._read_head(document)
        own = not conversation.delegated
        compacted = self._beside(conversation.session, ".compaction").messages if own else None
        summary: _Marks = decode(bytes(compacted[0]), _MESSAGE).metadata if compacted else _Marks()
        for raw in document.messages:
            try:
                message: _Message = decode(bytes(raw), _MESSAGE)
                if 0 < summary.generated_at < message.ts:
                    conversation.summarise(summary.summary)
                    summary = _Marks()
                self._read_message(message)
            except ValueError:
                self._skipped += 1
        conversation.summarise(summary.summary)

    def _beside(self, session: str, kind: str) -> _Document:
        with suppress(OSError, ValueError):
            file = self.path.with_name(f"{session}{kind}.json")
            found: _Document = decode(file.read_bytes(), _DOCUMENT)
            return found
        return _Document()

    def _read_head(self, document: _Document) -> None:
        conversation = self.conversation
        conversation.delegated = document.agent != "lead"
        own = None if conversation.delegated else document.session
        conversation.session = (
            own or text_of(document.origin.get("parentThreadId")) or self.path.parent.name
        )
        conversation.turn_is_unique = True
        manifest = self._beside(conversation.session, "")
        named = _FOLDER.search(document.system_prompt)
        conversation.cwd = manifest.cwd or (named[1].strip() if named else None)
        metadata = manifest.metadata or {}
        if isinstance(git := metadata.get("git"), dict):
            conversation.branch = text_of(git.get("branch")) or None
        self._is_imported = "importedFrom" in metadata
        if manifest.interactive is False or document.origin.get("mode") == "automation":
            self._voice = "script"

    def _read_message(self, message: _Message) -> None:
        conversation, content = self.conversation, message.content
        conversation.now = message.ts or conversation.now
        blocks = [_Block("text", content)] if isinstance(content, str) else content
        texts = [block.text.strip() for block in blocks if block.type == "text"]
        if message.role == "assistant":
            self._calls = {}
            conversation.model = text_of(message.model_info.get("id")) or conversation.model
            self._read_reply(message.metadata, "\n\n".join(texts), blocks)
        elif results := [block for block in blocks if block.type == "tool_result"]:
            for result in results:
                self._read_result(result)
        elif message.role == "user":
            self._read_prompt(message, texts[0] if texts else "")

    def _read_prompt(self, message: _Message, text: str) -> None:
        conversation, marks = self.conversation, message.metadata
        wrapped = _INPUT.match(text)
        typed = _WORKFLOW.sub(r"/\1", without(_CONTEXT, wrapped[2] if wrapped else text))
        if marks.kind or marks.display_role or typed.startswith(_NOTICES) or is_from_hook(typed):
            conversation.confirm()
        elif marks.user_run_span == 0:
            if wrapped:  # The person steered the run.
                conversation.add_prompt(typed)
        elif wrapped or not self._is_imported:  # An imported turn is another host's.
            is_typed = wrapped and wrapped[1] != "yolo"
            conversation.voice = self._voice if is_typed else "script"
            # A fork and an undo copy the messages with their ids and times.
            conversation.begin(f"{message.id}-{conversation.now}", typed or ATTACHMENT)

    def _read_reply(self, marks: _Marks, text: str, blocks: list[_Block]) -> None:
        conversation = self.conversation
        if marks.display_role == "error":
            conversation.fail(text)
        elif calls := [block for block in blocks if block.type == "tool_use"]:
            conversation.remark(text)
            for call in calls:
                self._calls[call.id] = call
                self._read_call(call)
        elif text and not marks.display_role:
            conversation.say(text)

    def _read_call(self, call: _Block) -> None:
        conversation = self.conversation
        given = call.input if isinstance(call.input, dict) else {"input": call.input}
        if call.name == "run_commands":
            for place, command in enumerate(_commands(call.input)):
                conversation.call(f"{call.id} {place}", conversation.command(command))
        elif call.name == "editor" and (path := text_of(given.get("path"))):
            conversation.call(f"{call.id} 0", [Edit(path)])
        elif call.name == "apply_patch":
            conversation.call(f"{call.id} 0", patched_files(text_of(given.get("input"))))
        elif call.name == "ask_question":
            options = given["options"] if isinstance(given.get("options"), list) else []
            conversation.ask([(text_of(given.get("question")), [*map(text_of, options)])])
        elif call.name == "submit_and_exit":
            conversation.say(text_of(given.get("summary")))

    def _read_result(self, result: _Block) -> None:
        conversation, call = self.conversation, self._calls.pop(result.tool_use_id, _Block())
        if call.name == "ask_question" and isinstance(call.input, dict):
            answer = "" if result.is_error else text_of(result.content)
            conversation.answer([(text_of(call.input.get("question")), answer)])
        elif call.name in ("run_commands", "editor", "apply_patch"):
            outcomes = _outcomes(result)
            for place, outcome in enumerate(outcomes):
                self._read_outcome(f"{call.id} {place}", outcome)
            if any(text_of(each.get("error")).endswith("was aborted") for each in outcomes):
                conversation.interrupt()

    def _read_outcome(self, call_id: str, outcome: dict[str, Any]) -> None:
        """A command that the person left running in the background is a success too."""
        ok, output = outcome.get("success") is True, text_of(outcome.get("result"))
        exited = _EXIT_CODE.fullmatch(text_of(outcome.get("error")))
        has_passed = ok and not output.startswith(_STILL_RUNNING)
        code = int(exited[1]) if exited else 0 if has_passed else None
        self.conversation.result(call_id, ok, code, lambda: output)
