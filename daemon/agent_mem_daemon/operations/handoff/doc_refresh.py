"""Rewriting AGENTS.md blocks that may still show text that was forgotten or rewound."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio

from agent_mem_daemon.git import identity
from agent_mem_daemon.operations.call import PERSON
from agent_mem_daemon.operations.handoff import project_doc
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.erasing import scrubbing
from agent_mem_daemon.store.tables import acts, projects
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_protocol.errors import Refusal


async def refresh_blocks(service: Service) -> None:
    due = await service.database.run(scrubbing.projects_due)
    shared = {projects.EVERYWHERE, *service.config().memory.inherit_everywhere}
    for project, folders in await service.database.run(partial(_showing, due=due, shared=shared)):
        if project.id in due:
            await service.finish_fold(project.id)
        for folder in await anyio.to_thread.run_sync(_with_a_block, folders):
            with suppress(Refusal):
                asked = {"project_key": project.key, "existing_only": True}
                await service.call("sync_doc", asked, PERSON._replace(cwd=folder))
    await service.database.run(partial(scrubbing.mark_refreshed, project_ids=due))


def _showing(store: Store, due: list[int], shared: set[str]) -> list[tuple[Project, list[str]]]:
    """The projects that lost text, and any that may inherit from them, each with its folders."""
    known = projects.every(store) if due else []
    is_shared = any(project.key in shared for project in known if project.id in due)
    linking = acts.projects_with_links(store)
    return [
        (project, projects.folders(store, project))
        for project in known
        if is_shared or project.id in due or project.id in linking
    ]


def _with_a_block(folders: list[str]) -> list[str]:
    trees = {tree for folder in folders for tree in (folder, *identity.worktrees(folder))}
    return [tree for tree in sorted(trees) if project_doc.with_blocks(Path(tree))]
