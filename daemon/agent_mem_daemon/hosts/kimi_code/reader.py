"""Kimi Code's wire log: the events of one agent of a session."""

import html
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from agent_mem_daemon.hosts.kimi_code import migrated
from agent_mem_daemon.hosts.kimi_code.session import working_folder
from agent_mem_daemon.hosts.reading.calls import field_of, plan_of, questions_of, text_of
from agent_mem_daemon.hosts.reading.conversation import ATTACHMENT, ConversationReader
from agent_mem_daemon.hosts.reading.markup import inside, shell_streams, without
from agent_mem_daemon.model.turns import Edit, ToolEvent
from agent_mem_protocol.jsontext import decode

_EXIT_CODE = re.compile(r"Command failed with exit code: (-?\d{1,10})\.?\s*\Z")
_CONTEXT = re.compile("system(-reminder)?")
_PLAN_FILE = re.compile(r"[/\\]agents[/\\][^/\\]+[/\\]plans[/\\][^/\\]+$")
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
    message: Any = None
    request: Any = None
    status: Any = None


class _LoopRecord(Struct):
    event: _Event


_RECORD, _LOOP_RECORD = Decoder(_Record), Decoder(_LoopRecord)


def _texts(parts: object) -> list[str]:
    return [text_of(field_of(part, "text")) for part in parts] if isinstance(parts, list) else []


class KimiCodeReader(ConversationReader):
    host = "kimi-code"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        conversation, session = self.conversation, path.parent.parent.parent
        conversation.turn_is_unique = True
        self._prompts: list[str] = []
        self._calls: dict[str, tuple[str, Any]] = {}
        self._users_command = ""
        self._has_met_goal = False
        self._last_said = ""
        if path.parent.parent.name == "agents":
            conversation.session = session.name
            conversation.delegated = path.parent.name != "main"
            conversation.cwd = working_folder(session)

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
        elif record.type == "context.append_message":
            self._read_message(record.message)
        elif record.type in ("task.started", "task.terminated"):
            self._read_task(record)
        elif record.type == "turn.ended":
            self._read_ending(record)
        else:
            self._read_state(record)

    def _read_state(self, record: _Record) -> None:
        conversation = self.conversation
        if record.type == "tools.update_store" and record.key == "todo":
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
        elif record.type == "goal.update" and record.status:
            self._has_met_goal = record.status == "complete"
        elif plan := text_of(field_of(field_of(record.request, "display"), "plan")):
            # A request for approval. The call itself is written only once the person has answered.
            conversation.propose(plan, awaits_answer=True)

    def _read_message(self, message: object) -> None:
        """Only the person's commands, and migrated messages, are recorded nowhere else."""
        conversation, origin = self.conversation, field_of(message, "origin")
        role, text = field_of(message, "role"), "\n".join(_texts(field_of(message, "content")))
        if role == "assistant" and not origin:
            migrated.read_reply(conversation, text, field_of(message, "toolCalls"))
        elif role == "tool":
            migrated.read_result(conversation, text_of(field_of(message, "toolCallId")), text)
        elif field_of(origin, "kind") != "shell_command":
            return
        elif field_of(origin, "phase") == "input":
            self._users_command = html.unescape(inside("bash-input", text))
        else:
            exit_code = None if field_of(origin, "isError") else 0
            command, self._users_command = self._users_command, ""
            conversation.users_command(command, exit_code, "\n".join(shell_streams(text)))

    def _read_prompt(self, record: _Record) -> None:
        conversation, origin = self.conversation, record.origin
        is_typed = field_of(origin, "kind") in _TYPED and field_of(origin, "trigger") in _BY_HAND
        if not (is_typed or conversation.delegated):
            conversation.confirm()
            return
        skills = field_of(origin, "skillActivations")  # Their bodies are the first parts.
        own = _texts(record.input)[len(skills) if isinstance(skills, list) else 0 :]
        text = "\n\n".join(filter(None, (without(_CONTEXT, part) for part in own)))
        if not text and own and all(own):  # The older CLI wrote its own notes in the user's role.
            return
        text = text or ATTACHMENT
        for kind in ("skill", "command"):
            if name := text_of(field_of(origin, f"{kind}Name")):
                text = f"/{name} {text_of(field_of(origin, f'{kind}Args'))}"
        if record.type == "turn.steer":
            conversation.add_prompt(text)
            return
        turn_id = text_of(record.prompt_id) or f"{conversation.session}-{conversation.now}"
        if not record.prompt_id and conversation.now == conversation.started_at:
            turn_id += f"-{len(self._prompts)}"  # All turns of a migrated session have one time.
        self._has_met_goal, self._last_said = False, ""
        conversation.begin(turn_id, text, [turn_id])
        self._prompts.append(turn_id)

    def _read_task(self, record: _Record) -> None:
        """A command that runs in the background, also one that its timeout moved there."""
        call_id, code = (
            text_of(field_of(record.info, "parentToolCallId")),
            field_of(record.info, "exitCode"),
        )
        if record.type == "task.started" and field_of(record.info, "detached") is not False:
            self._calls.pop(call_id, None)  # So its result is not taken for the command's.
        elif isinstance(code, int) and self.conversation.knows_call(call_id):
            self.conversation.result(call_id, code == 0, code, lambda: text_of(record.output_tail))

    def _read_ending(self, record: _Record) -> None:
        if record.reason == "cancelled" and self._has_met_goal:
            # A headless run ends so once its goal is met, before the model can say more.
            self.conversation.say(self._last_said)
            self.conversation.end("reply")
        elif record.reason == "cancelled":
            self.conversation.interrupt()
        elif record.reason == "failed":
            said = (text_of(field_of(record.error, key)) for key in ("code", "message"))
            self.conversation.fail(" ".join(said))
        else:
            self.conversation.end()

    def _read_event(self, event: _Event) -> None:
        conversation = self.conversation
        if event.type == "step.begin":
            conversation.work()
        elif event.type == "content.part" and event.part and event.part.type == "text":
            conversation.say(f"{conversation.draft}\n\n{event.part.text}")
            self._last_said = conversation.draft
        elif event.type == "tool.call":
            conversation.work()
            conversation.call(event.tool_call_id, self._events_of(event))
            self._calls[event.tool_call_id] = event.name, event.args
            if event.name == "AskUserQuestion":
                conversation.ask(questions_of(field_of(event.args, "questions")))
        elif event.type == "tool.result" and event.result:
            self._read_result(event.tool_call_id, event.result)

    def _events_of(self, call: _Event) -> list[ToolEvent]:
        if call.name == "Bash":
            return self.conversation.command(
                field_of(call.args, "command"), field_of(call.args, "cwd")
            )
        path = text_of(field_of(call.args, "path"))
        is_edit = path and call.name in ("Edit", "Write") and not _PLAN_FILE.search(path)
        return [Edit(path)] if is_edit else []

    def _read_result(self, call_id: str, result: _Result) -> None:
        name, given = self._calls.pop(call_id, ("", None))
        parts = [_Part(text=result.output)] if isinstance(result.output, str) else result.output
        text = "\n".join(part.text for part in parts)
        failed = _EXIT_CODE.search(text[-100:]) if result.is_error else None
        is_detached = field_of(given, "run_in_background") or text.startswith("task_id: ")
        if name == "Bash" and not is_detached:
            exit_code = int(failed[1]) if failed else None if result.is_error else 0
            output = text.removesuffix(failed[0] if failed else "Command executed successfully.")
            self.conversation.result(call_id, not result.is_error, exit_code, lambda: output)
            return
        self.conversation.result(call_id, not result.is_error)
        if name == "AskUserQuestion":
            with suppress(ValueError):
                answers = field_of(decode(text.encode()), "answers")
                pairs = answers.items() if isinstance(answers, dict) else ()
                self.conversation.answer((asked, text_of(answer)) for asked, answer in pairs)
