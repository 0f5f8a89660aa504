"""Turning ranked documents into hits: one for each turn or note."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from agent_mem_daemon.model.acts import Note
from agent_mem_daemon.model.items import HIDDEN, Item, Span, State
from agent_mem_daemon.model.turns import Part
from agent_mem_daemon.store import acts, items, turns
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.views.search.passages import best_passage, stem_prefix, weight_in
from agent_mem_daemon.views.search.ranking import Ranked

# An item stands for its turn if it has this much of the best passage's weight.
_ITEM_SHARE = 0.8
_LONGEST_CHAIN = 50


class Hit(NamedTuple):
    score: float
    project_id: int
    item: Item  # Of type "turn" when no item of the turn is what matched.
    passage: str
    source: turns.StoredTurn | None


def find_hits(store: Store, ranked: Iterable[Ranked], wanted: set[str]) -> Iterator[Hit]:
    """Best first, except that a replacement comes just before what it superseded.

    `wanted` holds the types and statuses that the caller filters by, if any.
    """
    seen: set[int] = set()
    for found in ranked:
        if found.event_id in seen or not (hit := _hit(store, found, wanted)):
            continue
        replacement = _replacement(store, hit)
        for entry in (replacement, hit):
            if entry and entry.item.span.source_id not in seen:
                seen.add(entry.item.span.source_id)
                yield entry


def _hit(store: Store, found: Ranked, wanted: set[str]) -> Hit | None:
    weights = {stem_prefix(term): weight for term, weight in found.weights.items()}
    derived = [
        i for i in items.select(store, "source_id = ?", found.event_id) if i.type not in HIDDEN
    ]
    source = turns.get(store, found.event_id)
    if not source:
        act = acts.get(store, found.event_id)
        if not act or not isinstance(act.body, Note):
            return None
        passage = best_passage(act.body.text, weights).text
        item = derived[0] if derived else _stand_in(act.id, act.body.type, passage, act.at, "user")
        item.author = act.author
        return Hit(found.score, act.project_id, item, passage, None)
    parts: tuple[Part, ...] = ("user", "reply", "activity")
    passages = {
        part: best_passage(text, weights) for part in parts if (text := source.turn.text(part))
    }
    part = max(passages, key=lambda part: passages[part].weight)
    needed = 0 if wanted else passages[part].weight * _ITEM_SHARE
    fitting = [
        (len(wanted & {item.type, item.state.status}), weight, item.state.status == "open", -n)
        for n, item in enumerate(derived)
        if (weight := weight_in(item.summary, weights)) and weight >= needed
    ]
    if fitting and "turn" not in wanted:
        item = derived[-max(fitting)[-1]]
    else:
        item = _stand_in(source.id, "turn", passages[part].text, source.turn.started_at, part)
    return Hit(found.score, source.project_id, item, item.summary, source)


def _stand_in(source_id: int, kind: str, text: str, at: int, part: Part) -> Item:
    """Lets policies and filters treat a turn, or a note not yet folded in, like any item."""
    return Item(
        id=source_id,
        type=kind,
        summary=text,
        author="user" if part == "user" else "agent",
        basis="stated",
        rule="",
        span=Span(source_id, part, 0, 0),
        session_id=None,
        branch=None,
        created_at=at,
        order=0,
        terms=frozenset(),
        memo="",
        state=State("open", 0, 0, at),
    )


def _replacement(store: Store, hit: Hit) -> Hit | None:
    current = hit.item
    for _ in range(_LONGEST_CHAIN):
        newer_id = current.state.replaced_by
        if not (newer := items.get(store, newer_id) if newer_id else None):
            break
        current = newer.item
    if current is hit.item or current.type in HIDDEN:
        return None
    source = turns.get(store, current.span.source_id)
    return Hit(hit.score, hit.project_id, current, current.summary, source)
