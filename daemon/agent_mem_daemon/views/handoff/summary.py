"""The summary that an agent left at its last checkpoint."""

from typing import NamedTuple

from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.model.acts import Note
from agent_mem_daemon.model.turns import Command, Edit
from agent_mem_daemon.store.tables import acts
from agent_mem_daemon.views.handoff.story import Story
from agent_mem_daemon.views.view import View

_MOST_WEIGHED = 30


class Summary(NamedTuple):
    id: int
    at: int
    text: str

    def is_outdated_by(self, story: Story) -> bool:
        for stored in (*story.turns, *story.delegated):
            turn = stored.turn
            changes = (
                event.at or turn.started_at
                for event in turn.events
                if isinstance(event, Edit) or (isinstance(event, Command) and event.commits)
            )
            is_new_work = turn.started_at > self.at and (turn.has_work or turn.is_cut_off)
            if is_new_work or any(at > self.at for at in changes):
                return True
        return False


def latest_summary(view: View, checkout: Checkout) -> Summary | None:
    found = view.items("open", "session_summary", most=_MOST_WEIGHED)
    for item in sorted(found, key=lambda item: item.order, reverse=True):
        act = acts.get(view.store, item.id)
        if act and isinstance(act.body, Note) and checkout.includes_work_of(act.branch, act.at):
            is_hidden = view.policies.hides(item, "pack", view.now)
            return None if is_hidden else Summary(act.id, act.at, act.body.text)
    return None
