"""Bounding a long turn's events without changing what they show about the code."""

from functools import lru_cache

from agent_mem_daemon.derivation.checks.output import is_check_or_commit
from agent_mem_daemon.model.turns import Command, Edit, Plan, ToolEvent, Turn

# How many of the latest events are all kept. Fewer in a running turn, which is stored at each call.
_WHOLE, _WHOLE_WHILE_RUNNING = 1000, 150
_is_check = lru_cache(maxsize=4096)(is_check_or_commit)
_STEP = 50  # Events are condensed this many at a time, so that spans seldom move.


def condensed(turn: Turn) -> list[ToolEvent]:
    whole = _WHOLE if turn.ended else _WHOLE_WHILE_RUNNING
    count = max(0, len(turn.events) - whole) // _STEP * _STEP
    older = turn.events[:count]
    return [older[place] for place in sorted(_indexes_to_keep(older, whole))] + turn.events[count:]


def _indexes_to_keep(events: list[ToolEvent], most_files: int) -> set[int]:
    """The indexes to keep: commits, each file's last edit, the last plan, and deciding runs."""
    kept: set[int] = set()
    edits: dict[str, int] = {}
    plans: list[int] = []
    runs: dict[str, dict[object, int]] = {}  # By command: each outcome's first and last run.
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
