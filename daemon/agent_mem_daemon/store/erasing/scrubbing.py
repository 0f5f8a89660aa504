"""After `forget`: clearing what deleted rows leave behind in our files."""

import shutil
from collections.abc import Iterable

from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.schema import BACKUPS
from agent_mem_daemon.store.tables import requests
from agent_mem_protocol.errors import Unavailable

_LOST_TEXT = "lost_text "


def schedule(store: Store, project_ids: Iterable[int] = ()) -> None:
    """Committed with the erasure, so that a crash cannot skip the scrub."""
    store.put_setting("scrub_due", 1)
    for project_id in project_ids:
        store.put_setting(f"{_LOST_TEXT}{project_id}", project_id)
    requests.erase_results(store)


def is_due(store: Store) -> bool:
    return bool(store.setting("scrub_due"))


def projects_due(store: Store) -> list[int]:
    """The ids of projects that lost text, which their AGENTS.md block may still show."""
    return store.column("SELECT value FROM settings WHERE name GLOB ?", f"{_LOST_TEXT}*")


def mark_refreshed(store: Store, project_ids: Iterable[int]) -> None:
    names = [(f"{_LOST_TEXT}{project_id}",) for project_id in project_ids]
    store.execute_many("DELETE FROM settings WHERE name = ?", names)


def scrub(store: Store) -> None:
    """Purges deleted text from the files. Does nothing until the fold has dropped its items."""
    if store.row("SELECT 1 FROM progress WHERE valid_seq < head_seq"):
        return
    shutil.rmtree(store.home / BACKUPS, ignore_errors=True)
    # FTS5 only notes a deletion; the terms stay until its segments are merged.
    store.execute("INSERT INTO search (search) VALUES ('optimize')")
    store.execute("VACUUM")
    if store.value("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise Unavailable("another program has the database open")
    store.put_setting("scrub_due", len(projects_due(store)))
