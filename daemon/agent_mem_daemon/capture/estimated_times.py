"""Matching turns to stored ones, for a host that records no ids or times and may drop records.

Each reading estimates the times anew, but those of the first reading are kept.
"""

from collections import Counter
from itertools import count

from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.capture.gate import Screened
from agent_mem_daemon.hosts.reading.base import Estimate
from agent_mem_daemon.model.turns import Command, Edit, Plan, Remark, ToolEvent, Turn
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import erasures, turns

_STOPPED = ("interrupted", "limit", "error")
_SAME_PROMPT_WITHIN = 2 * clock.MINUTE


def matched_with_stored(store: Store, screened: Screened, estimate: Estimate) -> Screened:
    turn, known = _identified(store, screened.turn, estimate)
    if known:
        turn = _with_known_times(turn, known, estimate.is_last)
    elif screened.is_paused:  # The next estimate may fall outside the pause.
        erasures.record(store, turns.key_of(turn), erasures.NOT_TO_BE_SYNCED)
    return screened._replace(turn=turn, text_terms="" if known else screened.text_terms)


def _identified(store: Store, turn: Turn, estimate: Estimate) -> tuple[Turn, Turn | None]:
    """The turn with its true id, and any stored version.

    An id ends in a count of its prompt, which is too low once the file has dropped a repeat.
    """
    prompt, _, first = turn.turn.rpartition("-")
    for number in count(int(first)):
        turn = replace(turn, turn=f"{prompt}-{number}")
        if not (known := turns.find(store, turn, None)):
            if not erasures.is_rewound(store, turn):
                break
        elif (
            not estimate.is_dated
            or abs(known.turn.started_at - estimate.earliest) < _SAME_PROMPT_WITHIN
        ):
            return turn, known.turn
    return turn, None


def _with_known_times(new: Turn, known: Turn, is_last: bool) -> Turn:
    """`new` with the stored times. Only the last turn may grow until now, so none overlap."""
    now = max(new.active_at, known.active_at) if is_last else known.active_at
    earlier, later = _keyed(known.events), _keyed(new.events)
    has_done_more = not later.keys() <= earlier.keys()
    events = [
        _dated(event, earlier.get(key), now)
        for key, event in (later if has_done_more else earlier | later).items()
    ]
    said_at = {remark.text: remark.at for remark in known.remarks}
    has_gone_on = has_done_more or new.reply not in ("", known.reply, *said_at)
    if known.ending in _STOPPED and not (has_gone_on or new.ending in _STOPPED):
        return replace(known, events=events)  # The file has lost the record of how it ended.
    remarks = [Remark(remark.text, said_at.get(remark.text, now)) for remark in new.remarks]
    has_stopped = new.ending in _STOPPED and new.ending != known.ending
    active_at = now if has_gone_on or has_stopped or remarks != known.remarks else known.active_at
    return replace(
        new, started_at=known.started_at, active_at=active_at, events=events, remarks=remarks
    )


def _keyed(events: list[ToolEvent]) -> dict[tuple[str, int], ToolEvent]:
    counts, keyed = Counter[str](), {}
    for event in events:
        name = f"$ {event.command}" if isinstance(event, Command) else ""
        name = event.path if isinstance(event, Edit) else name
        counts[name] += 1
        keyed[name, counts[name]] = event
    return keyed


def _dated(event: ToolEvent, earlier: ToolEvent | None, now: int) -> ToolEvent:
    if isinstance(event, Plan) or isinstance(earlier, Plan):
        return event
    if isinstance(event, Command) and isinstance(earlier, Command):
        has_result = earlier.exit_code is not None or bool(earlier.results)
        if has_result and event.exit_code in (None, earlier.exit_code):
            return earlier
    if isinstance(event, Command):
        event = replace(event, finished_at=event.finished_at and now)
    return replace(event, at=earlier.at if earlier else now)
