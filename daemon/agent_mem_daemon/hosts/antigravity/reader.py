"""What the steps of an Antigravity conversation mean."""

import re
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from agent_mem_daemon.hosts.reading.calls import text_of
from agent_mem_daemon.hosts.reading.conversation import ATTACHMENT, ConversationReader
from agent_mem_daemon.hosts.reading.markup import without
from agent_mem_daemon.model.turns import Edit, Plan, StepStatus, ToolEvent
from agent_mem_daemon.model.turns import Step as PlanStep
from agent_mem_protocol.jsontext import decode

EDITS = (
    *("write_to_file", "replace_file_content", "multi_replace_file_content"),
    *("write_file", "edit_file"),
)
# The agent's own documents, such as its plan, are in the conversation's folder.
OWN_DOCUMENT = re.compile(r"[/\\]antigravity[\w-]*[/\\]brain[/\\]")
_METADATA = re.compile("[A-Z]+(?:_[A-Z]+)+")
_SENDER = re.compile(r"\[Message\] timestamp=\S+ sender=([0-9a-f-]{36})\s")
_TASK = re.compile(r"\btask-\d+\b")
_OUTPUT = re.compile(r"^\s*(?:Output|Stdout):[^\S\n]*\n?\t*", re.MULTILINE)
_EXIT_CODE = re.compile(
    r"(?:exited with code|failed with exit code:?) (-?\d{1,10})|command completed successfully"
)
_CHECKBOX = re.compile(r"^\s*(?:[-*]|\d+\.) `?\[([ xX/])\]`? (.+?)(?: *<!--.*)?$", re.MULTILINE)
_BOXES: dict[str, StepStatus] = {" ": "pending", "/": "in_progress", "x": "completed"}


class Call(Struct):
    name: str = ""
    args: Any = None

    def given(self, *keys: str) -> Any:
        """The first of these arguments. The shorter transcript encodes each as JSON once more."""
        value = _first(self.args, *keys)
        if isinstance(value, str) and value.startswith(('"', "[{")):
            with suppress(ValueError):
                return decode(value.encode())
        return value

    @property
    def path(self) -> str:
        return text_of(self.given("TargetFile", "Path")) if self.name in EDITS else ""


class Step(Struct):
    source: str
    type: str
    step_index: int = 0
    status: str = ""
    created_at: str | None = None
    content: str | None = None
    tool_calls: list[Call] | None = None
    exit_code: int | None = None
    error: Any = None


STEP = Decoder(Step)


def _first(value: object, *keys: str) -> Any:
    return (
        next((value[key] for key in keys if key in value), None)
        if isinstance(value, dict)
        else None
    )


class AntigravityReader(ConversationReader):
    """Calls have no ids: each is answered by one of the next steps, in order."""

    host = "antigravity"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._waiting: deque[tuple[str, Call]] = deque()
        self._index = 0
        self._child = ""  # Tells apart the sub-agents that a session starts in one second.
        self._tasks: dict[str, str] = {}  # The call of each background command.
        self._documents: dict[str, str] = {}

    def read(self, line: bytes) -> None:
        self.add(decode(line, STEP))

    def add(self, step: Step) -> None:
        conversation, text = self.conversation, step.content or ""
        conversation.set_time(step.created_at)
        missing, self._index = step.step_index - self._index - 1, step.step_index
        for _ in range(min(missing, len(self._waiting) - 1)):
            self._waiting.popleft()  # Its result was never written, or has not been yet.
        if step.type == "USER_INPUT":
            self._read_prompt(step, text)
        elif step.type == "PLANNER_RESPONSE":
            self._read_response(step, text)
        elif step.type == "ERROR_MESSAGE":
            if self._waiting:
                conversation.result(self._waiting.popleft()[0], False)
            if not self._waiting:
                conversation.fail(str(_first(step.error, "message") or step.error or text))
        elif step.type == "CHECKPOINT":
            if "{{ CHECKPOINT 0 }}" not in text[:100]:
                conversation.summarise(re.sub(r"^\s*\{\{ CHECKPOINT \d+ \}\}", "", text))
        elif step.type == "SYSTEM_MESSAGE":
            self._read_notice(step, text)
        elif step.source == "MODEL":
            self._read_result(step, text)
        elif not step.source.startswith(("SYSTEM", "USER")):
            raise ValueError("an unknown step")

    def _begin(self, step: Step, text: str) -> None:
        self._waiting.clear()
        self.conversation.begin(f"{self._child}{self.conversation.now}-{step.step_index}", text)

    def _read_prompt(self, step: Step, text: str) -> None:
        conversation = self.conversation
        before, tag, request = text.partition("<USER_REQUEST>")
        if "</USER_REQUEST>" in request:
            request = request.rpartition("</USER_REQUEST>")[0]
        is_review = before.lstrip().startswith("Comments on artifact URI:")
        typed = (request if tag or is_review else before).partition("<ADDITIONAL_METADATA>")[0]
        typed = without(_METADATA, typed)
        if step.source != "USER_EXPLICIT" and conversation.turn_id:
            conversation.confirm()
        elif step.source != "USER_EXPLICIT":
            self._begin(step, "")
        elif is_review:
            self._begin(step, typed)
            conversation.propose(self._documents.get("implementation_plan.md", ""))
        else:
            self._begin(step, typed or ATTACHMENT)

    def _read_response(self, step: Step, text: str) -> None:
        conversation = self.conversation
        self._waiting.clear()
        if text.strip():
            conversation.work()
            conversation.say(text)
        for place, call in enumerate(step.tool_calls or ()):
            call_id = f"{step.step_index}.{place}"
            self._waiting.append((call_id, call))
            conversation.work()
            conversation.call(call_id, self._events_of(call))
            if call.name == "notify_user":
                conversation.say(text_of(call.given("Message")))
            elif call.name == "ask_question" and isinstance(asked := call.given("questions"), list):
                conversation.ask(map(_question, asked))

    def _events_of(self, call: Call) -> list[ToolEvent]:
        if call.name == "run_command":
            return self.conversation.command(call.given("CommandLine"), call.given("Cwd"))
        return [Edit(call.path)] if call.path and not OWN_DOCUMENT.search(call.path) else []

    def _read_result(self, step: Step, text: str) -> None:
        while (
            step.type == "RUN_COMMAND"
            and self._waiting
            and self._waiting[0][1].name != "run_command"
        ):
            self._waiting.popleft()
        if not self._waiting:
            return
        call_id, call = self._waiting.popleft()
        is_done = step.status == "DONE"
        if call.name != "run_command":
            self.conversation.result(call_id, is_done)
            if is_done and OWN_DOCUMENT.search(call.path):
                self._edit_document(call_id, call)
            elif call.name == "ask_question":
                self.conversation.work()
        elif step.status != "RUNNING":
            self._finish_command(call_id, text, step.exit_code)
        elif task := _TASK.search(text):
            self._tasks[task[0]] = call_id

    def _finish_command(self, call_id: str, text: str, code: int | None) -> None:
        """A command that failed is "DONE" too. Its own output must not pass for its exit code."""
        head, *outputs = _OUTPUT.split(text, maxsplit=1)
        if found := _EXIT_CODE.search(head):
            code = int(found[1] or 0) if code is None else code
            outputs = outputs or [head[found.end() :].lstrip(".")]
        output = re.sub(r"(?m)^\t+Stderr:\n?\t*", "", outputs[0] if outputs else head)
        self.conversation.result(call_id, code == 0, code, output.strip)

    def _read_notice(self, step: Step, text: str) -> None:
        conversation = self.conversation
        if not conversation.turn_id and (sender := _SENDER.search(text)):
            self._child = f"{conversation.session}-"
            conversation.session, conversation.delegated = sender[1], True
            self._begin(step, "")
        elif (task := _TASK.search(text)) and task[0] in self._tasks:
            conversation.confirm()
            self._finish_command(self._tasks[task[0]], text, step.exit_code)
        else:
            conversation.confirm()

    def _edit_document(self, call_id: str, call: Call) -> None:
        """It keeps its to-do list in task.md, and proposes a plan in implementation_plan.md."""
        name = re.split(r"[/\\]", call.path)[-1]
        text = text_of(call.given("CodeContent", "Content")) or self._documents.get(name, "")
        chunks = call.given("ReplacementChunks")
        for chunk in [Call(args=c) for c in chunks] if isinstance(chunks, list) else [call]:
            if old := text_of(chunk.given("TargetContent", "Target")):
                text = text.replace(
                    old, text_of(chunk.given("ReplacementContent", "Replacement")), 1
                )
        self._documents[name] = text
        steps = [
            PlanStep(step.strip(), _BOXES[box.lower()]) for box, step in _CHECKBOX.findall(text)
        ]
        if name == "task.md" and steps:
            self.conversation.call(call_id, [Plan(steps)])
            self.conversation.result(call_id, True)
        elif name == "implementation_plan.md":
            self.conversation.propose(text, awaits_answer=True)


def _question(entry: object) -> tuple[str, list[str]]:
    options = _first(entry, "options")
    labels = [*filter(None, map(text_of, options))] if isinstance(options, list) else []
    return text_of(_first(entry, "question")), labels
