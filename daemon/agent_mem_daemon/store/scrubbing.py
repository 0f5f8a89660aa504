"""After `forget`: clearing what deleted rows leave behind in our files."""

import shutil

from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.schema import BACKUPS
from agent_mem_protocol.errors import Unavailable


def schedule(store: Store) -> None:
    """Committed with the erasure, so that a crash cannot skip the scrub."""
    store.put_setting("scrub_due", 1)
    store.execute("""UPDATE requests SET result = '{"already_applied": true}'""")


def is_due(store: Store) -> bool:
    return bool(store.setting("scrub_due"))


def scrub(store: Store) -> None:
    """Needs the affected projects settled, or their old items would be copied along."""
    if store.row("SELECT 1 FROM progress WHERE valid_seq < head_seq"):
        return
    shutil.rmtree(store.home / BACKUPS, ignore_errors=True)
    # FTS5 only notes a deletion; the terms stay until its segments are merged.
    store.execute("INSERT INTO search (search) VALUES ('optimize')")
    store.execute("VACUUM")
    if store.value("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise Unavailable("another program has the database open")
    store.put_setting("scrub_due", 0)
