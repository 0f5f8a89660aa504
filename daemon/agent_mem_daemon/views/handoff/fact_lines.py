"""What was observed, as lines: the plan, edits, commands, checks and git's state."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from agent_mem_daemon.derivation.checks.output import is_check_or_commit
from agent_mem_daemon.derivation.checks.paths import edits_code, is_scratch, shown
from agent_mem_daemon.derivation.plans import key_of, step_key
from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.model.items import Item, clip
from agent_mem_daemon.model.paths import resolve
from agent_mem_daemon.model.turns import Command, Edit, Plan, StepStatus
from agent_mem_daemon.store.tables.turns import StoredTurn
from agent_mem_daemon.views.checks import Checks
from agent_mem_daemon.views.handoff.fitting import Line
from agent_mem_daemon.views.handoff.quoting import Piece
from agent_mem_daemon.views.handoff.story import Story
from agent_mem_daemon.views.masking import Mask

_BOXES: dict[StepStatus, str] = {
    "completed": "[x]",
    "in_progress": "[>]",
    "pending": "[ ]",
    "cancelled": "[-]",
}
_OPEN = ("pending", "in_progress")
_ONLY_LOOKS = re.compile(r"(?:cat|find|grep|head|ls|nl|rg|sed -n|tail|wc|git (?:diff|log|show)) ")
_MOST_FILES = 30
_MOST_PASSES = 4
_PLAN_TOLD_FOR = 3  # A finished plan is shown for this many turns.


def listed(
    title: str,
    entries: Iterable[str],
    weight: float,
    separator: str = ", ",
    ids: Sequence[int] = (),
) -> list[Line]:
    """A list as one `Line`, or none if empty. Give `entries` best first, and their `ids`."""
    found = [Piece(entry, -n, id=ids[n] if ids else 0) for n, entry in enumerate(entries)]
    return [Line(title, found, weight, separator=separator)] if found else []


class PlanStep(NamedTuple):
    text: str
    status: StepStatus
    open_id: int  # Its item's id while the step is open, else 0.


def latest_plan(
    story: Story, known: list[Item], mask: Mask
) -> tuple[StoredTurn, list[PlanStep]] | None:
    """The story's last plan, with later marks and rewordings taken from the `known` items."""
    plans = ((s, e) for s in story.turns[::-1] for e in s.turn.events[::-1] if isinstance(e, Plan))
    if not (latest := next(plans, None)):
        return None
    stored, plan = latest
    by_key = {key_of(item): item for item in known if item.basis == "planned"}
    steps = []
    for step in plan.steps:
        item, status = by_key.get(step_key(step.step)), step.status
        if item and item.state.status != "open" and status != "completed":
            status = "completed" if item.state.status == "done" else "cancelled"
        text = item.summary if item and item.reworded_from else step.step
        if not mask.hides(text, stored.id):
            is_open = status in _OPEN
            steps.append(PlanStep(text, status, item.id if item and is_open else 0))
    return stored, steps


def plan_line(story: Story, known: list[Item], mask: Mask) -> tuple[list[Line], set[int]]:
    """The plan's line, if any, and the ids of the open steps in it."""
    if not (latest := latest_plan(story, known, mask)):
        return [], set()
    stored, steps = latest
    found = []
    for number, (text, status, item_id) in enumerate(steps):
        entry = f"{_BOXES[status]}{f' #{item_id}' if item_id else ''} {clip(text, 160)}"
        found.append(Piece(entry, 1000 - number if status in _OPEN else number, id=item_id))
    ids = {step.open_id for step in steps} - {0}
    has_open = any(step.status in _OPEN for step in steps)
    if not found or not (has_open or stored in story.turns[-_PLAN_TOLD_FOR:]):
        return [], ids
    since = story.turns[story.turns.index(stored) + 1 :]
    if any(not prompts.is_nudge(later.turn.user) for later in since):
        title = f"Plan, as last updated at #{stored.id}:"
        return [Line(title, found, 1.5 if has_open else 0.3, has_open, "  ", "plan")], ids
    return [Line("Plan:", found, 3 if has_open else 0.6, has_open, "  ", "plan")], ids


def activity_lines(story: Story, mask: Mask) -> Iterator[Line]:
    last = story.last
    latest_first = [last, *story.delegated, *story.turns[-2::-1]]
    own = _edited([last, *story.delegated], mask)
    before = [path for path in _edited(latest_first, mask) if path not in own]
    yield from listed("Edited in the last turn:", own[:_MOST_FILES], 1.1)
    yield from listed("Edited earlier:", before[:_MOST_FILES], 0.3 if own else 0.6)
    commits = [
        commit
        for stored in latest_first
        for command in reversed(stored.turn.commands)
        for commit in reversed(command.commits)
        if not mask.hides(commit, stored.id)
    ]
    yield from listed("Commits, latest first:", (clip(c, 110) for c in commits[:5]), 0.6, " | ")
    if last.turn.is_cut_off:
        commands = [c for c in last.turn.commands if not _ONLY_LOOKS.match(c.command)]
        failed = [c for c in commands[-12:-3] if c.exit_code and not is_check_or_commit(c.command)]
        told = [c for c in (*failed[-2:], *commands[-3:]) if not mask.hides(c.command, last.id)]
        yield from listed("Last commands, latest first:", map(_command, told[::-1]), 0.5, " | ")


def _command(command: Command) -> str:
    code = command.exit_code
    outcome = " (no result)" if code is None else f" (exit {code})" if code else ""
    if code and command.errors:
        outcome = f" (exit {code}: {clip(command.errors[0], 120)})"
    if command.results and not code:
        told = dict.fromkeys(result.outcome.replace("_", " ") for result in command.results)
        outcome = f" ({', '.join(told)})"
    return f"`{clip(command.command, 140)}`{outcome}"


def _edited(latest_first: list[StoredTurn], mask: Mask) -> list[str]:
    paths = {
        (stored.id, shown(resolve(folder, event.path), folder)): None
        for stored in latest_first
        if (folder := resolve("/", stored.turn.cwd or "/"))
        for event in reversed(stored.turn.events)
        if isinstance(event, Edit) and not is_scratch(resolve(folder, event.path), folder)
    }
    return list(dict.fromkeys(path for turn_id, path in paths if not mask.hides(path, turn_id)))


def checks_line(checks: Checks, failing: list[Item], story: Story | None, mask: Mask) -> list[Line]:
    """The lines on checks: all failures, and the other runs only since the story began."""
    since = story.turns[0].turn.started_at if story else 0
    has_edited = story and any(edits_code(s.turn) for s in (*story.turns, *story.delegated))

    def recent(items: list[Item]) -> list[Item]:
        return [i for i in items if i.state.at >= since and not mask.hides(i.summary)][
            :_MOST_PASSES
        ]

    found: list[Piece] = []
    for number, item in enumerate(failing):
        run = item.state.run
        name = item.summary.partition(" failed")[0] if run and run.summary else item.summary
        notes = [f": {clip(run.summary, 160).rstrip('.')}"] if run and run.summary else []
        notes += [", as before this session's first edit"] if run and run.predates_edits else []
        if run and run.is_stale:
            notes.append(f", stale after many edits: run `{clip(run.command, 200)}` again")
        elif run and (later := run.edits_since):
            notes.append(f", {later} edit{'s' * (later > 1)} since")
        head = len(found)
        found.append(Piece(f"FAILING #{item.id} {name}{''.join(notes)}.", 100 - number, id=item.id))
        for rank, failure in enumerate(run.told if run else ()):
            if not mask.hides(failure):
                found.append(Piece(f"- {failure}", 99.5 - number - rank * 2, head))
    for item in checks.waived[:_MOST_PASSES]:
        found.append(Piece(f"WAIVED by an agent #{item.id} {_with_result(item)}.", 95, id=item.id))
    if (edit := checks.unverified_edit) and not failing:
        found.append(Piece(f"NOT VERIFIED #{edit.id}: {edit.summary}.", 90, id=edit.id))
    passes, unread = recent(checks.passing + checks.outdated), recent(checks.unread)[:2]
    current = [item for item in passes if item in checks.passing]
    outdated = [item for item in passes if item not in current]
    if has_edited and not (found or passes or unread):
        found.append(Piece("no run was seen after the last edit.", 0))
    is_red = bool(failing or checks.waived)
    return [
        *([Line("Checks:", found, 2.5 if is_red else 1, is_red, section="checks")] * bool(found)),
        *_runs("Passing:", current, 0.7),
        *_runs("Passed before the last edit:", outdated, 0.45),
        *_runs("No result:", unread, 0.5),
    ]


def _runs(title: str, runs: list[Item], weight: float) -> list[Line]:
    return listed(title, map(_with_result, runs), weight, ids=[item.id for item in runs])


def elsewhere_line(checks: Checks, mask: Mask) -> list[Line]:
    found = [item for item in checks.elsewhere[:3] if not mask.hides(item.summary)]
    told = (f"#{item.id} on {item.branch or 'no branch'}: {_with_result(item)}" for item in found)
    return listed("Failing on code that is not here:", told, 0.4, " | ", [i.id for i in found])


def _with_result(item: Item) -> str:
    run = item.state.run
    if not (run and run.summary):
        return item.summary
    return f"{item.summary.partition(' failed (exit')[0]} ({clip(run.summary, 100)})"


def git_line(checkout: Checkout, mask: Mask) -> list[Line]:
    facts = [f"A {checkout.operation} is in progress."] if checkout.operation else []
    if checkout.unpushed:
        facts.append(f"{checkout.unpushed} commit{'s' * (checkout.unpushed > 1)} not pushed.")
    files = [path for path in checkout.uncommitted[:_MOST_FILES] if not mask.hides(path)]
    if not files:
        if not checkout.head or checkout.uncommitted:
            return []
        head = checkout.head.split()[0] if mask.hides(checkout.head) else checkout.head
        return listed("Git:", [*facts, f"Nothing uncommitted; HEAD is {head}"], 1, " ")
    [line] = listed(" ".join(["Git:", *facts, "Uncommitted:"]), files, 1.2)
    line.unlisted = len(checkout.uncommitted) - len(files)
    return [line]
