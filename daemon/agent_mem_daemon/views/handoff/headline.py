"""The line that a pack opens with: how the work stands. Pure."""

from typing import NamedTuple

from agent_mem_daemon.derivation.plans import key_of
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.model.items import Item, clip
from agent_mem_daemon.model.turns import Ending, Turn
from agent_mem_daemon.store.tables.turns import StoredTurn
from agent_mem_daemon.views.handoff.story import Story, WorkStatus, work_status_of
from agent_mem_daemon.views.presence import Presence
from agent_mem_daemon.views.state import WorkState

_TITLES = {"unfinished": "UNFINISHED", "waiting": "WAITING for the user", "finished": "FINISHED"}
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
    asks = turn.how_it_ended == "reply" and work_status_of(turn) == "waiting"
    return _ENDINGS["question" if asks else turn.how_it_ended].format(turn.runtime)


class Headline(NamedTuple):
    work_status: WorkStatus
    what: str  # What happened last.
    turn: StoredTurn  # In which it happened.
    request: Item | None = None  # The request that was cut off, if the line names it.
    but: str = ""  # What is open, although the last turn finished.
    since: str = ""  # What has become of a request that was cut off.

    @property
    def text(self) -> str:
        is_open = self.request and self.request.state.status == "open"
        settle = f"; settle as #{self.request.id}" if self.request and is_open else ""
        what = ", ".join(filter(None, [self.what, self.but]))
        since = f", {'and' if self.but else 'but'} {self.since}" if self.since else ""
        return (
            f"{_TITLES[self.work_status]}: {what} (session {self.turn.session_id}{settle}){since}."
        )


def headline(story: Story, derived: list[Item], state: WorkState, presence: Presence) -> Headline:
    """`derived` are the items of the story's turns."""
    found = _of_last_turn(story.last, derived, state, presence)
    if not (story.withdrawn and (request := story.withdrawn.request)):
        return found
    stored = story.withdrawn.last
    if found.work_status == "finished":
        what = how_it_stopped(stored.turn)
        return Headline("finished", what, stored, request, found.but, _marked(request))
    return found._replace(since=f"the later request {_marked(request)}")


def _marked(request: Item) -> str:
    return f"#{request.id} has since been marked {request.state.status}"


def _of_last_turn(
    last: StoredTurn, derived: list[Item], state: WorkState, presence: Presence
) -> Headline:
    turn, work_status, what = last.turn, work_status_of(last.turn), how_it_stopped(last.turn)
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
            return Headline("finished", what, last, request, since=_marked(request))
        is_open = request and request.state.status == "open"
        return Headline(work_status, what, last, request if is_open else None)
    if work_status == "waiting":
        return Headline(work_status, what, last)
    steps = {key_of(item) for item in derived if item.basis == "planned"}
    ids = {item.id for item in derived}
    open_steps = (i for i in state.pending if i.basis == "planned")
    if any(i.id in ids or (i.reworded_from and key_of(i) in steps) for i in open_steps):
        return Headline("unfinished", f"{what}, with plan steps still open", last)
    but = "but a check failed when last run" if state.failed_checks else ""
    but = but or ("but a failing check was waived" if state.checks.waived else "")
    but = but or ("but work is still open" if state.work else "")
    return Headline(work_status, what, last, but=but)
