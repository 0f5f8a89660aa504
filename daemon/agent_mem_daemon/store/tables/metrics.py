"""Measurements of packs and completion checks, and what `learn` has shown. They hold no text."""

from typing import Any, Literal

import msgspec

from agent_mem_daemon import clock
from agent_mem_daemon.store.connection import Store, as_json

Kind = Literal["pack", "check", "learn"]
_KEPT = 50_000


def record(store: Store, project_id: int, kind: Kind, figures: dict[str, Any]) -> None:
    row_id = store.insert("metrics", (None, project_id, kind, clock.now(), as_json(figures)))
    store.execute("DELETE FROM metrics WHERE id <= ?", (row_id - _KEPT,))


def latest(store: Store, project_id: int, kind: Kind, limit: int) -> list[dict[str, Any]]:
    rows = store.rows(
        "SELECT at, body FROM metrics WHERE project_id = ? AND kind = ? ORDER BY id DESC LIMIT ?",
        *(project_id, kind, limit),
    )
    return [{"at": clock.iso(at), **msgspec.json.decode(body)} for at, body in rows]


def totals(store: Store, project_id: int, kind: Kind, *names: str) -> list[int]:
    """How many measurements there are, then the sum of each named figure."""
    sums = "".join(f", total(json_extract(body, '$.{name}'))" for name in names)
    row = store.row(
        f"SELECT count(*){sums} FROM metrics WHERE project_id = ? AND kind = ?", project_id, kind
    )
    return [int(value) for value in row]


def pack_baseline(store: Store, project_id: int, pack_hash: str) -> int | None:
    """The time from which changes are missing from the pack with this hash."""
    baseline: int | None = store.value(
        "SELECT json_extract(body, '$.baseline') FROM metrics WHERE project_id = ?"
        " AND kind = 'pack'"
        " AND json_extract(body, '$.pack_hash') = ? ORDER BY id DESC LIMIT 1",
        *(project_id, pack_hash),
    )
    return baseline
