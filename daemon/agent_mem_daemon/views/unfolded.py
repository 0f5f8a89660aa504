"""Policies, links and dismissals read straight from the acts, for while the fold is behind.

Undoing and restoring are left aside, so for a moment this may hide too much, and never too little.
"""

from agent_mem_daemon.model.acts import Mark
from agent_mem_daemon.model.items import Item, Span, stand_in
from agent_mem_daemon.store.connection import Store, as_json
from agent_mem_daemon.store.tables import acts, anchors, turns

_MOST_ACTS = 1000


def _marked(store: Store, project_id: int) -> dict[int, str]:
    """Each item's status by the latest mark that names it."""
    marks = (act.body for act in reversed(acts.latest(store, project_id, "mark", _MOST_ACTS)))
    return {i: mark.status for mark in marks if isinstance(mark, Mark) for i in mark.ids}


def governing(store: Store, project_id: int, kind: str) -> list[Item]:
    """The policies, or the links to other projects."""
    found = acts.latest(store, project_id, "policy" if kind == "policy" else "link", _MOST_ACTS)
    marked = _marked(store, project_id) if found else {}
    items = []
    for act in found:
        if marked.get(act.id, "open") == "open":
            item = stand_in(
                Span(act.id, "user", 0, 0), kind, "", getattr(act.body, "since", 0) or act.at
            )
            item.body, item.order = as_json(act.body), act.at
            items.append(item)
    return items


def dismissed(store: Store, project_id: int) -> list[Item]:
    marked = _marked(store, project_id)
    found = []
    for anchor in (anchors.get(store, item_id) for item_id in marked):
        is_dropped_rule = anchor and anchor.type == "constraint" and marked[anchor.id] != "open"
        if anchor and (is_dropped_rule or marked[anchor.id] == "dismissed"):
            span, source = anchor.span, turns.get(store, anchor.span.source_id)
            text = source.turn.text(span.part)[span.start : span.end] if source else ""
            found.append(stand_in(span, anchor.type, text, 0))
    return found
