"""The turns that changed a file or a folder, under any of its names and in any working tree."""

from agent_mem_daemon.git.history import PathHistory
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.search import documents, search_index
from agent_mem_daemon.store.search.search_index import any_of


def condition(path: str, history: PathHistory) -> str:
    names = [path, *(name for name, _ in history.earlier_names)]
    return any_of(
        [*map(documents.file_label, names), *map(documents.commit_label, history.commits)]
    )


def turn_ids(
    store: Store, project_id: int, path: str, history: PathHistory, since: int
) -> list[int]:
    """The turns that changed the path, latest first. An old name counts only until its rename."""
    labels = [documents.file_label(path), *map(documents.commit_label, history.commits)]
    found = set(search_index.events_with(store, project_id, any_of(labels), since))
    for name, until in history.earlier_names:
        named = any_of([documents.file_label(name)])
        found.update(search_index.events_with(store, project_id, named, since, until))
    every = search_index.events_with(store, project_id, condition(path, history), since)
    return [turn_id for turn_id in every if turn_id in found]
