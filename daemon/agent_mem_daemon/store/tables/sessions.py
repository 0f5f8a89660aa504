"""Sessions: the hosts' conversations. `turns` adds and removes them."""

from typing import NamedTuple

from agent_mem_daemon.model.items import HIDDEN
from agent_mem_daemon.store.connection import Store, marks

_LATEST_FIRST = "ORDER BY last_turn_at DESC, runtime DESC, external_id DESC"


class Session(NamedTuple):
    id: int
    project_id: int
    runtime: str
    external_id: str
    last_turn_at: int


def _select(store: Store, condition: str, *values: object) -> list[Session]:
    rows = store.rows(f"SELECT * FROM sessions AS s WHERE {condition}", *values)
    return [Session(*row) for row in rows]


def get(store: Store, session_id: int | None) -> Session | None:
    return next(iter(_select(store, "id = ?", session_id)), None)


def find(store: Store, project_id: int, runtime: str, external_id: str) -> Session | None:
    condition = "project_id = ? AND runtime = ? AND external_id = ?"
    return next(iter(_select(store, condition, project_id, runtime, external_id)), None)


def named(store: Store, project_id: int, name: str) -> list[Session]:
    """The sessions whose id, the host's or ours, is `name`."""
    condition = "project_id = ?1 AND (external_id = ?2 OR id = ltrim(?2, '#')) ORDER BY id"
    return _select(store, condition, project_id, name)


def latest(
    store: Store, project_id: int, limit: int, offset: int = 0, containing: str = ""
) -> list[Session]:
    """`containing` is looked for in the host's name, its id and the first prompt."""
    condition = (
        "project_id = ?1 AND (?2 = '' OR instr(lower(runtime || ' ' || external_id || ' ' ||"
        " (SELECT user FROM turns WHERE session_id = s.id ORDER BY at LIMIT 1)"
        f"), lower(?2))) {_LATEST_FIRST} LIMIT ?3 OFFSET ?4"
    )
    return _select(store, condition, project_id, containing, limit, offset)


def latest_outside(
    store: Store, project_id: int, branches: frozenset[str], limit: int
) -> list[Session]:
    """The latest sessions that have a turn on none of these branches."""
    condition = (
        "project_id = ? AND EXISTS (SELECT 1 FROM turns WHERE session_id = s.id AND NOT delegated"
        f" AND coalesce(branch, '') NOT IN ({marks(branches)})) {_LATEST_FIRST} LIMIT ?"
    )
    return _select(store, condition, project_id, *branches, limit)


def latest_with_ended_turn(store: Store, project_id: int) -> Session | None:
    condition = (
        "project_id = ? AND EXISTS (SELECT 1 FROM turns WHERE session_id = s.id AND ended"
        f" AND NOT delegated) {_LATEST_FIRST} LIMIT 1"
    )
    return next(iter(_select(store, condition, project_id)), None)


def hosts(store: Store, project_id: int) -> list[str]:
    return store.column("SELECT DISTINCT runtime FROM sessions WHERE project_id = ?", project_id)


def latest_by_host(store: Store) -> list[tuple[str, int]]:
    return store.rows("SELECT runtime, max(last_turn_at) FROM sessions GROUP BY runtime")


def began_at(store: Store, session_id: int) -> int:
    return int(store.value("SELECT min(at) FROM turns WHERE session_id = ?", session_id) or 0)


def turn_count(store: Store, session_id: int) -> int:
    return int(store.value("SELECT count(*) FROM turns WHERE session_id = ?", session_id))


def item_count(store: Store, session_id: int) -> int:
    count = store.value(
        "SELECT count(*) FROM turns JOIN items ON source_id = turns.id"
        f" WHERE turns.session_id = ? AND type NOT IN ({marks(HIDDEN)})",
        *(session_id, *HIDDEN),
    )
    return int(count)


def has_host(store: Store, project_id: int, runtime: str) -> bool:
    query = "SELECT 1 FROM sessions WHERE project_id = ? AND runtime = ?"
    return bool(store.row(query, project_id, runtime))
