"""The line that a pack opens with: how the work stands. Pure."""

from typing import NamedTuple

from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.model.items import Item, clip
from agent_mem_daemon.model.turns import Ending, Turn
from agent_mem_daemon.views.handoff.story import Story, WorkStatus, work_status_of
from agent_mem_daemon.views.presence import Presence
from agent_mem_daemon.views.state import WorkState

_ENDINGS: dict[Ending, str] = {
    "limit": "{} hit its usage limit mid-turn",
    "error": "{} was stopped by an error mid-turn",
    "interrupted": "the user interrupted {} mid-turn",
    "silence": "{} stopped mid-turn, without a final reply",
    "question": "{} asked a question",
    "plan": "{} proposed a plan, which is not yet approved",
    "reply": "{} replied to the last request",
}


def how_it_stopped(turn: Turn) -> str:
    return _ENDINGS[turn.how_it_ended].format(turn.runtime)


class Headline(NamedTuple):
    work_status: WorkStatus
    text: str
    request: Item | None = None  # The item that it names.
    but: str = ""  # What is open, although the last turn finished.


def headline(story: Story, derived: list[Item], state: WorkState, presence: Presence) -> Headline:
    """`derived` are the items of the story's turns."""
    last = story.last
    turn, where = last.turn, f"session {last.session_id}"
    work_status = work_status_of(turn)
    what = how_it_stopped(turn)
    if work_status == "unfinished":
        requests = [item for item in derived if item.rule == CUT_OFF_RULE]
        request = next((i for i in reversed(requests) if i.state.status != "superseded"), None)
        if presence.is_running(last.id):
            what = f"{turn.runtime} is in the middle of this turn"
        elif last in presence.silent:
            what += "; it may still be running"
        elif turn.how_it_ended == "error" and turn.ending_detail:
            what += f': "{clip(turn.ending_detail, 60)}"'
        if request and request.state.status != "open" and request.state.settled_by:
            settled = f"#{request.id} has since been marked {request.state.status}"
            return Headline("finished", f"FINISHED: {what} ({where}), but {settled}.", request)
        request = request if request and request.state.status == "open" else None
        settle = f"; settle as #{request.id}" if request else ""
        return Headline(work_status, f"UNFINISHED: {what} ({where}{settle}).", request)
    if work_status == "waiting":
        what = _ENDINGS["question"].format(turn.runtime) if turn.how_it_ended == "reply" else what
        return Headline(work_status, f"WAITING for the user: {what} ({where}).")
    open_ids = {item.id for item in state.pending}
    if any(item.basis == "planned" and item.id in open_ids for item in derived):
        return Headline("unfinished", f"UNFINISHED: {what}, with plan steps still open ({where}).")
    but = "but a check failed when last run" if state.failed_checks else ""
    but = but or ("but a failing check was waived" if state.checks.waived else "")
    but = but or ("but work is still open" if state.work else "")
    return Headline(
        work_status, f"FINISHED: {', '.join(filter(None, [what, but]))} ({where}).", but=but
    )
