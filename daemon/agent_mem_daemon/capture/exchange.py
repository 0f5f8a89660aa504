"""The export format: the record as JSON Lines. Derived state is not in it.

A header comes first, then projects, then turns, anchors and acts in the order of their ids, so a
line only ever names earlier ones; then erasures, and a closing line.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from agent_mem_daemon.capture.intake import Intake, Step
from agent_mem_daemon.hosts.reading.tail import read_line
from agent_mem_daemon.model.acts import Act, AnyBody, map_body_ids
from agent_mem_daemon.model.items import Author, Span
from agent_mem_daemon.model.turns import Part, Turn
from agent_mem_daemon.store import ids
from agent_mem_daemon.store.connection import Store, as_json
from agent_mem_daemon.store.erasing import erased_words
from agent_mem_daemon.store.tables import acts, anchors, erasures, projects, sessions, turns
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_protocol import jsontext
from agent_mem_protocol.arguments import Id
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.repository import locate

FORMAT = "agent-mem-export"
FORMAT_VERSION = 3
ANY_PROJECT = "*"
_PAGE_IDS = 500
_PAGE_CHARS = 2_000_000

Count = Annotated[int, Meta(ge=0, le=2**45)]


class Header(Struct, tag=FORMAT):
    version: int
    project_count: int


class ProjectLine(Struct, tag="project"):
    uid: str
    key: str
    root: str | None
    root_commit: str | None
    remote: str | None
    erased_before: Count
    aliases: list[str]


class TurnLine(Struct, tag="turn"):
    id: Id
    project: str
    origin: turns.Origin
    turn: Turn


class AnchorLine(Struct, tag="anchor"):
    id: Id
    source_id: Id
    part: Part
    start: Count
    end: Count
    item_type: str


class ActLine(Struct, tag="act"):
    id: Id
    project: str
    key: bytes
    at: Count
    author: Author
    session: tuple[str, str] | None
    branch: str | None
    body: AnyBody
    rank: Count | None = None  # Version 1 has none: the order of the lines gives it.
    turn_key: bytes | None = None


class ErasureLine(Struct, tag="erasure"):
    key: bytes
    project: str
    length: Count
    digest: bytes
    clue: Count = 0
    at: Count = 0


class End(Struct, tag="end"):
    pass


Line = Header | ProjectLine | TurnLine | AnchorLine | ActLine | ErasureLine | End
_LINE: "msgspec.json.Decoder[Line]" = msgspec.json.Decoder(Line)


def page(store: Store, only: Project | None, after: int | None) -> tuple[list[str], int | None]:
    chosen = [only] if only else projects.every(store)
    uids = {project.id: project.uid for project in chosen}
    if after is None:
        opening = [Header(FORMAT_VERSION, len(chosen)), *(project_line(store, p) for p in chosen)]
        return [as_json(line) for line in opening], 0
    wanted = ids.after(store, after, _PAGE_IDS)
    lines, size = [], 0
    for after in wanted:
        if line := _record_line(store, after, uids):
            lines.append(as_json(line))
            if (size := size + len(lines[-1])) > _PAGE_CHARS:
                break
    if wanted:
        return lines, after
    # Words that were erased everywhere are not one project's to give away.
    erased = [
        ErasureLine(key, uids.get(project_id, ANY_PROJECT), length, digest, clue, at)
        for key, project_id, length, digest, clue, at in erasures.select(store)
        if project_id in uids or (not only and (key, project_id) == (erased_words.EVERYWHERE, 0))
    ]
    return [as_json(line) for line in (*erased, End())], None


def project_line(store: Store, project: Project) -> ProjectLine:
    erased_before = max(project.erased_before, erasures.cutoff(store))
    identity = (project.uid, project.key, project.root, project.root_commit, project.remote)
    return ProjectLine(*identity, erased_before, projects.aliases(store, project))


def known_project(store: Store, line: ProjectLine, claimed: Collection[int]) -> Project | None:
    """`claimed` are those that other lines stand for."""
    if same := next(
        filter(None, map(partial(projects.by_uid, store), (line.uid, *line.aliases))), None
    ):
        return same
    for project in projects.every(store):
        has_same_folder = (
            line.root
            and project.root == line.root
            and not (line.root_commit and project.root_commit)
        )
        is_same = has_same_folder or projects.is_same_repository(
            project, line.root_commit, line.remote
        )
        if is_same and project.id not in claimed:
            return project
    return None


def adopt_project(store: Store, line: ProjectLine, project: Project | None) -> Project:
    if not project:
        # Without a folder here, it waits for its repository, or for a folder of its name.
        root = line.root if line.root and os.path.isdir(line.root) else None
        key = line.key if line.uid == projects.EVERYWHERE else projects.free_key(store, line.key)
        project = projects.create(
            store, key, line.uid, root_commit=line.root_commit, remote=line.remote
        )
        if root and projects.find(store, locate(root)) in (None, project):
            project = projects.attach_folder(store, project, locate(root))
    for uid in {line.uid, *line.aliases}:
        if not projects.by_uid(store, uid):
            projects.add_alias(store, project, uid)
    return project


def _record_line(store: Store, any_id: int, uids: dict[int, str]) -> Line | None:
    if anchor := anchors.get(store, any_id):
        span = anchor.span
        owner = projects.holding(store, span.source_id)
        line = AnchorLine(any_id, span.source_id, span.part, span.start, span.end, anchor.type)
        return line if owner and owner.id in uids else None
    if stored := turns.get(store, any_id):
        uid = uids.get(stored.project_id)
        return TurnLine(any_id, uid, stored.origin, stored.turn) if uid else None
    act = acts.get(store, any_id)
    if not act or act.project_id not in uids:
        return None
    session = sessions.get(store, act.session_id)
    names = (session.runtime, session.external_id) if session else None
    uid = uids[act.project_id]
    head = (any_id, uid, act.key, act.at, act.author, names, act.branch)
    return ActLine(*head, act.body, act.rank, act.turn_key)


def steps(path: str, folder: str | None) -> Iterator[Step]:
    """A damaged line is skipped and counted. A file that was cut short is reported at its end."""
    merger, line = _Merger(folder), None
    with open(path, "rb") as file:
        while (text := read_line(file)[0]) != b"":
            if text and text.isspace():
                continue
            try:
                line = jsontext.decode(text or b"", _LINE)
            except ValueError:
                line = None
            yield partial(merger.take, line=line)
    yield merger.finish
    if not isinstance(line, End):
        raise Refusal("the export is cut short. What it holds was imported")


class _Merger:
    """Ids are kept where they are free, as in an empty store, and translated otherwise."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._ids = ids.Translation()
        self._acts_at = Counter[tuple[str, int]]()
        self._projects: dict[str, tuple[Project, int]] = {}  # And the time to erase before.
        self._has_header = False

    def take(self, intake: Intake, line: Line | None) -> None:
        if isinstance(line, Header):
            self._begin(intake.store, line)
        elif not self._has_header:
            raise Refusal("the export's first line is damaged")
        elif isinstance(line, ErasureLine) and line.project in (ANY_PROJECT, *self._projects):
            owner = self._projects[line.project][0].id if line.project != ANY_PROJECT else 0
            row = (line.key, owner, line.length, line.digest, line.clue, line.at)
            erasures.adopt(intake.store, erasures.Erasure(*row))
        elif line is None or getattr(line, "project", None) not in (None, *self._projects):
            intake.skipped += 1
        elif isinstance(line, ProjectLine):
            self._projects[line.uid] = (self._project(intake.store, line), line.erased_before)
        elif not isinstance(line, End | ErasureLine) and (local_id := self._record(intake, line)):
            self._ids.add(intake.store, line.id, local_id)

    def finish(self, intake: Intake) -> None:
        self._ids.end(intake.store)
        for project, erased_before in self._projects.values():
            if not turns.any_before(intake.store, project.id, erased_before):
                projects.update(
                    intake.store, project, erased_before=max(erased_before, project.erased_before)
                )

    def _begin(self, store: Store, header: Header) -> None:
        if header.version > FORMAT_VERSION:
            raise Refusal(f"the export has version {header.version}; upgrade agent-mem to read it")
        if self._folder and header.project_count > 1:
            raise Refusal(
                "--project needs an export of one project: `agent-mem export --project KEY`"
            )
        self._ids.begin(store)
        self._has_header = True

    def _project(self, store: Store, line: ProjectLine) -> Project:
        if self._folder:
            return adopt_project(store, line, projects.ensure(store, locate(self._folder)))
        claimed = {project.id for project, _ in self._projects.values()}
        return adopt_project(store, line, known_project(store, line, claimed))

    def _record(self, intake: Intake, line: TurnLine | AnchorLine | ActLine) -> int | None:
        store = intake.store
        if isinstance(line, AnchorLine):
            return self._anchor(store, line)
        project = self._projects[line.project][0]
        if isinstance(line, TurnLine):
            return intake.admit_to(project, line.turn, line.origin, line.id)
        session = sessions.find(store, project.id, *line.session) if line.session else None
        self._acts_at[line.project, line.at] += 1
        act = Act(
            id=line.id,
            project_id=0,
            key=line.key,
            at=line.at,
            rank=self._acts_at[line.project, line.at] - 1 if line.rank is None else line.rank,
            author=line.author,
            session_id=session.id if session else None,
            turn_key=line.turn_key,
            branch=line.branch,
            body=map_body_ids(line.body, partial(self._ids.ours, store)),
        )
        try:
            return intake.admit_act(project, act)
        except Refusal:
            intake.skipped += 1
            return None

    def _anchor(self, store: Store, line: AnchorLine) -> int | None:
        if not (source_id := self._ids.ours(store, line.source_id)):
            return None
        span = Span(source_id, line.part, line.start, line.end)
        for anchor in anchors.of_source(store, source_id):
            is_same = (anchor.span, anchor.type) == (span, line.item_type)
            if is_same and not self._ids.is_taken(store, anchor.id):
                return anchor.id
        return anchors.add(store, span, line.item_type, line.id)
