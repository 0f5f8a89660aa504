"""Listing, renaming, merging and rebuilding projects."""

from msgspec import Struct

from agent_mem_daemon import clock
from agent_mem_daemon.operations import checkouts
from agent_mem_daemon.operations.call import Call, Caller
from agent_mem_daemon.operations.results import Listing, Result, listing
from agent_mem_daemon.operations.scope import Scope, scope_at
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store import merging
from agent_mem_daemon.store.tables import items, projects, sessions, timeline
from agent_mem_daemon.views.handoff.headline import headline
from agent_mem_daemon.views.handoff.story import StoryFinder
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal


class ProjectSummary(Result):
    project_key: str
    root_path: str | None
    turn_count: int
    hosts: list[str]
    last_activity: str | None
    pending_count: int
    blocker_count: int
    failed_check_count: int
    other_branch_count: int
    done: bool
    primary_reason: str
    state: str | None  # `unfinished`, `waiting` or `finished`, as in the pack.


def describe(scope: Scope) -> ProjectSummary:
    view, state, verdict = scope.view, scope.state, scope.verdict
    store, project = view.store, view.project
    latest = timeline.latest_time(store, project.id)
    story = StoryFinder(store, project.id, state.checkout, scope.presence).story(None)
    derived = [i for s in (story.turns if story else ()) for i in items.of_source(store, s.id)]
    return ProjectSummary(
        project_key=project.key,
        root_path=project.root,
        turn_count=view.progress.turn_count,
        hosts=sessions.hosts(store, project.id),
        last_activity=clock.iso(latest) if latest else None,
        pending_count=len(state.pending) + len(state.dod_missing),
        blocker_count=len(state.blockers),
        failed_check_count=len(state.failed_checks),
        other_branch_count=state.other_branch_count,
        done=verdict.done,
        primary_reason=verdict.primary_reason,
        state=headline(story, derived, state, scope.presence).work_status if story else None,
    )


@operation()
def list_projects(call: Call, arguments: tool.Nothing) -> Listing[ProjectSummary]:
    """The projects, latest activity first. Empty ones, as after `forget`, are left out."""
    known = [p for p in projects.every(call.store) if timeline.latest_time(call.store, p.id)]
    known.sort(key=lambda project: -timeline.latest_time(call.store, project.id))
    latest = known[: checkouts.MOST_PROJECTS]
    checkouts.ask_together(call, map(call.place, latest), call.caller.branch)
    for project in known[len(latest) :]:
        checkouts.do_without_git(call, project)
    return listing(describe(scope_at(call, p, checkouts.of(call, p)).for_onlooker) for p in known)


class Merge(Struct):
    project_key: str
    into: str


@operation(catches_up=False)
def twin_projects(call: Call, arguments: tool.Nothing) -> Listing[Merge]:
    """Projects that look like duplicates, each with the older one to merge it into."""
    known, pairs = sorted(projects.every(call.store), key=lambda project: project.id), []
    for number, project in enumerate(known):
        for older in known[:number]:
            is_clone = project.remote and projects.is_same_repository(
                older, project.root_commit, project.remote
            )
            if (is_clone and older.remote) or older.key.lower() == project.key.lower():
                pairs.append(Merge(project.key, older.key))
                break
    return listing(pairs)


class Rename(Struct):
    project_key: str
    new_key: str


class Renamed(Result):
    project_key: str
    previous_key: str


@operation(writes=True)
def rename_project(call: Call, arguments: Rename) -> Renamed:
    project = projects.require(call.store, arguments.project_key)
    renamed = projects.rename(call.store, project, arguments.new_key)
    return Renamed(project_key=renamed.key, previous_key=project.key)


class Merged(Result):
    project_key: str
    merged: str
    turns_moved: int


@operation(writes=True)
def merge_projects(call: Call, arguments: Merge) -> Merged:
    store = call.store
    source, target = (
        projects.require(store, key) for key in (arguments.project_key, arguments.into)
    )
    if source == target:
        raise Refusal("a project cannot be merged into itself")
    moved = merging.merge(store, source, target)
    call.written.add(target.id)
    return Merged(project_key=target.key, merged=source.key, turns_moved=moved)


class Rebuilt(Result):
    projects: list[str]


@operation(writes=True)
async def rebuild(
    service: Service, caller: Caller, arguments: tool.InProject, _: str | None
) -> Rebuilt:
    """Derive one project's items again, or every project's."""

    def start_over(call: Call) -> dict[str, int]:
        key = arguments.project_key
        chosen = [projects.require(call.store, key)] if key else projects.every(call.store)
        for project in chosen:
            timeline.start_over(call.store, project.id)
        return {project.key: project.id for project in chosen}

    chosen = await service.transact(caller, start_over)
    for project_id in chosen.values():
        await service.finish_fold(project_id)
    return Rebuilt(list(chosen))
