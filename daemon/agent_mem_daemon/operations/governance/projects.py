"""Listing, renaming, merging and rebuilding projects."""

from msgspec import Struct

from agent_mem_daemon import clock
from agent_mem_daemon.operations import shapes
from agent_mem_daemon.operations.call import Call, Caller, Json
from agent_mem_daemon.operations.handoff.work import verdict_of
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store import merging
from agent_mem_daemon.store.tables import items, projects, sessions, timeline
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.views.handoff.headline import headline
from agent_mem_daemon.views.handoff.story import StoryFinder
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal

_LOOKED_AT = 20  # Git takes many times as long as all else, so older projects go without.


def describe(call: Call, project: Project) -> Json:
    checkout = call.checkout(project)
    view = call.view(project)
    state = view.state(checkout)
    verdict = verdict_of(call, view, state)
    latest = timeline.latest_time(call.store, project.id)
    return {
        "project_key": project.key,
        "root_path": project.root,
        "turn_count": view.progress.turn_count,
        "hosts": sessions.hosts(call.store, project.id),
        "last_activity": clock.iso(latest) if latest else None,
        "pending_count": len(state.pending) + len(state.dod_missing),
        "blocker_count": len(state.blockers),
        "failed_check_count": len(state.failed_checks),
        "done": verdict.done,
        "primary_reason": verdict.primary_reason,
    }


@operation()
def list_projects(call: Call, arguments: tool.Nothing) -> Json:
    """Latest activity first. One that holds nothing, as after `forget`, is left out."""
    known = [p for p in projects.every(call.store) if timeline.latest_time(call.store, p.id)]
    known.sort(key=lambda project: -timeline.latest_time(call.store, project.id))
    call.look_at(known[:_LOOKED_AT])
    for project in known[_LOOKED_AT:]:
        call.look_without_git(project)
    return shapes.listing({**describe(call, p), **_work_status(call, p)} for p in known)


def _work_status(call: Call, project: Project) -> Json:
    """As its pack's first line would have it."""
    view, presence = call.view(project), call.presence(project)
    state = view.state(call.checkout(project))
    story = StoryFinder(call.store, project.id, state.checkout, presence).story(None)
    derived = [i for s in (story.turns if story else ()) for i in items.of_source(call.store, s.id)]
    status = headline(story, derived, state, presence).work_status if story else None
    return {"state": status, "other_branch_count": state.other_branch_count}


@operation(catches_up=False)
def twin_projects(call: Call, arguments: tool.Nothing) -> Json:
    """Those that were made apart and would now be one, each with the older one to merge it into."""
    known, pairs = sorted(projects.every(call.store), key=lambda project: project.id), []
    for number, project in enumerate(known):
        for older in known[:number]:
            is_clone = project.remote and projects.is_same_repository(
                older, project.root_commit, project.remote
            )
            if (is_clone and older.remote) or older.key.lower() == project.key.lower():
                pairs.append({"project_key": project.key, "into": older.key})
                break
    return shapes.listing(pairs)


class Rename(Struct):
    project_key: str
    new_key: str


@operation(writes=True)
def rename_project(call: Call, arguments: Rename) -> Json:
    project = projects.require(call.store, arguments.project_key)
    renamed = projects.rename(call.store, project, arguments.new_key)
    return {"project_key": renamed.key, "previous_key": project.key}


class Merge(Struct):
    project_key: str
    into: str


@operation(writes=True)
def merge_projects(call: Call, arguments: Merge) -> Json:
    store = call.store
    source, target = (
        projects.require(store, key) for key in (arguments.project_key, arguments.into)
    )
    if source == target:
        raise Refusal("a project cannot be merged into itself")
    moved = merging.merge(store, source, target)
    call.written.add(target.id)
    return {"project_key": target.key, "merged": source.key, "turns_moved": moved}


@operation(writes=True)
async def rebuild(
    service: Service, caller: Caller, arguments: tool.InProject, _: str | None
) -> Json:
    """Derive one project's items again, or every project's."""

    def start_over(call: Call) -> Json:
        key = arguments.project_key
        chosen = [projects.require(call.store, key)] if key else projects.every(call.store)
        for project in chosen:
            timeline.start_over(call.store, project.id)
        return {project.key: project.id for project in chosen}

    chosen = await service.transact(caller, start_over)
    for project_id in chosen.values():
        await service.settle(project_id)
    return {"projects": list(chosen)}
