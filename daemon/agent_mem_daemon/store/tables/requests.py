"""The results of recent writes, so that one that is sent again applies once."""

from typing import Any

import msgspec

from agent_mem_daemon.store.connection import Store, as_json

_REMEMBERED = 5000
ERASED = {"already_applied": True}  # In place of a result that may have held forgotten text.


def result_of(store: Store, key: str) -> dict[str, Any] | None:
    earlier = store.value("SELECT result FROM requests WHERE key = ?", key)
    return msgspec.json.decode(earlier, type=dict[str, Any]) if earlier else None


def remember(store: Store, key: str, result: object) -> None:
    row_id = store.insert("requests", (None, key, as_json(result)))
    store.execute("DELETE FROM requests WHERE id <= ?", (row_id - _REMEMBERED,))


def erase_results(store: Store) -> None:
    store.execute("UPDATE requests SET result = ?", (as_json(ERASED),))
