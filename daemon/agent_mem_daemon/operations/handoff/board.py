"""The board: every line of work in every project."""

import os
from collections.abc import Iterator
from typing import get_args

from agent_mem_daemon import clock
from agent_mem_daemon.git import identity
from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.operations import checkouts
from agent_mem_daemon.operations.call import Call
from agent_mem_daemon.operations.results import Listing, Result, ShortItem, listing, short_items
from agent_mem_daemon.operations.scope import scope_at, view_of
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import projects, timeline
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.views.handoff.headline import how_it_stopped
from agent_mem_daemon.views.handoff.lines_of_work import LineOfWork, State, lines_of_work
from agent_mem_daemon.views.handoff.story_lines import request_of
from agent_mem_daemon.views.masking import Mask
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.repository import locate

SHOWN_FOR = 14 * clock.DAY


class BoardRow(Result):
    project_key: str
    branch: str | None
    folder: str | None
    host: str
    session_id: int
    turn_id: int
    at: str
    state: State
    why: str
    request: str
    reasons: list[str]  # The completion check's reasons in that working tree.
    failed_checks: list[ShortItem]
    shared_files: list[str]  # Another line of work has changed these too.
    machine: str = ""  # Its name, if it is another.


@operation()
def board(call: Call, arguments: tool.Nothing) -> Listing[BoardRow]:
    """Every line of work: those that need the user first, then the latest."""
    since = clock.now() - SHOWN_FOR
    latest = {p: timeline.latest_time(call.store, p.id) for p in projects.every(call.store)}
    active = sorted((p for p in latest if latest[p] >= since), key=lambda p: -latest[p])
    found = [(project, lines_here(call, project, since)) for project in active]
    folders = {
        line.folder
        for _, lines in found[: checkouts.MOST_PROJECTS]
        for line in lines
        if line.folder
    }
    checkouts.ask_together(call, map(locate, folders))
    rows = [row for project, lines in found for row in _rows(call, project, lines, folders)]
    rows.sort(key=lambda row: row.at, reverse=True)
    return listing(
        sorted(rows, key=lambda row: (get_args(State).index(row.state), not row.failed_checks))
    )


def lines_here(call: Call, project: Project, since: int) -> list[LineOfWork]:
    """The lines of work in their present folders, without those whose worktree is gone."""
    found = []
    for line in lines_of_work(view_of(call, project), since):
        if line.last.turn.elsewhere:
            found.append(line._replace(folder=None))
        elif not (line.folder and project.root and os.path.isdir(project.root)) or os.path.isdir(
            line.folder
        ):
            found.append(line)
        elif line.branch:
            is_at_root = locate(project.root).branch() == line.branch
            moved = project.root if is_at_root else identity.worktree_on(project.root, line.branch)
            is_overtaken = any((each.folder, each.branch) == (moved, line.branch) for each in found)
            found += [line._replace(folder=moved)] if moved and not is_overtaken else []
    return found


def _rows(
    call: Call, project: Project, lines: list[LineOfWork], looked_at: set[str]
) -> Iterator[BoardRow]:
    view = view_of(call, project)
    mask = Mask.of(view)
    for line in lines:
        checkout, last = Checkout(line.branch, head="unknown"), line.last
        if line.folder in looked_at and (place := locate(line.folder or "")).git_dir:
            seen = checkouts.at(call, project, place)
            if not seen.is_own(line.branch) and line.branch not in seen.lineage.apart:
                continue  # Its branch has been merged or deleted.
            checkout = seen if seen.is_own(line.branch) else checkout
        others = (other.files for other in lines if other is not line and _may_clash(line, other))
        scope = scope_at(call, project, checkout)
        yield BoardRow(
            project_key=project.key,
            branch=line.branch,
            folder=line.folder,
            host=last.turn.runtime,
            session_id=last.session_id,
            turn_id=last.id,
            at=clock.iso(last.turn.active_at),
            state=line.state,
            why=how_it_stopped((line.withdrawn or last).turn),
            request=request_of(line.asking, 120, mask),
            reasons=[*scope.verdict.obstacles],
            failed_checks=short_items(scope.state.failed_checks),
            shared_files=sorted(line.files & frozenset().union(*others)),
            machine=last.turn.elsewhere,
        )


def _may_clash(one: LineOfWork, other: LineOfWork) -> bool:
    return one.folder != other.folder or "working" in (one.state, other.state)
