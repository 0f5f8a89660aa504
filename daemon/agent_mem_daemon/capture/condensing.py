"""Bounding a long turn's events without changing what they show about the code."""

from functools import lru_cache

from agent_mem_daemon.derivation.checks.output import is_check_or_commit
from agent_mem_daemon.model.turns import Command, Edit, Plan, ToolEvent, Turn

# The latest are kept whole. Fewer while it runs, since each new call stores the turn again.
_WHOLE, _WHOLE_WHILE_RUNNING = 1000, 150
_is_check = lru_cache(maxsize=4096)(is_check_or_commit)
_STEP = 50  # The older ones change only this often, so that their spans hold still.


def condensed(turn: Turn) -> list[ToolEvent]:
    whole = _WHOLE if turn.ended else _WHOLE_WHILE_RUNNING
    count = max(0, len(turn.events) - whole) // _STEP * _STEP
    older = turn.events[:count]
    return [older[place] for place in sorted(_telling(older, whole))] + turn.events[count:]


def _telling(events: list[ToolEvent], most_files: int) -> set[int]:
    """The places of commits, of each file's last edit, of the last plan, and of deciding runs."""
    kept: set[int] = set()
    edits: dict[str, int] = {}
    plans: list[int] = []
    runs: dict[str, dict[object, int]] = {}  # For each command, the first run of each outcome.
    for place, event in enumerate(events):
        if isinstance(event, Plan):
            plans.append(place)
        elif isinstance(event, Edit):
            edits.pop(event.path, None)
            edits[event.path] = place
        elif event.commits:
            kept.add(place)
        elif event.finished_at or _is_check(event.command):
            outcomes = runs.setdefault(event.command, {})
            if _has_passed(event):
                outcomes.clear()
            outcome = (event.exit_code, *(result.outcome for result in event.results))
            outcomes.setdefault(("first", outcome), place)
            outcomes["last", outcome] = place
    kept.update(plans[-1:], list(edits.values())[-most_files:])
    return kept.union(*(outcomes.values() for outcomes in runs.values()))


def _has_passed(event: Command) -> bool:
    outcomes = {result.outcome for result in event.results}
    return event.exit_code == 0 and outcomes == {"passed"}
