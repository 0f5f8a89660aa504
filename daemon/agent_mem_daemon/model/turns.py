"""A turn: one prompt, what the agent said and did about it, and how it ended."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Part = Literal["user", "reply", "proposal", "remarks", "summary", "activity"]
StepStatus = Literal["pending", "in_progress", "completed", "cancelled"]
Ending = Literal[
    "reply",
    "question",  # The host's question tool awaits the user.
    "plan",  # A plan awaits the user's approval.
    "interrupted",
    "limit",  # A usage or rate limit.
    "error",
    "silence",  # Nothing says that it ended: it is still running, or its host was closed.
]
# Who gave a turn its prompt. Only a person's words can be a rule, a lesson, a goal or a wish.
Voice = Literal[
    "person",
    "script",  # The host ran headless, and nothing says who wrote the prompt.
    "agent",  # Another agent started the host.
]
CUT_OFF: tuple[Ending, ...] = ("interrupted", "limit", "error", "silence")


class CheckResult(Struct, omit_defaults=True):
    """What a command's output says about one of the checks in it."""

    check: str  # As it is written in the command.
    outcome: Literal["passed", "failed", "not_started"]
    summary: str = ""  # The tool's own summary line.
    failures: list[str] = []  # The failing tests, or the first errors.
    runners: list[str] = []  # The test runners or tools recognised in the output.


class Command(Struct, tag="command", omit_defaults=True):
    command: str
    exit_code: int | None = None  # None while it runs, or if it was refused or interrupted.
    at: int | None = None
    finished_at: int | None = None  # Kept only for a check.
    results: list[CheckResult] = []
    commits: list[str] = []  # Each as its short hash and subject.
    errors: list[str] = []  # If it failed, the few lines of its output that say why.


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


class Remark(Struct, omit_defaults=True):
    """What the agent said between tool calls."""

    text: str
    at: int = 0


class Turn(Struct, kw_only=True, omit_defaults=True):
    """Times, here and everywhere inside the daemon, are milliseconds since the epoch."""

    runtime: str
    session: str  # The host's own ids.
    turn: str
    started_at: int
    active_at: int  # The time of its latest record.
    cwd: str | None = None
    trees: list[str] = []  # The working trees of its repository that it ran or edited in.
    branch: str | None = None
    commit: str = ""  # The commit checked out when it began, if the reflog says.
    machine: str = ""  # The id of the data folder that first stored it.
    elsewhere: str = ""  # The name of the machine that it ran on, if it came by sync.
    model: str | None = None
    # What the person sent: the prompt, prompts typed mid-turn, `/goal ...`, and answers to the
    # host's question tool, each under its question as a Markdown quotation.
    user: str = ""
    later_prompts: list[Remark] = []  # The parts of `user` that came mid-turn. Never stored.
    voice: Voice = "person"
    reply: str = ""  # The final reply, or the question that awaits an answer.
    proposal: str = ""  # A plan put to the person, or one that they sent this turn to carry out.
    remarks: list[Remark] = []
    summary: str = ""  # The host's summary from the latest compaction in or just after the turn.
    events: list[ToolEvent] = []
    ending: Ending | None = None  # None if its source does not say; see `how_it_ended`.
    ending_detail: str = ""  # The host's words for a limit or an error.
    ended: bool = False  # It has a final reply, was cut off, or a later turn followed it.
    delegated: bool = False  # A sub-agent's run, filed under its parent's session.
    turn_is_unique: bool = False  # `turn` identifies it in any session, since forks copy it.

    @property
    def how_it_ended(self) -> Ending:
        return self.ending or ("reply" if self.reply else "silence")

    @property
    def is_cut_off(self) -> bool:
        """Also true of a turn that is still in progress."""
        return self.how_it_ended in CUT_OFF

    @property
    def has_work(self) -> bool:
        """Whether it changed or planned anything, as against only reading and answering."""
        return any(not isinstance(event, Command) or event.commits for event in self.events)

    @property
    def commands(self) -> list[Command]:
        return [event for event in self.events if isinstance(event, Command)]

    def as_agents_run(self) -> "Turn":
        """A copy whose prompt, written by another agent, is moved from `user` to `proposal`."""
        brief = self.user or self.proposal
        return replace(self, user="", proposal=brief, voice="agent", delegated=True)

    @property
    def tie(self) -> str:
        """The sort key among turns of the same time: the same on every machine, t9 before t10."""
        return f"a{self.runtime} {self.session} {len(self.turn):04}{self.turn}"

    def text(self, part: Part) -> str:
        """The text that a span of this part points into."""
        if part == "activity":
            return "\n".join(line for _, line, _ in activity_lines(self.events))
        if part == "remarks":
            return "\n\n".join(remark.text for remark in self.remarks)
        text: str = getattr(self, part)
        return text


def activity_lines(events: list[ToolEvent]) -> Iterator[tuple[Command | Edit | Step, str, int]]:
    """Each command, edit and plan step, with its line of the activity text and that line's offset.

    Lines leave out results and statuses, so offsets hold still while a turn is in progress.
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


def map_event_text(event: ToolEvent, change: Callable[[str], str]) -> ToolEvent:
    if isinstance(event, Plan):
        return Plan([Step(change(step.step), step.status) for step in event.steps])
    if isinstance(event, Edit):
        return Edit(change(event.path), event.at)
    results = [
        replace(
            result,
            check=change(result.check),
            summary=change(result.summary),
            failures=[*map(change, result.failures)],
        )
        for result in event.results
    ]
    return replace(
        event,
        command=change(event.command),
        results=results,
        commits=[*map(change, event.commits)],
        errors=[*map(change, event.errors)],
    )


def map_text(turn: Turn, change: Callable[[str], str]) -> Turn:
    """The turn with `change` applied to all in it that a person, an agent or a tool wrote."""
    return replace(
        turn,
        user=change(turn.user),
        reply=change(turn.reply),
        proposal=change(turn.proposal),
        remarks=[Remark(change(remark.text), remark.at) for remark in turn.remarks],
        summary=change(turn.summary),
        ending_detail=change(turn.ending_detail),
        events=[map_event_text(event, change) for event in turn.events],
    )


def texts(turn: Turn) -> list[str]:
    """Every text in the turn that a person, an agent or a tool wrote."""
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    map_text(turn, note)
    return found


def reported(turn: Turn) -> str:
    """What the commands' output said: commits, summary lines, failures and errors."""
    lines = (
        line
        for command in turn.commands
        for group in (
            command.commits,
            command.errors,
            *((r.summary, *r.failures) for r in command.results),
        )
        for line in group
    )
    return "\n".join(dict.fromkeys(filter(None, lines)))


def shifted(turn: Turn, by: int) -> Turn:
    """A copy of the turn with all its times moved by `by` milliseconds."""

    def move(event: ToolEvent) -> ToolEvent:
        if isinstance(event, Command) and event.finished_at:
            event = replace(event, finished_at=event.finished_at + by)
        return event if isinstance(event, Plan) else replace(event, at=event.at and event.at + by)

    return replace(
        turn,
        started_at=turn.started_at + by,
        active_at=turn.active_at + by,
        remarks=[Remark(remark.text, remark.at and remark.at + by) for remark in turn.remarks],
        events=[*map(move, turn.events)],
    )
