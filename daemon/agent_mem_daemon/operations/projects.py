"""Listing, renaming, merging and rebuilding projects."""

import msgspec
from msgspec import Struct

from agent_mem_daemon import clock
from agent_mem_daemon.derivation import fold
from agent_mem_daemon.operations import shapes
from agent_mem_daemon.operations.call import Call, Caller, Json
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.operations.work import verdict_of
from agent_mem_daemon.store import acts, items, projects, timeline, turns
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.projects import Project
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal


def describe(call: Call, project: Project) -> Json:
    view = call.view(project)
    state = view.state(call.place(project))
    verdict = verdict_of(view, state)
    hosts = call.store.column(
        "SELECT DISTINCT runtime FROM sessions WHERE project_id = ?", project.id
    )
    latest = timeline.latest_time(call.store, project.id)
    return {
        "project_key": project.key,
        "root_path": project.root,
        "turn_count": view.progress.turn_count,
        "hosts": hosts,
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
    return shapes.listing(describe(call, project) for project in known)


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
    moved = _move_record(store, source.id, target.id)
    for table in ("project_folders", "project_aliases", "erasures", "metrics"):
        store.execute(
            f"UPDATE OR REPLACE {table} SET project_id = ? WHERE project_id = ?",
            (target.id, source.id),
        )
    store.insert("project_aliases", (source.uid, target.id))
    items.clear(store, source.id)
    store.execute("DELETE FROM progress WHERE project_id = ?", (source.id,))
    store.execute("DELETE FROM projects WHERE id = ?", (source.id,))
    if not target.root:
        names = ("root", "root_commit", "remote", "birthmark")
        projects.update(store, target, **{name: getattr(source, name) for name in names})
    call.written.add(target.id)
    return {"project_key": target.key, "merged": source.key, "turns_moved": moved}


def _move_record(store: Store, source_id: int, target_id: int) -> int:
    sessions: dict[int | None, int] = {}
    moved = 0
    for event_id in store.column("SELECT id FROM timeline WHERE project_id = ?", source_id):
        if stored := turns.get(store, event_id):
            sessions[stored.session_id] = turns.move(store, stored, target_id)
            moved += 1
    for act in acts.select(store, "project_id = ?", source_id):
        acts.delete(store, act)
        session_id = sessions.get(act.session_id)
        acts.insert(
            store, msgspec.structs.replace(act, project_id=target_id, session_id=session_id)
        )
    return moved


@operation(writes=True)
async def rebuild(
    service: Service, caller: Caller, arguments: tool.InProject, _: str | None
) -> Json:
    """Derive one project's items again, or every project's."""

    def start_over(call: Call) -> Json:
        key = arguments.project_key
        chosen = [projects.require(call.store, key)] if key else projects.every(call.store)
        for project in chosen:
            fold.start_over(call.store, project.id)
        return {project.key: project.id for project in chosen}

    chosen = await service.transact(caller, start_over)
    for project_id in chosen.values():
        await service.settle(project_id)
    return {"projects": list(chosen)}
