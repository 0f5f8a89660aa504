"""The one door into the record: every turn is checked, cleaned and filed here."""

import os
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.capture import launches
from agent_mem_daemon.capture.cleaning import clean_act, clean_turn
from agent_mem_daemon.capture.exclusion import was_excluded_worktree
from agent_mem_daemon.config import CaptureConfig
from agent_mem_daemon.git.checkout import branch_of
from agent_mem_daemon.hosts.reading.base import Batch
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.model.acts import Act
from agent_mem_daemon.model.turns import Edit, Turn, texts
from agent_mem_daemon.store import acts, erasures, projects, turns
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.projects import Project
from agent_mem_protocol.repository import Place, ancestors, canonical, is_excluded, locate

# For how long the branch that is checked out now says something about a turn.
_HEAD_FILLS_IN_FOR = clock.DAY
_HEAD_OVERRULES_FOR = clock.MINUTE  # Where a host records only the branch that it began on.
_SUB_AGENT_WINDOW = 6 * 60 * clock.MINUTE


class Intake:
    """Lives for one transaction."""

    def __init__(self, store: Store, config: CaptureConfig, held: bool = False) -> None:
        self.store = store
        self._config = config
        self._held = held
        self._places: dict[str, Place | None] = {}
        self._gone: dict[str, bool] = {}
        self._projects: dict[Place, Project] = {}
        self.outcomes = Counter[turns.Outcome]()
        self.project_ids: set[int] = set()
        self.acts_added = 0
        self.skipped = 0

    def take(self, batch: Batch, host: str, folder: str | None) -> None:
        """`folder` overrules what the transcript says."""
        for turn in batch.turns:
            where = folder or self._session_folder(turn, batch.started_in)
            # Where a session began is the best guess at the top of a tree that is not here.
            began_above = batch.started_in and (turn.cwd or "").startswith(batch.started_in)
            turn = (
                replace(turn, trees=[batch.started_in])
                if began_above and batch.started_in
                else turn
            )
            self.admit(turn, "transcript", folder=where, remote=batch.remote)
        for turn in batch.retracted:
            self._retract(turn)
        for turn in batch.reverted:
            self._retract(turn)
            erasures.record(self.store, turns.key_of(turn), 0)
        if batch.whole_session:
            kept = {turn.turn for turn in batch.turns}
            for stored in turns.of_host_session(self.store, host, batch.whole_session):
                if stored.turn.turn not in kept:
                    self._retract(stored.turn)

    def _session_folder(self, turn: Turn, started_in: str | None) -> str | None:
        """A `cd` into a submodule or another repository does not move the session."""
        if not (started_in and turn.cwd) or started_in == turn.cwd:
            return None
        home, here = self._place(started_in), self._place(turn.cwd)
        return started_in if home and here and home.git_dir and home.root != here.root else None

    def admit(
        self,
        turn: Turn,
        origin: turns.Origin,
        *,
        key: str | None = None,
        folder: str | None = None,
        remote: str | None = None,
    ) -> turns.StoredTurn | None:
        """`key` names the project, or `folder` does; otherwise the turn's own folder decides."""
        outcome, stored = self._admit(turn, origin, key, folder or turn.cwd, remote)
        self.outcomes[outcome] += 1
        if stored:
            self.project_ids.add(stored.project_id)
        return stored

    def _admit(
        self,
        turn: Turn,
        origin: turns.Origin,
        key: str | None,
        folder: str | None,
        remote: str | None,
    ) -> tuple[turns.Outcome, turns.StoredTurn | None]:
        place = self._place(folder) if folder else None
        if not self._is_wanted(turn) or not (place or (key and not folder)):
            return "refused", None
        if turn.cwd and self._was_excluded(turn.cwd, remote):
            return "refused", None
        turn = clean_turn(turn)
        if not (turn.user or turn.reply or turn.events or turn.remarks or turn.proposal):
            return "unchanged", None
        if place:
            turn.branch = _branch(turn, origin, place)
        project = self._project(key, place, remote)
        if origin != "event":
            turn = self._with_sub_agents_refiled(project, turn, origin)
        return self._put(project, turn, origin)

    def _put(
        self,
        project: Project,
        turn: Turn,
        origin: turns.Origin,
        wanted_id: int = 0,
    ) -> tuple[turns.Outcome, turns.StoredTurn | None]:
        turn = launches.with_voice(self.store, replace(turn, trees=self._trees(turn)))
        outcome, stored = turns.put(self.store, project, turn, origin, self._held, wanted_id)
        if stored and outcome != "unchanged":
            self.project_ids |= launches.note_launches(self.store, stored)
        return outcome, stored

    def _trees(self, turn: Turn) -> list[str]:
        """The working trees of its repository that it touched, as far as they are here."""
        home = self._place(turn.cwd) if turn.cwd else None
        if not (turn.cwd and home and home.git_dir and os.path.isdir(turn.cwd)):
            return turn.trees
        edited = (e.path for e in turn.events if isinstance(e, Edit))
        folders = {os.path.dirname(os.path.join(turn.cwd, path)) for path in edited}
        found = {
            _as_spelled(place.top, folder): None
            for folder in (turn.cwd, *sorted(folders))
            if (place := self._place(folder)) and place.root == home.root
        }
        return list(found)

    def admit_to(
        self, project: Project, turn: Turn, origin: turns.Origin, wanted_id: int = 0
    ) -> int | None:
        """For a turn from another memory, which knows its project. Returns the turn's id here."""
        if not self._is_wanted(turn) or (project.root and not self._place(project.root)):
            self.outcomes["refused"] += 1
            return None
        known = turns.find(self.store, turn, project.id if origin == "event" else None)
        if known and _blanks(turn) > _blanks(known.turn):  # An import never erases.
            self.outcomes["unchanged"] += 1
            return known.id
        outcome, stored = self._put(project, clean_turn(turn), origin, wanted_id)
        self.outcomes[outcome] += 1
        self.project_ids.add(project.id)
        return stored.id if stored else None

    def admit_act(self, project: Project, act: Act) -> int | None:
        """`act.id` is only a wish. Returns the act's id here."""
        if known := acts.id_of(self.store, act.key):
            return known
        if erasures.is_gone(self.store, act.key) or (
            project.root and not self._place(project.root)
        ):
            return None
        act = replace(
            act, id=self.store.new_id(act.id), project_id=project.id, body=clean_act(act.body)
        )
        acts.insert(self.store, act, self._held)
        self.acts_added += 1
        self.project_ids.add(project.id)
        return act.id

    def _is_wanted(self, turn: Turn) -> bool:
        is_paused = any(pause.covers(turn.started_at) for pause in self._config.pauses)
        if is_paused:
            erasures.refuse_summaries(self.store, turn)  # They would retell it.
        return not is_paused and not (turn.cwd and self._place(turn.cwd) is None)

    def _retract(self, turn: Turn) -> None:
        stored = turns.find(self.store, turn, None)
        if stored and stored.turn.session == turn.session:
            turns.delete(self.store, stored)
            self.project_ids.add(stored.project_id)

    def _was_excluded(self, folder: str, remote: str | None) -> bool:
        if folder not in self._gone:
            self._gone[folder] = was_excluded_worktree(folder, remote, self._config.exclude)
        return self._gone[folder]

    def _place(self, folder: str) -> Place | None:
        """None if it is excluded."""
        if folder not in self._places:
            refused = "\0" in folder or is_excluded(folder, self._config.exclude)
            self._places[folder] = None if refused else locate(folder)
        return self._places[folder]

    def _project(self, key: str | None, place: Place | None, remote: str | None) -> Project:
        if key:
            project = projects.ensure_key(self.store, key)
            if place and not project.root and projects.find(self.store, place) in (None, project):
                return projects.settle_at(self.store, project, place)
            return project
        assert place
        if place not in self._projects:
            self._projects[place] = projects.ensure(self.store, place, remote)
        return self._projects[place]

    def _with_sub_agents_refiled(self, project: Project, turn: Turn, origin: turns.Origin) -> Turn:
        """A sub-agent's notify names no client and repeats its parent's prompt, in either order."""
        if origin == "transcript" or not turn.user:
            return turn
        since = turn.started_at - _SUB_AGENT_WINDOW
        for twin in turns.with_same_prompt(
            self.store, project.id, turn, since, origin != "unattributed"
        ):
            if origin == "unattributed":
                return replace(turn, session=twin.turn.session, user="", delegated=True)
            turns.delete(self.store, twin)
            result = replace(twin.turn, session=turn.session, user="", delegated=True)
            turns.put(self.store, project, result, "notify")
        return turn


# One piece of a long import, so that it can be spread over many short transactions.
Step = Callable[[Intake], None]


def _as_spelled(top: str, folder: str) -> str:
    """The top of a working tree by the links that lead to this folder in it."""
    return next((above for above in ancestors(folder) if canonical(above) == top), top)


def _blanks(turn: Turn) -> int:
    return sum(text.count(erasures.BLANK) for text in texts(turn))


def _branch(turn: Turn, origin: turns.Origin, place: Place) -> str | None:
    age = clock.now() - turn.active_at
    host = HOSTS.get(turn.runtime) if origin == "transcript" else None
    is_outdated = host and host.notes_first_branch_only and age < _HEAD_OVERRULES_FOR
    if is_outdated or (not turn.branch and age < _HEAD_FILLS_IN_FOR):
        return branch_of(place) or turn.branch
    return turn.branch
