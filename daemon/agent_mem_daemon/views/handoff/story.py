"""Which work a pack is about. It comes straight from the turns, so it is never behind."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.model.turns import Command, Turn
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import items, sessions, turns
from agent_mem_daemon.store.tables.turns import StoredTurn
from agent_mem_daemon.views.presence import Presence

WorkStatus = Literal["unfinished", "waiting", "finished"]

TURNS_TOLD = 14
_SESSIONS_WEIGHED = 10
_MOST_SIDE_SESSIONS = 5
_LONGEST_SIDE_SESSION = 3
_TURNS_SKIPPED = 40  # The most turns of one session that are looked at.


class Thread(NamedTuple):
    """A session's latest turns that apply to this checkout, oldest first."""

    turns: list[StoredTurn]
    request: Item | None  # The item for its last turn's request, if that was cut off.

    @property
    def last(self) -> StoredTurn:
        return self.turns[-1]

    @property
    def is_left_open(self) -> bool:
        state = self.request.state if self.request else None
        # A request that was replaced was only reworded, and is still open.
        is_settled = state and state.status != "open" and not state.replaced_by
        return self.last.turn.is_cut_off and not is_settled


class Story(NamedTuple):
    turns: list[StoredTurn]  # Oldest first, across a chain of switches.
    first: StoredTurn | None  # The first request, if it lies further back than `turns`.
    delegated: list[StoredTurn]  # What sub-agents did in the last turn, latest first.
    later: list[Thread]  # Side questions since, and sessions beside it.
    earlier: list[Thread]
    withdrawn: Thread | None  # A later turn whose request was dismissed or dropped.

    @property
    def last(self) -> StoredTurn:
        return self.turns[-1]

    @property
    def asking_turn(self) -> StoredTurn:
        """The latest turn with a real request or a plan, as against a nudge."""
        asking = (
            s for s in self.turns[::-1] if s.turn.proposal or not prompts.is_nudge(s.turn.user)
        )
        return next(asking, self.last)


def work_status_of(turn: Turn) -> WorkStatus:
    if turn.is_cut_off:
        return "unfinished"
    asks = turn.how_it_ended != "reply" or turn.reply.rstrip("*_ \n").endswith(("?", "？"))
    return "waiting" if asks else "finished"


class StoryFinder:
    def __init__(self, store: Store, project_id: int, checkout: Checkout, presence: Presence):
        self._store, self._project_id = store, project_id
        self._checkout, self._presence = checkout, presence
        self._withdrawn: list[Thread] = []

    def story(self, session_id: int | None) -> Story | None:
        if session_id:
            self._checkout = Checkout()  # A session named by id counts on any branch.
            thread = self._thread(session_id)
            return self._tell(thread, [], []) if thread else None
        apart = self._checkout.lineage.apart - dict(self._checkout.lineage.merged_at).keys()
        latest = sessions.latest_outside(self._store, self._project_id, apart, _SESSIONS_WEIGHED)
        threads = [thread for session in latest if (thread := self._thread(session.id))]
        threads.sort(key=lambda t: (t.last.turn.active_at, t.last.order), reverse=True)
        if not threads:
            return None
        lead = self._lead(threads)
        return self._tell(threads[lead], threads[:lead], threads[lead + 1 :])

    def leading(self, session_ids: list[int]) -> Thread | None:
        """The thread with the latest real work among these sessions, which are latest first."""
        threads = [thread for each in session_ids if (thread := self._thread(each))]
        return threads[self._lead(threads)] if threads else None

    def _backwards(self, session_id: int) -> Iterator[StoredTurn]:
        for stored in islice(turns.backwards(self._store, session_id), _TURNS_SKIPPED):
            is_here = self._checkout.includes_work_of(stored.turn.branch, stored.turn.started_at)
            if is_here and not (
                self._is_callers_new_turn(stored) or prompts.is_learning(stored.turn.user)
            ):
                yield stored

    def _is_callers_new_turn(self, stored: StoredTurn) -> bool:
        """Whether this is the caller's own turn, just begun, which the pack need not repeat."""
        own, turn = self._presence.own, stored.turn
        if (
            not own
            or own.id != stored.id
            or turn.has_work
            or turn.summary
            or self._presence.is_onlooker
        ):
            return False
        has_just_begun = not (turn.events or turn.remarks)
        return self._presence.is_certain or has_just_begun or prompts.is_nudge(turn.user)

    def _thread(self, session_id: int) -> Thread | None:
        latest = list(islice(self._backwards(session_id), _LONGEST_SIDE_SESSION + 1))
        while latest and (request := self._request(latest[0])):
            if request.state.status not in ("dismissed", "dropped"):
                return Thread(latest[::-1], request)
            self._withdrawn.append(Thread([latest.pop(0)], request))
        return Thread(latest[::-1], None) if latest else None

    def _request(self, stored: StoredTurn) -> Item | None:
        found = items.of_source(self._store, stored.id) if stored.turn.is_cut_off else []
        return next((item for item in found if item.rule == CUT_OFF_RULE), None)

    def _lead(self, threads: list[Thread]) -> int:
        """The index of the thread with the latest real work. `threads` are latest first."""
        passed: list[Thread] = []
        for number, thread in enumerate(threads[: _MOST_SIDE_SESSIONS + 1]):
            older = threads[number + 1 : _MOST_SIDE_SESSIONS + 1]
            is_beside = self._presence.is_beside(thread.last.session_id)
            if not (is_beside or _is_aside(thread, older) or self._ran_in_parallel(thread, older)):
                return number
            passed += [] if is_beside else [thread]
        return threads.index(passed[0]) if passed else 0

    def _ran_in_parallel(self, thread: Thread, older: list[Thread]) -> bool:
        """Whether the thread only ran in parallel with one that a limit or an error stopped."""
        stopped = next((t for t in older if t.last.turn.how_it_ended in ("limit", "error")), None)
        last = thread.last.turn
        if not stopped or not stopped.is_left_open:
            return False
        if not last.is_cut_off:
            return last.started_at < stopped.last.turn.active_at
        awaits_command = any(
            isinstance(e, Command) and e.exit_code is None for e in last.events[-1:]
        )
        takes_it_over = prompts.takes_over(thread.turns[0].turn.user)
        return awaits_command and thread.last in self._presence.silent and not takes_it_over

    def _tell(self, lead: Thread, later: list[Thread], earlier: list[Thread]) -> Story:
        told: list[StoredTurn] = []
        thread: Thread | None = lead
        first = None
        while thread:
            session_id, until = thread.last.session_id, thread.last.order
            own = (stored for stored in self._backwards(session_id) if stored.order <= until)
            told += islice(own, TURNS_TOLD - len(told))
            opening = turns.opening(self._store, session_id, _LONGEST_SIDE_SESSION)
            asked = (s for s in opening if s.turn.proposal or not prompts.is_nudge(s.turn.user))
            first = next(asked, None)
            thread = None
            if earlier and prompts.takes_over(opening[0].turn.user):
                thread = earlier.pop(self._lead(earlier))
        if first and (first.order >= told[-1].order or not self._counts(first)):
            first = None
        last = lead.last
        delegated = turns.delegated_since(self._store, last.session_id, last.turn.started_at, 8)
        since = (thread for thread in self._withdrawn if thread.last.order > last.order)
        withdrawn = max(since, key=lambda thread: thread.last.order, default=None)
        return Story(told[::-1], first, delegated, later, earlier, withdrawn)

    def _counts(self, stored: StoredTurn) -> bool:
        return self._checkout.includes_work_of(stored.turn.branch, stored.turn.started_at)


def _is_aside(thread: Thread, older: list[Thread]) -> bool:
    """Whether this is a short session that changed nothing, after one that matters more."""
    own = [stored.turn for stored in thread.turns]
    if len(own) > _LONGEST_SIDE_SESSION or any(turn.has_work or turn.proposal for turn in own):
        return False
    if prompts.takes_over(own[0].user):
        return False
    worked = next(
        (t for t in older if t.is_left_open or any(s.turn.has_work for s in t.turns)), None
    )
    if worked is None:
        return False
    only_asks = all(turn.user.rstrip().endswith(("?", "？")) for turn in own)
    return only_asks or (worked.is_left_open and not thread.is_left_open)
