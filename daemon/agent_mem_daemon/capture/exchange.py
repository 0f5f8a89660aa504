"""The export format: the record as JSON Lines. Derived state is not in it.

A header comes first, then projects, then turns, anchors and acts in the order of their ids, so a
line only ever names earlier ones; then erasures, and a closing line.
"""

import os
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from agent_mem_daemon.capture.intake import Intake, Step
from agent_mem_daemon.capture.tail import read_line
from agent_mem_daemon.model.acts import Act, AnyBody, Mark, Note, Policy, Repair, Restore, Undo
from agent_mem_daemon.model.items import Author, Span
from agent_mem_daemon.model.turns import Part, Turn
from agent_mem_daemon.store import acts, anchors, projects, turns
from agent_mem_daemon.store.connection import Store, as_json
from agent_mem_daemon.store.projects import Project
from agent_mem_protocol import jsontext
from agent_mem_protocol.arguments import Id
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.repository import locate

FORMAT = "agent-mem-export"
FORMAT_VERSION = 1
_NO_ITEM = 2**53  # An empty list of ids would select everything.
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


class ErasureLine(Struct, tag="erasure"):
    key: bytes
    project: str
    length: Count
    digest: bytes


class End(Struct, tag="end"):
    pass


Line = Header | ProjectLine | TurnLine | AnchorLine | ActLine | ErasureLine | End
_LINE: "msgspec.json.Decoder[Line]" = msgspec.json.Decoder(Line)


def page(store: Store, chosen: list[Project], after: int | None) -> tuple[list[str], int | None]:
    uids = {project.id: project.uid for project in chosen}
    if after is None:
        opening = [Header(FORMAT_VERSION, len(chosen)), *(_project_line(store, p) for p in chosen)]
        return [as_json(line) for line in opening], 0
    ids = store.column(
        "SELECT id FROM turns WHERE id > ?1 UNION ALL SELECT id FROM anchors WHERE id > ?1"
        " UNION ALL SELECT id FROM acts WHERE id > ?1 ORDER BY id LIMIT ?2",
        *(after, _PAGE_IDS),
    )
    lines, size = [], 0
    for after in ids:
        if line := _record_line(store, after, uids):
            lines.append(as_json(line))
            if (size := size + len(lines[-1])) > _PAGE_CHARS:
                break
    if ids:
        return lines, after
    erasures = [
        ErasureLine(key, uids[project_id], length, digest)
        for key, project_id, length, digest in store.rows("SELECT * FROM erasures")
        if project_id in uids
    ]
    return [as_json(line) for line in (*erasures, End())], None


def _project_line(store: Store, project: Project) -> ProjectLine:
    aliases = store.column("SELECT uid FROM project_aliases WHERE project_id = ?", project.id)
    erased_before = max(project.erased_before, store.setting("erased_before"))
    identity = (project.uid, project.key, project.root, project.root_commit, project.remote)
    return ProjectLine(*identity, erased_before, aliases)


def _record_line(store: Store, any_id: int, uids: dict[int, str]) -> Line | None:
    if anchor := anchors.get(store, any_id):
        span = anchor.span
        owner = store.value("SELECT project_id FROM turns WHERE id = ?", span.source_id)
        line = AnchorLine(any_id, span.source_id, span.part, span.start, span.end, anchor.type)
        return line if owner in uids else None
    if stored := turns.get(store, any_id):
        uid = uids.get(stored.project_id)
        return TurnLine(any_id, uid, stored.origin, stored.turn) if uid else None
    act = acts.get(store, any_id)
    if not act or act.project_id not in uids:
        return None
    session = store.row("SELECT runtime, external_id FROM sessions WHERE id = ?", act.session_id)
    return ActLine(
        any_id, uids[act.project_id], act.key, act.at, act.author, session, act.branch, act.body
    )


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
        self._ids = f"temp.ids_{os.urandom(4).hex()}"
        self._projects: dict[str, tuple[Project, int]] = {}  # And the time to erase before.
        self._has_header = False

    def take(self, intake: Intake, line: Line | None) -> None:
        if isinstance(line, Header):
            self._begin(intake.store, line)
        elif not self._has_header:
            raise Refusal("the export's first line is damaged")
        elif line is None or getattr(line, "project", None) not in (None, *self._projects):
            intake.skipped += 1
        elif isinstance(line, ProjectLine):
            self._projects[line.uid] = (self._project(intake.store, line), line.erased_before)
        elif isinstance(line, ErasureLine):
            row = (line.key, self._projects[line.project][0].id, line.length, line.digest)
            intake.store.insert("erasures", row, "REPLACE")
        elif not isinstance(line, End) and (local_id := self._record(intake, line)):
            intake.store.insert(self._ids, (line.id, local_id), "REPLACE")

    def finish(self, intake: Intake) -> None:
        intake.store.execute(f"DROP TABLE IF EXISTS {self._ids}")
        for project, erased_before in self._projects.values():
            if not intake.store.row(
                "SELECT 1 FROM turns WHERE project_id = ? AND at < ?", project.id, erased_before
            ):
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
        store.execute(
            f"CREATE TABLE IF NOT EXISTS {self._ids} (theirs INTEGER PRIMARY KEY, ours UNIQUE)"
        )
        self._has_header = True

    def _project(self, store: Store, line: ProjectLine) -> Project:
        project = (
            projects.ensure(store, locate(self._folder))
            if self._folder
            else self._known(store, line)
        )
        if not project:
            # Without a folder here, it waits for its repository, or for a folder of its name.
            root = line.root if line.root and os.path.isdir(line.root) else None
            key = projects.free_key(store, line.key)
            project = projects.create(
                store, key, line.uid, root_commit=line.root_commit, remote=line.remote
            )
            if root and projects.find(store, locate(root)) in (None, project):
                project = projects.settle_at(store, project, locate(root))
        for uid in {line.uid, *line.aliases}:
            if not projects.by_uid(store, uid):
                store.insert("project_aliases", (uid, project.id))
        return project

    def _known(self, store: Store, line: ProjectLine) -> Project | None:
        if same := next(
            filter(None, map(partial(projects.by_uid, store), (line.uid, *line.aliases))), None
        ):
            return same
        claimed = {project.id for project, _ in self._projects.values()}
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

    def _ours(self, store: Store, theirs: int | None) -> int:
        """0, which names nothing, for an id that was not imported."""
        return int(store.value(f"SELECT ours FROM {self._ids} WHERE theirs = ?", theirs) or 0)

    def _record(self, intake: Intake, line: TurnLine | AnchorLine | ActLine) -> int | None:
        store = intake.store
        if isinstance(line, AnchorLine):
            return self._anchor(store, line)
        project = self._projects[line.project][0]
        if isinstance(line, TurnLine):
            return intake.admit_to(project, line.turn, line.origin, line.id)
        session_id = line.session and store.value(
            "SELECT id FROM sessions WHERE project_id = ? AND runtime = ? AND external_id = ?",
            *(project.id, *line.session),
        )
        body = self._translated(store, line.body)
        fields: dict[str, Any] = {
            "key": line.key,
            "at": line.at,
            "author": line.author,
            "branch": line.branch,
        }
        try:
            return intake.admit_act(
                project,
                Act(id=line.id, project_id=0, session_id=session_id or None, body=body, **fields),
            )
        except Refusal:
            intake.skipped += 1
            return None

    def _anchor(self, store: Store, line: AnchorLine) -> int | None:
        if not (source_id := self._ours(store, line.source_id)):
            return None
        span = Span(source_id, line.part, line.start, line.end)
        unclaimed = f"source_id = ? AND id NOT IN (SELECT ours FROM {self._ids}) ORDER BY id"
        for anchor in anchors.select(store, unclaimed, source_id):
            if (anchor.span, anchor.type) == (span, line.item_type):
                return anchor.id
        return anchors.add(store, span, line.item_type, line.id)

    def _translated(self, store: Store, body: AnyBody) -> AnyBody:
        ours = partial(self._ours, store)
        match body:
            case Mark() | Repair():
                return replace(body, ids=[local for theirs in body.ids if (local := ours(theirs))])
            case Note():
                return replace(body, supersedes=ours(body.supersedes) or None)
            case Undo():
                return replace(body, act_id=ours(body.act_id))
            case Restore():
                return replace(body, snapshot_id=ours(body.snapshot_id))
            case Policy(rule={"selector": {"ids": [*ids]} as selector}):
                named = [ours(theirs) or _NO_ITEM for theirs in ids if isinstance(theirs, int)]
                return replace(body, rule={**body.rule, "selector": {**selector, "ids": named}})
        return body
