"""Kimi Code's wire log: the events of one agent of a session."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from agent_mem_daemon.hosts.reading.calls import plan_of, questions_of, text_of
from agent_mem_daemon.hosts.reading.conversation import ATTACHMENT, ConversationReader
from agent_mem_daemon.hosts.reading.markup import without
from agent_mem_daemon.model.turns import Edit, ToolEvent
from agent_mem_protocol.jsontext import decode

_EXIT_CODE = re.compile(r"Command failed with exit code: (-?\d{1,10})\.?\s*\Z")
_CONTEXT = re.compile("system-reminder")
_TYPED = ("user", "skill_activation", "plugin_command")
_BY_HAND = (None, "user-slash")  # The model starts skills too.


class _Part(Struct):
    type: str = ""
    text: str = ""


class _Result(Struct, rename="camel"):
    output: str | list[_Part] = ""
    is_error: bool = False


class _Event(Struct, rename="camel"):
    type: str
    part: _Part | None = None
    tool_call_id: str = ""
    name: str = ""
    args: Any = None
    result: _Result | None = None


class _Record(Struct, rename="camel"):
    type: str
    time: int = 0
    input: Any = None
    origin: Any = None
    prompt_id: Any = None
    event: Any = None
    key: Any = None
    value: Any = None
    info: Any = None
    output_tail: Any = None
    reason: Any = None
    error: Any = None
    summary: Any = None
    count: Any = None
    model: Any = None


class _LoopRecord(Struct):
    event: _Event


_RECORD, _LOOP_RECORD = Decoder(_Record), Decoder(_LoopRecord)


def _field(value: object, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


class KimiCodeReader(ConversationReader):
    host = "kimi-code"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        conversation, session = self.conversation, path.parent.parent.parent
        conversation.turn_is_unique = True
        self._prompts: list[str] = []
        self._calls: dict[str, tuple[str, Any]] = {}
        if path.parent.parent.name == "agents":
            conversation.session = session.name
            conversation.delegated = path.parent.name != "main"
            with suppress(OSError, ValueError):
                state = decode((session / "state.json").read_bytes())
                conversation.cwd = text_of(_field(state, "cwd")) or None

    def read(self, line: bytes) -> None:
        """It has ever more kinds of record, and a second copy of the talk: the rest are ignored."""
        record: _Record = decode(line, _RECORD)
        conversation = self.conversation
        if 0 < record.time < 2**44:
            conversation.now = record.time
        if record.type in ("turn.prompt", "turn.steer"):
            self._read_prompt(record)
        elif record.type == "context.append_loop_event":
            self._read_event(decode(line, _LOOP_RECORD).event)
        elif record.type == "tools.update_store" and record.key == "todo":
            call_id = f"todo-{record.time}"
            conversation.call(call_id, plan_of(record.value, "title"))
            conversation.result(call_id, True)
        elif record.type == "llm.request":
            conversation.model = text_of(record.model) or conversation.model
        elif record.type == "context.apply_compaction":
            conversation.summarise(text_of(record.summary))
        elif record.type == "context.undo" and isinstance(record.count, int) and record.count > 0:
            for undone in self._prompts[-record.count :][:1]:
                conversation.rewind(undone)
            del self._prompts[-record.count :]
        elif record.type in ("task.started", "task.terminated"):
            self._read_task(record)
        elif record.type == "turn.ended":
            self._read_ending(record)

    def _read_prompt(self, record: _Record) -> None:
        conversation, origin = self.conversation, record.origin
        is_typed = _field(origin, "kind") in _TYPED and _field(origin, "trigger") in _BY_HAND
        if not (is_typed or conversation.delegated):
            conversation.confirm()
            return
        parts = record.input if isinstance(record.input, list) else []
        skills = _field(origin, "skillActivations")  # Their bodies are the first parts.
        own = parts[len(skills) if isinstance(skills, list) else 0 :]
        said = (without(_CONTEXT, text_of(_field(part, "text"))) for part in own)
        text = "\n\n".join(filter(None, said)) or ATTACHMENT
        for kind in ("skill", "command"):
            if name := text_of(_field(origin, f"{kind}Name")):
                text = f"/{name} {text_of(_field(origin, f'{kind}Args'))}"
        if record.type == "turn.steer":
            conversation.add_prompt(text)
            return
        turn_id = text_of(record.prompt_id) or f"{conversation.session}-{conversation.now}"
        conversation.begin(turn_id, text, [turn_id])
        self._prompts.append(turn_id)

    def _read_task(self, record: _Record) -> None:
        """A command that runs in the background, also one that its timeout moved there."""
        call_id, code = (
            text_of(_field(record.info, "parentToolCallId")),
            _field(record.info, "exitCode"),
        )
        if record.type == "task.started" and _field(record.info, "detached") is not False:
            self._calls.pop(call_id, None)  # So its result is not taken for the command's.
        elif isinstance(code, int) and self.conversation.knows_call(call_id):
            self.conversation.result(call_id, code == 0, code, lambda: text_of(record.output_tail))

    def _read_ending(self, record: _Record) -> None:
        if record.reason == "cancelled":
            self.conversation.interrupt()
        elif record.reason == "failed":
            said = (text_of(_field(record.error, key)) for key in ("code", "message"))
            self.conversation.fail(" ".join(said))
        else:
            self.conversation.end()

    def _read_event(self, event: _Event) -> None:
        conversation = self.conversation
        if event.type == "step.begin":
            conversation.work()
        elif event.type == "content.part" and event.part and event.part.type == "text":
            conversation.say(f"{conversation.draft}\n\n{event.part.text}")
        elif event.type == "tool.call":
            conversation.work()
            conversation.call(event.tool_call_id, self._events_of(event))
            self._calls[event.tool_call_id] = event.name, event.args
            if event.name == "AskUserQuestion":
                conversation.ask(questions_of(_field(event.args, "questions")))
        elif event.type == "tool.result" and event.result:
            self._read_result(event.tool_call_id, event.result)

    def _events_of(self, call: _Event) -> list[ToolEvent]:
        if call.name == "Bash":
            return self.conversation.command(_field(call.args, "command"), _field(call.args, "cwd"))
        path = text_of(_field(call.args, "path"))
        return [Edit(path)] if path and call.name in ("Edit", "Write") else []

    def _read_result(self, call_id: str, result: _Result) -> None:
        name, given = self._calls.pop(call_id, ("", None))
        parts = [_Part(text=result.output)] if isinstance(result.output, str) else result.output
        text = "\n".join(part.text for part in parts)
        failed = _EXIT_CODE.search(text[-100:]) if result.is_error else None
        is_detached = _field(given, "run_in_background") or text.startswith("task_id: ")
        if name == "Bash" and not is_detached:
            exit_code = int(failed[1]) if failed else None if result.is_error else 0
            output = text.removesuffix(failed[0] if failed else "Command executed successfully.")
            self.conversation.result(call_id, not result.is_error, exit_code, lambda: output)
            return
        self.conversation.result(call_id, not result.is_error)
        if name == "AskUserQuestion":
            with suppress(ValueError):
                answers = _field(decode(text.encode()), "answers")
                pairs = answers.items() if isinstance(answers, dict) else ()
                self.conversation.answer((asked, text_of(answer)) for asked, answer in pairs)
