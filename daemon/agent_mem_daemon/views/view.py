"""Reading one project's items with its policies applied. Valid until the project next changes."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from agent_mem_daemon import clock
from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.model.items import QUOTED, TYPES, WORK, Item, Status
from agent_mem_daemon.model.policies import Policies
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import items, sessions, timeline
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.views import unfolded
from agent_mem_daemon.views.checks import CHECK_TYPES
from agent_mem_daemon.views.state import STATE_TYPES, WorkState, work_state

_VIEWS_KEPT = 16
_WITHDRAWN_MASKED = 500  # The most items of each kind that are read for the mask.
_SPARE_FOR_POLICIES = 300  # Read beyond what was asked for, since a policy may hide some.


class View:
    def __init__(
        self,
        store: Store,
        project: Project,
        session_id: int | None,
        inherited_policies: Sequence[Item],
        is_behind: bool,
    ) -> None:
        self.store = store
        self.project = project
        self.session_id = session_id
        self.is_behind = is_behind  # Its items do not yet reflect the whole record.
        self.progress = timeline.progress(store, project.id)
        self.revision = self.progress.revision
        self.now = clock.now()
        self.own_policies = self._governing("policy")
        self.policies = Policies([*self.own_policies, *inherited_policies])
        self.packs: dict[tuple[object, ...], Any] = {}
        self._states: dict[Checkout, WorkState] = {}

    @classmethod
    def of(
        cls,
        store: Store,
        project: Project,
        session_id: int | None = None,
        inherited_policies: Sequence[Item] = (),
        is_behind: bool = False,
    ) -> "View":
        key = (project, session_id, is_behind, *(policy.id for policy in inherited_policies))
        view = store.views.pop(key, None)
        if not isinstance(view, View) or view.is_stale:
            view = cls(store, project, session_id, inherited_policies, is_behind)
        store.views[key] = view
        if len(store.views) > _VIEWS_KEPT:
            del store.views[next(iter(store.views))]
        return view

    @property
    def is_stale(self) -> bool:
        # Archiving follows the clock, so such a view is never reused.
        revision = timeline.progress(self.store, self.project.id).revision
        return self.revision != revision or self.policies.depend_on_time

    def _governing(self, kind: str) -> list[Item]:
        """The open policies or links, latest first by when each was first made."""
        if self.is_behind:
            found = unfolded.governing(self.store, self.project.id, kind)
        else:
            found = items.with_status(self.store, self.project.id, "open", [kind])
        return sorted(found, key=lambda item: (item.created_at, item.order), reverse=True)

    def items(self, status: Status, *types: str, most: int = -1) -> list[Item]:
        """Items favoured by a policy first, then latest first. It may return more than `most`."""
        if not (self.policies.exist or self.session_id):
            return items.with_status(self.store, self.project.id, status, types, most)
        # Any open item may be favoured, however old. Closed ones are history, and far too many.
        must_read_all = most < 0 or self.session_id or (status == "open" and self.policies.reorder)
        each = -1 if must_read_all else most + _SPARE_FOR_POLICIES
        found = items.with_status(self.store, self.project.id, status, types, each)
        kept = [
            item
            for item in found
            if self.session_id in (None, item.session_id)
            and not self.policies.archives(item, "pack", self.now)
        ]
        return sorted(kept, key=lambda item: not self.policies.favours(item, "pack"))

    def count(self, status: Status, types: Sequence[str]) -> int:
        if self.policies.depend_on_time or self.session_id:
            return len(self.items(status, *types))
        return items.count(self.store, self.project.id, status, types)

    @cached_property
    def _open(self) -> list[Item]:
        return self.items("open", *STATE_TYPES)

    @cached_property
    def _settled_by_act(self) -> list[Item]:
        kinds = dict.fromkeys(CHECK_TYPES, 8) | {"failed_check": 40}
        statuses: tuple[Status, ...] = ("done", "dismissed", "dropped", "superseded")
        return [
            item
            for status in statuses
            for kind, most in kinds.items()
            for item in items.with_status(self.store, self.project.id, status, [kind], most)
            if item.state.settled_by
        ]

    def state(self, checkout: Checkout) -> WorkState:
        """The open work as seen from this working tree, cached."""
        if checkout not in self._states:
            if len(self._states) >= _VIEWS_KEPT:
                self._states.clear()
            self._states[checkout] = work_state(self._open, self._settled_by_act, checkout)
        return self._states[checkout]

    @cached_property
    def withdrawn(self) -> list[Item]:
        """What was dismissed, and rules that no longer hold."""
        if self.is_behind:
            return unfolded.dismissed(self.store, self.project.id)

        def read(status: Status, *kinds: str) -> list[Item]:
            return items.with_status(self.store, self.project.id, status, kinds, _WITHDRAWN_MASKED)

        kinds = [kind for kind in (*TYPES, *QUOTED) if kind != "failed_check"]
        statuses: tuple[Status, ...] = ("dropped", "superseded", "done")
        ended = [item for status in statuses for item in read(status, "constraint", "quote")]
        taken_back = [
            i for i in ended if i.state.settled_by and (i.author == "user" or i.is_lesson)
        ]
        return read("dismissed", *kinds) + taken_back

    @cached_property
    def reversed_choices(self) -> list[Item]:
        """Choices and rules that were replaced. A rule that was dropped is in `withdrawn`."""
        choices = ("decision", "quote", "objective")
        read = partial(items.with_status, self.store, self.project.id, each=_WITHDRAWN_MASKED)
        return read("superseded", (*choices, "constraint")) + read("dropped", choices)

    @cached_property
    def dormant_count(self) -> int:
        return self.count("dormant", WORK)

    @cached_property
    def links(self) -> list[Item]:
        return self._governing("inheritance")

    @cached_property
    def is_importing(self) -> bool:
        return timeline.has(self.store, self.project.id, timeline.HELD)

    @cached_property
    def newest_turn_at(self) -> int | None:
        newest = sessions.latest(self.store, self.project.id, 1)
        return newest[0].last_turn_at if newest else None
