"""Storing screened turns and acts: choosing their project, and replacing earlier versions."""

import os
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.capture import exclusion, launches
from agent_mem_daemon.capture.estimated_times import matched_with_stored
from agent_mem_daemon.capture.gate import Gate, Screened, screen
from agent_mem_daemon.capture.reading import ScreenedBatch
from agent_mem_daemon.config import CaptureConfig
from agent_mem_daemon.git import identity
from agent_mem_daemon.git.checkout import branch_of
from agent_mem_daemon.hosts.reading.base import Batch
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.model.acts import Act, Note
from agent_mem_daemon.model.turns import Edit, Turn, texts
from agent_mem_daemon.store.connection import Store, digest
from agent_mem_daemon.store.erasing import eraser, sealed_acts
from agent_mem_daemon.store.machine import machine_id
from agent_mem_daemon.store.tables import acts, erasures, projects, turns
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_protocol.repository import (
    Place,
    ancestors,
    canonical,
    is_excluded,
    is_within,
    locate,
)

# Up to these ages, the branch checked out now fills in or overrules a turn's own.
_HEAD_FILLS_IN_FOR = clock.DAY
_HEAD_OVERRULES_FOR = clock.MINUTE  # For hosts that record only a session's first branch.
_SUB_AGENT_WINDOW = 6 * 60 * clock.MINUTE

_Filed = tuple[turns.Outcome, turns.StoredTurn | None]


class Intake:
    """Stores turns and acts, and counts the outcomes. Make one for each transaction."""

    def __init__(self, store: Store, config: CaptureConfig, held: bool = False) -> None:
        self.store = store
        self._config = config
        self._held = held
        self._places: dict[str, Place | None] = {}
        self._gate = Gate(store)
        self._excluded: dict[str, bool] = {}
        self._projects: dict[Place, Project] = {}
        self.outcomes = Counter[turns.Outcome]()
        self.project_ids: set[int] = set()
        self.acts_added = 0
        self.skipped = 0

    def take(self, piece: ScreenedBatch, host: str, folder: str | None, is_live: bool) -> None:
        """Stores a piece. `folder` overrules its cwd. `is_live` marks the host's own file."""
        batch, whole = piece.batch, piece.batch.whole_session
        kept = [each.turn for each in piece.turns] if whole and not whole.until and is_live else []
        restored = [t for t in (*batch.restored, *kept) if erasures.may_be_restored(self.store, t)]
        for turn in restored:
            erasures.restore(self.store, turn)
        for screened in piece.turns:
            if batch.estimate:
                screened = matched_with_stored(self.store, screened, batch.estimate)
            turn = screened.turn
            # Where a session began is the best guess at the top of a tree that is not here.
            if batch.started_in and (turn.cwd or "").startswith(batch.started_in):
                turn.trees = [batch.started_in]
            if folder and not turn.cwd and _may_have_run_in(folder, turn):
                turn.cwd = folder
            where = folder or self._session_folder(turn, batch.started_in)
            self._count(self._admit(screened, "transcript", None, where or turn.cwd, batch.remote))
        for turn in restored:
            self._restore_acts(turn)
        self._take_out_undone(batch, host, is_live)

    def _take_out_undone(self, batch: Batch, host: str, is_live: bool) -> None:
        for first, again in batch.resent:
            acts.hand_over(self.store, turns.key_of(first), turns.key_of(again))
        for turn in (*batch.retracted, *batch.reverted):
            self._retract(turn)
        for turn in batch.reverted:
            erasures.record(self.store, turns.key_of(turn), 0)
        if (whole := batch.whole_session) and (is_live or whole.until is not None):
            for stored in turns.of_host_session(self.store, host, whole.session):
                turn = stored.turn
                if turn.turn not in whole.turn_ids and turn.started_at <= (whole.until or 2**62):
                    self._retract(turn)

    def _session_folder(self, turn: Turn, started_in: str | None) -> str | None:
        """The session's first folder, if the turn moved into another repository or submodule."""
        if not (started_in and turn.cwd) or started_in == turn.cwd:
            return None
        home, here = self._place(started_in), self._place(turn.cwd)
        return started_in if home and here and home.git_dir and home.root != here.root else None

    def admit(
        self, turn: Turn, origin: turns.Origin, *, key: str | None = None
    ) -> turns.StoredTurn | None:
        """`key` names the project; otherwise the turn's own folder decides."""
        return self._count(self._admit(screen(turn, self._config), origin, key, turn.cwd, None))

    def _count(self, filed: _Filed) -> turns.StoredTurn | None:
        outcome, stored = filed
        self.outcomes[outcome] += 1
        if stored:
            self.project_ids.add(stored.project_id)
        return stored

    def _admit(
        self,
        screened: Screened,
        origin: turns.Origin,
        key: str | None,
        folder: str | None,
        remote: str | None,
    ) -> _Filed:
        turn, place = screened.turn, self._place(folder) if folder else None
        if not self._is_wanted(screened, remote) or not (place or (key and not folder)):
            return "refused", None
        if not (turn.user or turn.reply or turn.events or turn.remarks or turn.proposal):
            return "unchanged", None
        if place:
            turn.branch = _branch(turn, origin, place)
            turn.commit = identity.commit_at(place, turn.started_at) if place.git_dir else ""
        turn.machine = machine_id(self.store.home)
        project = self._project(key, place, remote)
        if origin != "event":
            screened = screened._replace(turn=self._with_sub_agents_refiled(project, turn, origin))
        return self._put(project, screened, origin)

    def _put(
        self, project: Project, screened: Screened, origin: turns.Origin, wanted_id: int = 0
    ) -> _Filed:
        screened.turn.trees = self._trees(screened.turn)
        turn = launches.with_voice(self.store, self._gate.turn(screened, project.id))
        terms = screened.text_terms if turn is screened.turn else ""
        outcome, stored = turns.put(self.store, project, turn, origin, self._held, wanted_id, terms)
        if stored and outcome != "unchanged":
            self.project_ids |= launches.note_launches(self.store, stored)
        return outcome, stored

    def _trees(self, turn: Turn) -> list[str]:
        """The working trees of its repository that the turn touched, if they exist here."""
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
        """Stores an imported turn in the given project. Returns its id here, or None if refused."""
        screened = screen(turn, self._config)
        if not self._is_wanted(screened, project.remote) or (
            project.root and not self._place(project.root)
        ):
            self.outcomes["refused"] += 1
            return None
        known = turns.find(self.store, turn, project.id if origin == "event" else None)
        if known and _blanks(turn) > _blanks(known.turn):  # An import never erases.
            self.outcomes["unchanged"] += 1
            return known.id
        outcome, stored = self._put(project, screened, origin, wanted_id)
        self.outcomes[outcome] += 1
        self.project_ids.add(project.id)
        return stored.id if stored else None

    def admit_act(self, project: Project, act: Act) -> int | None:
        """Stores an imported act, under `act.id` if it can. Returns its id, or None if refused."""
        if known := acts.id_of(self.store, act.key):
            return known
        if erasures.is_gone(self.store, act.key) or (
            project.root and not self._place(project.root)
        ):
            return None
        is_agents_note = act.author == "agent" and isinstance(act.body, Note)
        is_of_erased_turn = act.turn_key and erasures.is_gone(self.store, act.turn_key)
        if is_agents_note and (is_of_erased_turn or self._config.is_paused_at(act.at)):
            return None
        body = self._gate.act(act.body, at=act.at if act.author == "user" else None)
        act = replace(act, id=self.store.new_id(act.id), project_id=project.id, body=body)
        acts.insert(self.store, act, self._held)
        self.acts_added += 1
        self.project_ids.add(project.id)
        return act.id

    def _is_wanted(self, screened: Screened, remote: str | None) -> bool:
        turn = screened.turn
        is_excluded = bool(turn.cwd) and self._is_excluded(turn.cwd or "", remote)
        if screened.hides_part or is_excluded:
            erasures.refuse_summaries(self.store, turn)  # A summary would retell the hidden part.
        return not (screened.is_paused or is_excluded)

    def _retract(self, turn: Turn) -> None:
        stored = turns.find(self.store, turn, None)
        stored = stored if stored and stored.turn.session == turn.session else None
        erasures.rewind(self.store, turn, stored.project_id if stored else 0)
        if stored:
            eraser.rewind(self.store, stored)
            self.project_ids.add(stored.project_id)

    def _restore_acts(self, turn: Turn) -> None:
        """They keep their ids, which others may name. Their old keys are erased for good."""
        made = sealed_acts.take(self.store, turn)
        if not (stored := turns.find(self.store, turn, None)):
            return  # It was forgotten or excluded meanwhile.
        for act in (act for act in made if not self._config.is_paused_at(act.at)):
            again = replace(
                act,
                key=digest("restored", act.key.hex()),
                project_id=stored.project_id,
                session_id=stored.session_id,
                body=self._gate.act(act.body, stored.turn),
            )
            acts.insert(self.store, again, self._held)

    def _is_excluded(self, folder: str, remote: str | None) -> bool:
        if folder not in self._excluded:
            excluded = self._config.exclude
            if is_refused := self._place(folder) is None:
                exclusion.remember_worktree(self.store, folder, excluded)
            self._excluded[folder] = is_refused or exclusion.was_excluded_worktree(
                self.store, folder, remote, excluded
            )
        return self._excluded[folder]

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
                return projects.attach_folder(self.store, project, place)
            return project
        assert place
        if place not in self._projects:
            self._projects[place] = projects.ensure(self.store, place, remote)
        return self._projects[place]

    def _with_sub_agents_refiled(self, project: Project, turn: Turn, origin: turns.Origin) -> Turn:
        """Files a sub-agent's notify under its parent's session, whichever arrives first.

        It is known by naming no client and repeating its parent's prompt.
        """
        if origin == "transcript" or not turn.user:
            return turn
        since = turn.started_at - _SUB_AGENT_WINDOW
        for twin in turns.with_same_prompt(
            self.store, project.id, turn, since, origin != "unattributed"
        ):
            if origin == "unattributed":
                return replace(turn, session=twin.turn.session, user="", delegated=True)
            erasures.rewind(self.store, twin.turn, project.id)
            turns.delete(self.store, twin)
            result = replace(twin.turn, session=turn.session, user="", delegated=True)
            turns.put(self.store, project, result, "notify")
        return turn


# One piece of a long import, so that it can be spread over many short transactions.
Step = Callable[[Intake], None]


def _as_spelled(top: str, folder: str) -> str:
    """The working tree's top, spelled through the same symbolic links as `folder`."""
    return next((above for above in ancestors(folder) if canonical(above) == top), top)


def _may_have_run_in(folder: str, turn: Turn) -> bool:
    """False if the turn edited only files outside the folder, as one from another machine would."""
    edited = [os.path.join(folder, e.path) for e in turn.events if isinstance(e, Edit)]
    return not edited or any(is_within(path, folder) for path in edited)


def _blanks(turn: Turn) -> int:
    return sum(text.count(erasures.BLANK) for text in texts(turn))


def _branch(turn: Turn, origin: turns.Origin, place: Place) -> str | None:
    age = clock.now() - turn.active_at
    host = HOSTS.get(turn.runtime) if origin == "transcript" else None
    is_outdated = host and host.notes_first_branch_only and age < _HEAD_OVERRULES_FOR
    if is_outdated or (not turn.branch and age < _HEAD_FILLS_IN_FOR):
        return branch_of(place) or turn.branch
    return turn.branch
