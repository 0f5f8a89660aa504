"""Claude Code's transcripts: a tree of records, one for each block of a message."""

import re
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from agent_mem_daemon.capture.readers.calls import plan_of, step_status, text_of
from agent_mem_daemon.capture.readers.conversation import ConversationReader
from agent_mem_daemon.capture.readers.markup import inside, leading_tag, without
from agent_mem_daemon.model.turns import Edit, Plan, Step, ToolEvent
from agent_mem_protocol.jsontext import decode

_BOOKKEEPING = re.compile(
    r"api-.*|agent-.*|.*-(title|snapshot|state|latch|link|mode|session)|file-history-.*"
    r"|call-started|content-replacement|last-prompt|mode|progress|queue-operation|relocated"
    r"|result|started|summary|tag|tools-used"
)
_CONTEXT = re.compile(r"system[-_](reminder|instruction)|ide_\w+|user-prompt-submit-hook")
_MACHINE_TAG = re.compile(
    r"local-command-\w+|bash-\w+|[\w-]+-(notification|event|message)|user-memory-input|tick"
)
_MACHINE_TEXT = (
    "Caveat: The messages below were generated",
    "This session is being continued from a previous",
    "Stop hook feedback:",
    "Operation stopped by hook:",
    "Unknown skill: ",
    "Unknown slash command: ",
)
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})")
_NOTIFIED_EXIT_CODE = re.compile(r"exit code (-?\d{1,10})\)?$")
_CREATED_TASK = re.compile(r"Task #(\w+)")
_NULL = Raw(b"null")


class _Input(Struct):
    """Other tools use these names too, for values of any type."""

    command: Any = None
    run_in_background: Any = None
    file_path: Any = None
    notebook_path: Any = None
    todos: Any = None
    plan: Any = None
    subject: Any = None
    status: Any = None
    task_id: Any = field(name="taskId", default=None)


class _Block(Struct):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: _Input | str | None = None
    tool_use_id: str = ""
    is_error: bool | None = None
    content: Raw = _NULL


class _Message(Struct):
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    content: str | list[_Block] = ""


class _Origin(Struct):
    kind: str = "human"


class _Attachment(Struct, rename="camel"):
    type: str = ""
    prompt: Raw = _NULL
    command_mode: str | None = None
    origin: _Origin | None = None
    is_meta: bool | None = None


class _Record(Struct, rename="camel"):
    type: str
    subtype: str | None = None
    uuid: str = ""
    parent_uuid: str | None = None
    session_id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    git_branch: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    origin: _Origin | None = None
    plan_content: str | None = None
    message: _Message | str | None = None
    attachment: _Attachment | None = None
    tool_use_result: Raw = _NULL


class _Outcome(Struct, rename="camel"):
    interrupted: Any = None
    background_task_id: Any = None
    return_code_interpretation: Any = None
    success: Any = None
    plan: Any = None


_RECORD = Decoder(_Record)
_CONTENT: Decoder[str | list[_Block] | None] = Decoder(str | list[_Block] | None)
_OUTCOME = Decoder(_Outcome)


def _blocks(content: str | list[_Block] | None) -> list[_Block]:
    return [_Block("text", content)] if isinstance(content, str) else content or []


def _typed(blocks: list[_Block]) -> str:
    return "\n\n".join(filter(None, (without(_CONTEXT, block.text) for block in blocks)))


def _text(content: Raw) -> str:
    return "\n".join(block.text for block in _blocks(decode(bytes(content), _CONTENT)))


def _outcome(record: _Record) -> _Outcome:
    data = bytes(record.tool_use_result)
    return decode(data, _OUTCOME) if data.startswith(b"{") else _Outcome()


def _is_machine_text(text: str, origin: _Origin | None) -> bool:
    if (origin and origin.kind != "human") or text.startswith(_MACHINE_TEXT):
        return True
    return bool(_MACHINE_TAG.fullmatch(leading_tag(text)))


class ClaudeCodeReader(ConversationReader):
    host = "claude-code"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.conversation.turn_is_unique = True
        self._is_sidechain: bool | None = None
        self._message_id: str | None = None
        self._slash_command: tuple[_Record, str, set[str]] | None = None
        # The run of injected records just read: the last one's id, and the first one's parent.
        self._preamble: tuple[str, str | None] = ("", None)
        self._uses: dict[str, tuple[str, _Input]] = {}
        self._tasks: dict[str, Step] = {}

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        kind, message = record.get("type"), record.get("message")
        if kind in ("user", "assistant"):
            return "sessionId" in record and isinstance(message, dict) and "content" in message
        return kind in ("queue-operation", "file-history-snapshot", "attachment", "permission-mode")

    def read(self, line: bytes) -> None:
        record: _Record = decode(line, _RECORD)
        if record.type not in ("user", "assistant", "attachment", "system"):
            if not _BOOKKEEPING.fullmatch(record.type):
                raise ValueError("unknown record")
            return
        if self._is_sidechain is None:
            self._is_sidechain = self.conversation.delegated = bool(record.is_sidechain)
        if record.is_sidechain and not self._is_sidechain:
            return  # Early versions wrote sub-agents' records between their parent's.
        self._locate(record)
        if record.type == "system":
            if record.subtype in ("stop_hook_summary", "turn_duration"):
                self.conversation.confirm()
        elif record.type == "attachment":
            self._read_attachment(record)
        elif not isinstance(record.message, _Message):
            raise ValueError("no message")
        elif record.type == "user":
            self._read_user(record, _blocks(record.message.content))
        else:
            self._read_assistant(record, record.message)

    def _locate(self, record: _Record) -> None:
        conversation = self.conversation
        conversation.set_time(record.timestamp)
        conversation.session = record.session_id or conversation.session
        conversation.cwd = record.cwd or conversation.cwd
        if record.git_branch is not None:
            conversation.branch = None if record.git_branch in ("", "HEAD") else record.git_branch

    def _root(self, record: _Record) -> str | None:
        """The record's parent, looking past injected records."""
        last, root = self._preamble
        return root if record.parent_uuid == last else record.parent_uuid

    def _read_attachment(self, record: _Record) -> None:
        self._preamble = record.uuid, self._root(record)
        queued = record.attachment
        if queued and queued.type == "queued_command":
            text = _typed(_blocks(decode(bytes(queued.prompt), _CONTENT)))
            if _is_machine_text(text, queued.origin):
                self._read_notification(text)
            elif queued.command_mode in (None, "prompt") and not queued.is_meta:
                self.conversation.add_prompt(text)

    def _read_user(self, record: _Record, blocks: list[_Block]) -> None:
        results = [block for block in blocks if block.type == "tool_result"]
        for block in results:
            self._read_result(record, block)
        text = _typed(blocks)
        if text.startswith("[Request interrupted by user"):
            self.conversation.interrupt()
        elif results:
            return
        elif record.is_meta or record.is_compact_summary:
            self._preamble = record.uuid, self._root(record)
            if text.startswith("Stop hook feedback"):
                self.conversation.confirm()
        elif leading_tag(text).startswith("command-"):
            # Only a command that the model answers is a turn; /model and /compact are not.
            name = inside("command-name", text).removeprefix("/")
            typed = f"/{name} {inside('command-args', text)}"
            self._slash_command = record, typed, self._anchors(record)
        elif _is_machine_text(text, record.origin) and not self._awaits_brief():
            self._slash_command = None
            self.conversation.confirm()
            self._read_notification(text)
        elif text or any(block.type != "text" for block in blocks):
            self._begin(record, text, self._anchors(record))

    def _awaits_brief(self) -> bool:
        return self.conversation.delegated and self.conversation.started_at is None

    def _anchors(self, record: _Record) -> set[str]:
        return {anchor for anchor in (record.parent_uuid, self._root(record)) if anchor}

    def _begin(self, record: _Record, text: str, anchors: set[str]) -> None:
        """A prompt that shares its parent with an earlier one has replaced it."""
        self._slash_command = None
        self._uses.clear()
        if all(task.status in ("completed", "cancelled") for task in self._tasks.values()):
            self._tasks.clear()
        if not self.conversation.began(record.uuid):  # A record written twice undoes nothing.
            for anchor in sorted(anchors):
                self.conversation.rewind(anchor)
        self._locate(record)
        if record.plan_content:
            # The host wrote this prompt, around a plan that the agent wrote in another session.
            text = text.partition("User feedback on this plan:")[2]
        self.conversation.begin(record.uuid, text, anchors)
        if record.plan_content:
            self.conversation.propose(record.plan_content)

    def _read_notification(self, text: str) -> None:
        """A backgrounded command's exit code arrives this way."""
        if ended := _NOTIFIED_EXIT_CODE.search(inside("summary", text)):
            self.conversation.result(inside("tool-use-id", text), True, int(ended[1]))

    def _read_assistant(self, record: _Record, message: _Message) -> None:
        conversation = self.conversation
        if message.model == "<synthetic>":
            return
        if self._slash_command:
            self._begin(*self._slash_command)
            self._locate(record)
        if conversation.started_at is None:
            conversation.begin(record.uuid, "")
        conversation.model = message.model or conversation.model
        if message.id is None or message.id != self._message_id:
            conversation.work()
        self._message_id = message.id
        for block in _blocks(message.content):
            if block.type == "tool_use":
                self._read_use(block)
            elif block.type == "text" and message.stop_reason != "tool_use":
                conversation.say(f"{conversation.draft}\n\n{block.text}")

    def _read_use(self, block: _Block) -> None:
        conversation = self.conversation
        conversation.work()
        given = block.input if isinstance(block.input, _Input) else _Input()
        events: list[ToolEvent] = []
        if block.name in ("Bash", "PowerShell"):
            events = conversation.command(given.command, conversation.cwd)
        elif block.name in ("Edit", "MultiEdit", "Write", "NotebookEdit"):
            path = text_of(given.file_path) or text_of(given.notebook_path)
            events = [Edit(path)] if path else []
        elif block.name == "TodoWrite":
            events = plan_of(given.todos, "content")
        elif block.name == "ExitPlanMode":
            conversation.propose(text_of(given.plan))
        conversation.call(block.id, events)
        self._uses[block.id] = block.name, given

    def _read_result(self, record: _Record, block: _Block) -> None:
        conversation, call_id = self.conversation, block.tool_use_id
        name, given = self._uses.pop(call_id, ("", _Input()))
        exit_code = None
        if block.is_error:
            text = _text(block.content)
            if failed := _EXIT_CODE.match(text):
                exit_code = None if "[Request interrupted by user" in text else int(failed[1])
            elif text.startswith("The user doesn't want to"):
                conversation.add_prompt(text.partition("the user said:\n")[2].split("\n\nNote:")[0])
            if name == "ExitPlanMode":
                conversation.propose("")
        elif name in ("Bash", "PowerShell"):
            exit_code = _exit_code_without_error(given, block, _outcome(record))
        elif name == "ExitPlanMode":
            conversation.propose(text_of(_outcome(record).plan) or text_of(given.plan))
        elif name in ("TaskCreate", "TaskUpdate") and _outcome(record).success is not False:
            conversation.call(call_id, self._change_task(name, given, _text(block.content)))
        conversation.result(call_id, not block.is_error, exit_code)

    def _change_task(self, tool: str, given: _Input, answer: str) -> list[ToolEvent]:
        created = _CREATED_TASK.match(answer) if tool == "TaskCreate" else None
        task_id = created[1] if created else str(given.task_id)
        before = Step("") if created else self._tasks.get(task_id)
        if before is None or not (subject := text_of(given.subject) or before.step):
            return []
        status = "cancelled" if given.status == "deleted" else given.status or before.status
        self._tasks[task_id] = Step(subject, step_status(status))
        return [Plan(list(self._tasks.values()))]


def _exit_code_without_error(given: _Input, block: _Block, outcome: _Outcome) -> int | None:
    if given.run_in_background or outcome.background_task_id or outcome.interrupted:
        return None
    if bytes(block.content).startswith(b'"Command running in background'):
        return None  # A sub-agent's records carry no outcome.
    return 1 if outcome.return_code_interpretation else 0  # grep and diff, finding nothing.
