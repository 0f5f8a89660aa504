"""A turn's tool calls, as a list of events that only ever grows at its end.

A command is listed as soon as it is called, and its exit code is filled in later. An edit or a plan
is listed once it has succeeded. A command that was called together with an edit runs after it, so
it waits for that edit's result.
"""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from msgspec.structs import replace

from agent_mem_daemon.derivation.checks.output import bounded, wants_output, with_output
from agent_mem_daemon.model.turns import Command, Edit, Plan, Step, StepStatus, ToolEvent

Output = Callable[[], str]  # Most output is never needed, so it is decoded on demand.

_STATUSES: tuple[StepStatus, ...] = get_args(StepStatus)
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)


def step_status(status: object) -> StepStatus:
    spelled = "completed" if status == "done" else status
    return next((known for known in _STATUSES if known == spelled), "pending")


def plan_of(steps: Any, text_key: str) -> list[ToolEvent]:
    """The event for a plan tool's list of steps; none if it is no list."""
    if not isinstance(steps, list):
        return []
    named = (step for step in steps if isinstance(step, dict) and text_of(step.get(text_key)))
    return [Plan([Step(step[text_key].strip(), step_status(step.get("status"))) for step in named])]


def patched_files(patch: str) -> list[ToolEvent]:
    """The events for a patch in the `apply_patch` format."""
    return [Edit(path.strip()) for path in dict.fromkeys(_PATCHED.findall(patch))]


def text_of(value: object) -> str:
    """A tool's argument, which a model may have given any type."""
    return value.strip() if isinstance(value, str) else ""


def field_of(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


@dataclass(slots=True, eq=False)
class _Call:
    events: list[ToolEvent]
    index: int | None = None  # Its place in the list, once it has one.
    output: str = ""  # So far, of a command that is still running.
    has_ended: bool = False  # By itself, though its host gives no exit code.

    @property
    def is_command(self) -> bool:
        return len(self.events) == 1 and isinstance(self.events[0], Command)


class Calls:
    def __init__(self) -> None:
        self.events: list[ToolEvent] = []
        self._by_id: dict[str, _Call] = {}
        self._waiting: deque[_Call] = deque()

    def __contains__(self, call_id: str) -> bool:
        return call_id in self._by_id

    def start(
        self, call_id: str, events: list[ToolEvent], at: int, has_ended: bool = False
    ) -> None:
        if events:
            self._by_id[call_id] = call = _Call(events, has_ended=has_ended)
            self._waiting.append(call)
            self._list_ready(at)

    def command(self, call_id: str) -> Command | None:
        call = self._by_id.get(call_id)
        if not (call and call.is_command):
            return None
        event = call.events[0] if call.index is None else self.events[call.index]
        return event if isinstance(event, Command) else None

    def running(self) -> dict[str, Command]:
        """The checks whose result may still come."""
        commands = ((call_id, self.command(call_id)) for call_id in self._by_id)
        return {
            call_id: command
            for call_id, command in commands
            if command and command.exit_code is None and wants_output(command)
        }

    def finish(
        self, call_id: str, ok: bool, exit_code: int | None, at: int, output: Output | None = None
    ) -> None:
        """Hosts report some results twice, and some in pieces. An exit code is never forgotten."""
        call = self._by_id.get(call_id)
        if call is None:
            return
        if call.index is None:
            self._list(call, at, keep=ok or call.is_command)
        if (command := self.command(call_id)) and call.index is not None:
            if exit_code is not None:
                command = replace(command, exit_code=exit_code)
            if (output or call.output) and wants_output(command):
                text = bounded(call.output + (output() if output else ""))
                call.output = text if command.exit_code is None else ""
                command = with_output(command, text, at)
                if command.exit_code is None and not call.has_ended:
                    # It timed out, was stopped or still runs, whatever it has printed so far.
                    seen = [result for result in command.results if result.outcome != "passed"]
                    command = replace(command, results=seen)
            self.events[call.index] = command
        self._list_ready(at)

    def abandon(self, at: int) -> None:
        """No more results will come."""
        for call in self._waiting:
            if call.index is None:
                self._list(call, at, keep=call.is_command)
        self._waiting.clear()

    def _list_ready(self, at: int) -> None:
        while self._waiting and (self._waiting[0].index is not None or self._waiting[0].is_command):
            call = self._waiting.popleft()
            if call.index is None:
                self._list(call, at, keep=True)

    def _list(self, call: _Call, at: int, keep: bool) -> None:
        call.index = len(self.events)
        if keep:
            self.events += (e if isinstance(e, Plan) else replace(e, at=at) for e in call.events)


def questions_of(asked: Any) -> list[tuple[str, list[str]]]:
    """A question tool's questions and their options, which all hosts spell alike."""
    return [
        (text, [text_of(option.get("label")) for option in _objects(entry.get("options"))])
        for entry in _objects(asked)
        if (text := text_of(entry.get("question")))
    ]


def _objects(value: Any) -> list[dict[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []
