"""A project's lines of work: the latest session on each branch in each folder."""

from collections.abc import Collection
from itertools import islice
from typing import Literal, NamedTuple

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.model.paths import edited_files
from agent_mem_daemon.store.tables import sessions, turns
from agent_mem_daemon.store.tables.turns import StoredTurn
from agent_mem_daemon.views.handoff.story import TURNS_TOLD, StoryFinder, Thread, work_status_of
from agent_mem_daemon.views.presence import Presence
from agent_mem_daemon.views.view import View

State = Literal["waiting", "cut_off", "working", "finished"]  # Most urgent first.
_SESSIONS_WEIGHED = 30
_SESSIONS_OF_A_LINE = 6
_STILL_AT_WORK = 5 * clock.MINUTE


class LineOfWork(NamedTuple):
    last: StoredTurn
    asking: StoredTurn  # The latest turn whose request is more than a nudge.
    state: State
    files: frozenset[str]  # The files that its session changed.
    folder: str | None
    withdrawn: StoredTurn | None  # A later turn of its session, whose request was taken back.

    @property
    def branch(self) -> str | None:
        return self.last.turn.branch


def lines_of_work(view: View, since: int, but: Collection[int] = ()) -> list[LineOfWork]:
    """The lines of work, latest first. Two live sessions in one folder are a line each."""
    store, project_id = view.store, view.project.id
    latest = sessions.latest(store, project_id, _SESSIONS_WEIGHED)
    recent = [each.id for each in latest if each.last_turn_at >= since and each.id not in but]
    running = (
        {stored.session_id for stored in turns.in_progress(store, project_id)} if recent else ()
    )
    places: dict[tuple[object, ...], list[int]] = {}
    for session_id in recent:
        for last in islice(turns.backwards(store, session_id), 1):
            place: tuple[object, ...] = (last.turn.branch, (last.turn.elsewhere, _folder(last)))
            # An unknown branch may be any, so later work there follows it.
            if not last.turn.branch:
                place = next((later[:2] for later in places if later[1] == place[1]), place)
            is_overtaken = place in places and view.now - last.turn.active_at > _STILL_AT_WORK
            is_own_line = place in places and session_id in running and not is_overtaken
            places.setdefault((*place, session_id) if is_own_line else place, []).append(session_id)
    finder = StoryFinder(store, project_id, Checkout(), Presence())
    threads = (
        finder.leading(ids[: 1 if ids[0] in running else _SESSIONS_OF_A_LINE])
        for ids in places.values()
    )
    return [_line(view, thread, running) for thread in threads if thread]


def _folder(stored: StoredTurn) -> str | None:
    return next(iter(stored.turn.trees), stored.turn.cwd)


def _line(view: View, thread: Thread, running: Collection[int]) -> LineOfWork:
    last = thread.last
    own = list(islice(turns.backwards(view.store, last.session_id), TURNS_TOLD))
    withdrawn = next((s for s in own if s.order > last.order and s.turn.is_cut_off), None)
    own = [stored for stored in own if stored.order <= last.order]
    asking = next((stored for stored in own if not prompts.is_nudge(stored.turn.user)), last)
    state: State = "waiting" if work_status_of(last.turn) == "waiting" else "finished"
    if thread.is_left_open:
        is_running = last.session_id in running and last.turn.how_it_ended == "silence"
        state = "working" if is_running else "cut_off"
    files = frozenset(path for stored in own for path in edited_files(stored.turn))
    return LineOfWork(last, asking, state, files, _folder(last), withdrawn)
