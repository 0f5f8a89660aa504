"""The FTS5 index: one document for each turn and note, holding what `documents` makes of it.

A document's number is its project's id followed by a count. So a project is one range of the
index, and turns that were stored one after another are neighbours.
"""

import json
from collections.abc import Iterable

from agent_mem_daemon.store.connection import Store

_PROJECT_SHIFT = 32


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


def any_of(terms: Iterable[str]) -> str:
    """An FTS5 condition that matches any of the terms. A term that ends in `*` is a prefix."""
    quoted = (f'"{term[:-1]}"*' if term.endswith("*") else f'"{term}"' for term in terms)
    return either(quoted)


def either(conditions: Iterable[str]) -> str:
    return f"({' OR '.join(conditions)})"


def both(conditions: Iterable[str]) -> str:
    return f"({' AND '.join(conditions)})"


def newest_with(store: Store, project_id: int, condition: str, limit: int) -> list[int]:
    """The numbers of the documents that meet the condition, the last stored first."""
    numbers = store.value(
        "SELECT json_group_array(rowid) FROM (SELECT rowid FROM search WHERE search MATCH ?"
        " AND rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?)",
        *(condition, first_number(project_id), first_number(project_id + 1), limit),
    )
    found: list[int] = json.loads(numbers)
    return found


def events_with(
    store: Store, project_id: int, condition: str, since: int = 0, until: int = 2**62
) -> list[int]:
    """The ids of all turns and notes that meet the condition, latest first."""
    return store.column(
        "SELECT id FROM timeline INDEXED BY timeline_by_document WHERE at BETWEEN ? AND ?"
        " AND document IN"
        " (SELECT rowid FROM search WHERE search MATCH ? AND rowid BETWEEN ? AND ?)"
        " ORDER BY at DESC, tie DESC",
        *(since, until, condition, first_number(project_id), first_number(project_id + 1)),
    )


def anywhere(store: Store, condition: str, limit: int) -> list[int]:
    """The ids of turns and notes that meet the condition, in any project."""
    return store.column(
        "SELECT event_id FROM search WHERE search MATCH ? LIMIT ?", condition, limit
    )


def documents(store: Store, numbers: list[int]) -> list[tuple[int, str, int]]:
    """Number, terms and event id, read from FTS5's content table, which is several times faster."""
    return store.rows(
        "SELECT c.* FROM json_each(?) AS wanted JOIN search_content AS c ON c.id = wanted.value",
        json.dumps(numbers),
    )
