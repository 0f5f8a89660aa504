"""For a host that records no exact times. Each reading estimates them anew, and the first stays."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from agent_mem_daemon.model.turns import Command, Edit, Plan, Remark, ToolEvent, Turn

_STOPPED = ("interrupted", "limit", "error")


def with_known_times(new: Turn, known: Turn, is_latest: bool) -> Turn:
    """`new` with the times that `known` was stored with, and all that its file has lost since.

    What has been added is dated now only in a session's latest turn, so that turns never overlap.
    """
    now = max(new.active_at, known.active_at) if is_latest else known.active_at
    earlier = dict(_keyed(known.events))
    events = [_dated(event, earlier.get(key), now) for key, event in _keyed(new.events)]
    events = events if len(events) >= len(known.events) else known.events
    said_at = {remark.text: remark.at for remark in known.remarks}
    remarks = [Remark(remark.text, said_at.get(remark.text, now)) for remark in new.remarks]
    turn = replace(new, started_at=known.started_at, events=events, remarks=remarks)
    is_same_talk = len(events) == len(known.events) and new.reply in ("", known.reply, *said_at)
    if is_same_talk and new.ending not in _STOPPED and known.ending in _STOPPED:
        # The record of how it ended has been dropped from the file.
        return replace(known, events=events)
    has_grown = (len(events), turn.reply, remarks) != (
        len(known.events),
        known.reply,
        known.remarks,
    )
    has_stopped = new.ending in _STOPPED and new.ending != known.ending
    turn.active_at = now if has_grown or has_stopped else known.active_at
    return turn


def _keyed(events: list[ToolEvent]) -> Iterator[tuple[tuple[str, int], ToolEvent]]:
    counts = Counter[str]()
    for event in events:
        text = (
            ""
            if isinstance(event, Plan)
            else event.path
            if isinstance(event, Edit)
            else event.command
        )
        counts[name := f"{type(event).__name__} {text}"] += 1
        yield (name, counts[name]), event


def _dated(event: ToolEvent, earlier: ToolEvent | None, now: int) -> ToolEvent:
    if isinstance(event, Plan) or isinstance(earlier, Plan):
        return event
    if isinstance(event, Command):
        if (
            isinstance(earlier, Command)
            and event.exit_code in (None, earlier.exit_code)
            and (earlier.exit_code is not None or not event.results)
        ):
            return earlier
        event = replace(event, finished_at=event.finished_at and now)
    return replace(event, at=earlier.at if earlier else now)
