"""Taking in a segment. Taking one twice, or several in any order, comes to the same."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.capture import exchange, exclusion
from agent_mem_daemon.capture.cleaning import clean_act
from agent_mem_daemon.capture.exchange import ErasureLine, ProjectLine
from agent_mem_daemon.capture.gate import screen
from agent_mem_daemon.capture.intake import Intake, Step
from agent_mem_daemon.config import CaptureConfig
from agent_mem_daemon.git import identity
from agent_mem_daemon.model.acts import Act, Note
from agent_mem_daemon.model.paths import working_tree
from agent_mem_daemon.model.turns import Turn, texts
from agent_mem_daemon.store.connection import Store, as_json
from agent_mem_daemon.store.machine import machine_id
from agent_mem_daemon.store.tables import acts, erasures, projects, sessions, sync_log, turns
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.store.tables.sync_log import Copy, Segment
from agent_mem_daemon.sync import erasing, naming, records
from agent_mem_daemon.sync.folder import Content
from agent_mem_daemon.sync.records import ActRecord, TurnRecord
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.repository import canonical, is_excluded, locate

_LEFT_TO_ITS_MACHINE = clock.DAY


def retire_in_time(store: Store, segment: Segment | None, machine: str) -> None:
    """Another machine has most likely replaced its segment, and the new one is on its way."""
    if segment:
        at = 0 if segment.machine == machine else clock.now() + _LEFT_TO_ITS_MACHINE
        sync_log.retire(store, segment.id, at)


class Excluded(NamedTuple):
    """It has another path on other machines, and may never have been a project here."""

    repository: Project
    part: str  # Such as "/vendor". Empty for all of it.


def excluded_repositories(config: CaptureConfig) -> list[Excluded]:
    found = [(place, "") for place in exclusion.repositories(config.exclude)]
    for folder in (canonical(os.path.expanduser(entry)) for entry in config.exclude):
        if (place := locate(folder)).git_dir:
            found.append((place, folder[len(place.top) :].replace(os.sep, "/")))
    return [
        Excluded(Project(0, "", "", None, identity.root_commit(p), identity.remote(p)), part)
        for p, part in found
        if part or p.top == p.root  # One worktree is not its whole repository.
    ]


class Receiver:
    def __init__(
        self, name: str, machine: str, config: CaptureConfig, excluded: list[Excluded], held: bool
    ) -> None:
        self._name, self._machine, self._held = name, machine, held
        self._config, self._excluded = config, excluded
        self._segment = Segment(0, name, "", 0, 0)
        self._lines: dict[str, ProjectLine] = {}  # Of the projects that are wanted here.
        self._kept_out = 0
        self.acts: list[ActRecord] = []  # Best taken after all turns, and in their order.

    def steps(self, content: Content) -> Iterator[Step]:
        yield partial(self._begin, content=content)
        for record in content.records:
            if isinstance(record, ActRecord):
                self.acts.append(record)
            elif isinstance(record, TurnRecord):
                yield partial(self._take_turn, record=record)
            elif isinstance(record, ErasureLine):
                yield partial(self._take_erasure, line=record)

    def finish(self, intake: Intake, files: str) -> None:
        sync_log.update_segment(
            intake.store, self._segment.id, files=files, kept_out=self._kept_out
        )

    def _begin(self, intake: Intake, content: Content) -> None:
        store, header = intake.store, content.header
        self._segment = sync_log.add_segment(
            store, self._name, header.machine, header.number, content.size
        )
        sync_log.note_machine(store, header.machine, header.number, as_json(header))
        lines = [line for line in content.records if isinstance(line, ProjectLine)]
        claimed = {known.id for line in lines if (known := projects.by_uid(store, line.uid))}
        for line in lines:
            known = exchange.known_project(store, line, claimed) or _namesake(store, line)
            if not self._is_excluded(store, line, known):
                self._lines[line.uid] = line
                claimed.add(_adopt(store, line, known).id)

    def _is_excluded(self, store: Store, line: ProjectLine, known: Project | None) -> bool:
        folders = filter(None, [line.root, *(projects.folders(store, known) if known else ())])
        is_here = any(is_excluded(folder, self._config.exclude) for folder in folders)
        return is_here or "" in self._excluded_parts(line)

    def _excluded_parts(self, line: ProjectLine) -> list[str]:
        return [
            each.part
            for each in self._excluded
            if projects.is_same_repository(each.repository, line.root_commit, line.remote)
        ]

    def _project(self, store: Store, uid: str) -> Project | None:
        """It may have been forgotten since the last step."""
        line = self._lines.get(uid)
        return (projects.by_uid(store, uid) or _adopt(store, line, None)) if line else None

    def _take_erasure(self, intake: Intake, line: ErasureLine) -> None:
        store = intake.store
        project = self._project(store, line.project)
        owner = 0 if line.project == exchange.ANY_PROJECT else erasures.OF_ERASED_PROJECT
        if not project and line.project not in (exchange.ANY_PROJECT, records.ERASED_PROJECT):
            self._kept_out += 1
        erasure = erasures.Erasure(
            line.key, project.id if project else owner, line.length, line.digest, line.clue, line.at
        )
        if not (home := erasures.segment_of(store, erasure)):
            erasing.adopt(store, erasure)
        if self._is_after(store, home):
            erasures.place(store, erasure, self._segment.id)

    def _take_turn(self, intake: Intake, record: TurnRecord) -> None:
        store = intake.store
        if not (project := self._project(store, record.project)):
            self._kept_out += 1
            return
        left = erasing.left_of_turn(store, project, record.origin, record.turn)
        if left != record.turn:
            sync_log.retire(store, self._segment.id)
        if not left:
            return
        known = self._known_turn(store, record, project)
        if not (turn := self._screened(store, project, replace(record, turn=left), known)):
            return
        if known:
            self._merge_turn(intake, project, known, replace(record, turn=left), turn)
        else:
            turn_id = sync_log.claim_id(store, turns.key_of(turn), project.id)
            turns.add(store, turn_id, project.id, record.origin, turn, self._held)
            sync_log.place(store, turn_id, Copy(record.stamp, self._segment.id))
            intake.outcomes["added"] += 1

    def _merge_turn(
        self,
        intake: Intake,
        project: Project,
        known: turns.StoredTurn,
        record: TurnRecord,
        turn: Turn,
    ) -> None:
        """`turn` is the record's, as this machine may keep it."""
        store, held = intake.store, known.turn
        copy = sync_log.copy_of(store, known.id)
        is_changed_here = copy.segment is None and not held.elsewhere and held != turn
        ours = (held.active_at, held.ended, sync_log.NEVER if is_changed_here else copy.stamp)
        theirs = (turn.active_at, turn.ended, record.stamp)
        if theirs < ours or (theirs == ours and not self._is_after(store, copy.segment)):
            retire_in_time(store, self._segment, self._machine)
            return
        self._leave_home(store, known.id, copy)
        # Copies of one version differ only by what some machine kept out.
        if turn != held and (theirs > ours or _size(turn) > _size(held)):
            intake.outcomes["updated"] += 1
            if turn.session == held.session:
                turns.rewrite(store, known, known._replace(turn=turn, origin=record.origin))
            else:  # A fork has kept what was rewound.
                turns.delete(store, known)
                turns.add(store, known.id, known.project_id, record.origin, turn, self._held)
        sync_log.place(store, known.id, Copy(record.stamp, self._segment.id))
        if theirs == ours and not held.elsewhere:
            whole = erasing.left_of_turn(store, project, known.origin, held)
            if whole and _size(whole) > _size(record.turn):
                sync_log.changed(store, known.project_id, known.id)

    def _known_turn(
        self, store: Store, record: TurnRecord, project: Project
    ) -> turns.StoredTurn | None:
        """Projects that were merged there may still be apart here."""
        if record.origin != "event":
            return turns.find(store, record.turn, None)
        merged = (projects.by_uid(store, uid) for uid in self._lines[record.project].aliases)
        found = (turns.find(store, record.turn, each.id) for each in (project, *merged) if each)
        return next(filter(None, found), None)

    def _screened(
        self, store: Store, project: Project, record: TurnRecord, known: turns.StoredTurn | None
    ) -> Turn | None:
        turn, parts = record.turn, self._excluded_parts(self._lines[record.project])
        there = [working_tree(turn) + part for part in parts]
        config = replace(self._config, exclude=[*self._config.exclude, *there])
        screened = screen(turn, config)
        is_refused = (
            screened.is_paused
            or (turn.cwd and is_excluded(turn.cwd, config.exclude))
            or (not known and turn.started_at < max(project.erased_before, erasures.cutoff(store)))
        )
        if is_refused or screened.hides_part:
            self._kept_out += 1
            erasures.refuse_summaries(store, turn, erasures.NOT_TO_BE_SYNCED)
        if is_refused:
            return None
        if known:
            return replace(
                screened.turn, machine=known.turn.machine, elsewhere=known.turn.elsewhere
            )
        if turn.machine == self._machine:  # The database was lost, or put back to an older one.
            return replace(screened.turn, machine=machine_id(store.home), elsewhere="")
        return screened.turn

    def _is_after(self, store: Store, segment_id: int | None) -> bool:
        """Of two equal copies, all machines must keep the same."""
        own, other = self._segment, sync_log.segment(store, segment_id)
        return not other or (own.number, own.name) >= (other.number, other.name)

    def _leave_home(self, store: Store, record_id: int, copy: Copy) -> None:
        if copy.segment not in (None, self._segment.id):
            retire_in_time(store, sync_log.segment(store, copy.segment), self._machine)
        sync_log.place(store, record_id, Copy(copy.stamp))

    def take_act(self, intake: Intake, record: ActRecord) -> None:
        store = intake.store
        project = self._project(store, record.project)
        if not project or not (act := self._admitted(store, project, record)):
            self._kept_out += not project
            return
        if act_id := acts.id_of(store, act.key):
            copy = sync_log.copy_of(store, act_id)
            if not self._is_after(store, copy.segment):
                retire_in_time(store, self._segment, self._machine)
                return
            self._leave_home(store, act_id, copy)
        else:
            body = naming.with_ids(store, project.id, replace(record, body=act.body))
            act_id = sync_log.claim_id(store, act.key, project.id)
            acts.insert(store, replace(act, id=act_id, body=body), self._held)
            intake.acts_added += 1
        sync_log.place(store, act_id, Copy(0, self._segment.id))

    def _admitted(self, store: Store, project: Project, record: ActRecord) -> Act | None:
        session = sessions.find(store, project.id, *record.session) if record.session else None
        act = Act(
            id=0,
            project_id=project.id,
            key=record.key,
            at=record.at,
            rank=record.rank,
            author=record.author,
            session_id=session.id if session else None,
            turn_key=record.turn_key,
            branch=record.branch,
            body=record.body,
        )
        body = erasing.left_of_act(store, project, act)
        if body != record.body:
            sync_log.retire(store, self._segment.id)
        if not body:
            return None
        is_agents_note = act.author == "agent" and isinstance(body, Note)
        with suppress(Refusal):
            if not (is_agents_note and self._config.is_paused_at(act.at)):
                return replace(act, body=clean_act(body))
        self._kept_out += 1
        return None


def _size(turn: Turn) -> int:
    return sum(map(len, texts(turn)))


def _namesake(store: Store, line: ProjectLine) -> Project | None:
    """Without a repository, a name is all that two machines' projects can share."""
    project = projects.by_key(store, line.key)
    if not project or line.root_commit or line.remote or project.root_commit or project.remote:
        return None
    return project


def _adopt(store: Store, line: ProjectLine, known: Project | None) -> Project:
    """Another repository may stand at the same path here, so a repository's path is not used."""
    project = exchange.adopt_project(
        store, replace(line, root=None) if line.root_commit else line, known
    )
    if line.root_commit and not (project.root or project.root_commit):
        project = projects.update(store, project, root_commit=line.root_commit, remote=line.remote)
    sync_log.share(store, project.id)
    return project
