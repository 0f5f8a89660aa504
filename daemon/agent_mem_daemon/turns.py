"""A turn: one prompt, what the agent did about it, and its final reply."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Part = Literal["user", "reply", "activity"]
StepStatus = Literal["pending", "in_progress", "completed", "cancelled"]


class Command(Struct, tag="command", omit_defaults=True):
    command: str
    exit_code: int | None = None  # None while it runs, or if it was refused or interrupted.
    at: int | None = None


class Edit(Struct, tag="edit", omit_defaults=True):
    path: str
    at: int | None = None


class Step(Struct):
    step: str
    status: StepStatus = "pending"


class Plan(Struct, tag="plan"):
    """The whole plan as the host's plan tool held it at this moment."""

    steps: list[Step]


ToolEvent = Command | Edit | Plan


class Turn(Struct, kw_only=True, omit_defaults=True):
    """Times, here and everywhere inside the daemon, are milliseconds since the epoch."""

    runtime: str
    session: str  # The host's own ids.
    turn: str
    started_at: int
    active_at: int  # Its latest record.
    cwd: str | None = None
    branch: str | None = None
    model: str | None = None
    user: str = ""  # Only what the person typed.
    reply: str = ""  # Only the final reply, never narration between tool calls.
    events: list[ToolEvent] = []
    ended: bool = False  # It has a final reply, was interrupted, or a later turn followed it.
    delegated: bool = False  # A sub-agent's run, filed under its parent's session.
    turn_is_unique: bool = False  # The host's forks copy `turn` into other sessions.

    def text(self, part: Part) -> str:
        """The text that a span of this part points into."""
        if part == "activity":
            return "\n".join(line for _, line, _ in activity_lines(self.events))
        return self.user if part == "user" else self.reply


def activity_lines(events: list[ToolEvent]) -> Iterator[tuple[Command | Edit | Step, str, int]]:
    """Each command, edit and plan step, with its line of the activity text and that line's offset.

    Lines leave out exit codes and statuses, so offsets hold still while a turn is in progress.
    """
    offset = 0
    for event in events:
        entries: list[tuple[Command | Edit | Step, str]]
        if isinstance(event, Plan):
            entries = [(step, step.step) for step in event.steps]
        else:
            entries = [(event, event.command if isinstance(event, Command) else event.path)]
        for entry, line in entries:
            yield entry, line, offset
            offset += len(line) + 1


def map_text(turn: Turn, change: Callable[[str], str]) -> Turn:
    """The turn with `change` applied to everything in it that a person or an agent wrote."""

    def changed(event: ToolEvent) -> ToolEvent:
        if isinstance(event, Plan):
            return Plan([Step(change(step.step), step.status) for step in event.steps])
        if isinstance(event, Edit):
            return Edit(change(event.path), event.at)
        return Command(change(event.command), event.exit_code, event.at)

    events = [changed(event) for event in turn.events]
    return replace(turn, user=change(turn.user), reply=change(turn.reply), events=events)
