"""Joining one project's record to another's."""

from msgspec.structs import replace

from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import acts, items, projects, turns
from agent_mem_daemon.store.tables.projects import Project


def merge(store: Store, source: Project, target: Project) -> int:
    """Returns how many turns moved."""
    moved = _move_record(store, source.id, target.id)
    for table in ("project_folders", "project_aliases", "erasures", "metrics"):
        store.execute(
            f"UPDATE OR REPLACE {table} SET project_id = ? WHERE project_id = ?",
            (target.id, source.id),
        )
    projects.add_alias(store, target, source.uid)
    items.clear(store, source.id)
    store.execute("DELETE FROM progress WHERE project_id = ?", (source.id,))
    store.execute("DELETE FROM projects WHERE id = ?", (source.id,))
    if not target.root:
        names = ("root", "root_commit", "remote", "git_folder_id")
        projects.update(store, target, **{name: getattr(source, name) for name in names})
    return moved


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
        acts.insert(store, replace(act, project_id=target_id, session_id=session_id))
    return moved
