"""The FTS5 index: one document for each turn and note, holding the terms from `words`.

A document's number is its project's id followed by a count. So a project is one range of the
index, and turns that were stored one after another are neighbours.
"""

import json

from agent_mem_daemon import words
from agent_mem_daemon.store.connection import Store, digest

INDEX_VERSION = 1
_PROJECT_SHIFT = 32


def session_term(session_id: int) -> str:
    return f"§{session_id}"


def runtime_term(runtime: str) -> str:
    return f"¶{digest(runtime).hex()[:8]}"


def document_terms(text: str, session_id: int | None, runtime: str = "") -> str:
    """Padded with spaces, so that a term can be counted as a substring."""
    scopes = [session_term(session_id or 0), runtime_term(runtime)]
    return f" {' '.join(words.terms(text) + scopes)} "


def first_number(project_id: int) -> int:
    return project_id << _PROJECT_SHIFT


def add(store: Store, project_id: int, event_id: int, terms: str) -> int:
    # RETURNING would open a savepoint, at which FTS5 writes out a segment.
    count: int = store.value("SELECT documents + 1 FROM progress WHERE project_id = ?", project_id)
    store.execute("UPDATE progress SET documents = ? WHERE project_id = ?", (count, project_id))
    document = first_number(project_id) + count
    store.insert("search (rowid, terms, event_id)", (document, terms, event_id))
    return document


def replace(store: Store, document: int, event_id: int, terms: str) -> None:
    if store.value("SELECT terms FROM search WHERE rowid = ?", document) != terms:
        store.insert("search (rowid, terms, event_id)", (document, terms, event_id), "REPLACE")


def remove(store: Store, document: int) -> None:
    store.execute("DELETE FROM search WHERE rowid = ?", (document,))


def _quoted(term: str) -> str:
    return f'"{term[:-1]}"*' if term.endswith("*") else f'"{term}"'


def newest_with(store: Store, project_id: int, groups: list[list[str]], limit: int) -> list[int]:
    """The newest documents that hold a term of each group. One that ends in `*` is a prefix."""
    quoted = (f"({' OR '.join(map(_quoted, group))})" for group in groups)
    numbers = store.value(
        "SELECT json_group_array(rowid) FROM (SELECT rowid FROM search WHERE search MATCH ?"
        " AND rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?)",
        *(" AND ".join(quoted), first_number(project_id), first_number(project_id + 1), limit),
    )
    found: list[int] = json.loads(numbers)
    return found


def documents(store: Store, numbers: list[int]) -> list[tuple[int, str, int]]:
    """Number, terms and event id, read from FTS5's content table, which is several times faster."""
    return store.rows(
        "SELECT c.* FROM json_each(?) AS wanted JOIN search_content AS c ON c.id = wanted.value",
        json.dumps(numbers),
    )
