"""Reading one project's items with its policies applied. Valid until the project next changes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from agent_mem_daemon import clock, git
from agent_mem_daemon.extraction import summarize_session
from agent_mem_daemon.model.items import WORK, Item, Status
from agent_mem_daemon.model.policies import Policies
from agent_mem_daemon.store import items, timeline, turns
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.projects import Project
from agent_mem_daemon.views.state import STATE_TYPES, WorkState, work_state
from agent_mem_protocol.repository import Place

_VIEWS_KEPT = 16
_SPARE_FOR_POLICIES = 300  # Read beyond what was asked for, since a policy may hide some.


class View:
    def __init__(
        self,
        store: Store,
        project: Project,
        session_id: int | None,
        inherited_policies: Sequence[Item],
    ) -> None:
        self.store = store
        self.project = project
        self.session_id = session_id
        self.revision = store.revisions[project.id]
        self.now = clock.now()
        self.own_policies = items.with_status(store, project.id, "open", ["policy"])
        self.policies = Policies([*self.own_policies, *inherited_policies])
        self.packs: dict[tuple[object, ...], Any] = {}
        self._states: dict[tuple[str | None, frozenset[str]], WorkState] = {}

    @classmethod
    def of(
        cls,
        store: Store,
        project: Project,
        session_id: int | None = None,
        inherited_policies: Sequence[Item] = (),
    ) -> "View":
        key = (project, session_id, *(policy.id for policy in inherited_policies))
        view = store.views.pop(key, None)
        if not isinstance(view, View) or view.is_stale:
            view = cls(store, project, session_id, inherited_policies)
        store.views[key] = view
        if len(store.views) > _VIEWS_KEPT:
            del store.views[next(iter(store.views))]
        return view

    @property
    def is_stale(self) -> bool:
        # Archiving follows the clock, so such a view is never reused.
        return (
            self.revision != self.store.revisions[self.project.id] or self.policies.depend_on_time
        )

    def items(self, status: Status, *types: str, most: int = -1) -> list[Item]:
        """Favoured ones first, then latest first. `most` only saves reading; more may come."""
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
    def _branches(self) -> set[str]:
        return {item.branch for item in self._open if item.branch}

    def state(self, place: Place | None) -> WorkState:
        """As seen from this working tree."""
        branch = place.branch() if place else None
        apart = git.branches_apart(place, self._branches - {branch}) if place else frozenset()
        if (branch, apart) not in self._states:
            checks = items.count(
                self.store, self.project.id, "open", ["passed_check", "failed_check"]
            )
            self._states[branch, apart] = work_state(self._open, branch, apart, bool(checks))
        return self._states[branch, apart]

    @cached_property
    def dormant_count(self) -> int:
        return self.count("dormant", WORK)

    @cached_property
    def progress(self) -> timeline.Progress:
        return timeline.progress(self.store, self.project.id)

    @cached_property
    def links(self) -> list[Item]:
        return items.with_status(self.store, self.project.id, "open", ["inheritance"])

    @cached_property
    def is_importing(self) -> bool:
        return timeline.has(self.store, self.project.id, timeline.HELD)

    @cached_property
    def newest_turn_at(self) -> int | None:
        at: int | None = self.store.value(
            "SELECT max(last_turn_at) FROM sessions WHERE project_id = ?", self.project.id
        )
        return at

    @cached_property
    def last_session_id(self) -> int | None:
        """The latest session in which a turn has ended: not the one that has only just begun."""
        session_id: int | None = self.session_id or self.store.value(
            "SELECT id FROM sessions AS s WHERE project_id = ? AND EXISTS"
            " (SELECT 1 FROM turns WHERE session_id = s.id AND ended AND NOT delegated)"
            " ORDER BY last_turn_at DESC, id DESC LIMIT 1",
            self.project.id,
        )
        return session_id


def session_ends(store: Store, session_id: int) -> tuple[turns.StoredTurn, turns.StoredTurn]:
    """Its first turn, and the last that has a reply."""

    def first(*conditions: str) -> turns.StoredTurn:
        found = (turns.select(store, f"session_id = ? {c} LIMIT 1", session_id) for c in conditions)
        return next(turn for matches in found for turn in matches)

    latest = "ORDER BY at DESC, t.id DESC"
    return (
        first("AND NOT delegated ORDER BY at, t.id", "ORDER BY at"),
        first(f"AND NOT delegated AND reply != '' {latest}", latest),
    )


def session_summary(store: Store, session_id: int) -> str:
    first, last = session_ends(store, session_id)
    return summarize_session(first.turn, last.turn)
