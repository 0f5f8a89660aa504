"""Turning ranked documents into hits: one for each turn or note."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.model.acts import Note
from agent_mem_daemon.model.items import HIDDEN, Item, Span, stand_in
from agent_mem_daemon.model.turns import Part, reported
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
        i
        for i in items.of_source(store, found.event_id)
        if i.type not in HIDDEN and (wanted or i.rule != CUT_OFF_RULE)
    ]
    source = turns.get(store, found.event_id)
    if not source:
        act = acts.get(store, found.event_id)
        if not act or not isinstance(act.body, Note):
            return None
        passage = best_passage(act.body.text, weights).text
        item = (
            derived[0]
            if derived
            else stand_in(Span(act.id, "user", 0, 0), act.body.type, passage, act.at)
        )
        item.author = act.author
        return Hit(found.score, act.project_id, item, passage, None)
    turn = source.turn
    texts: dict[Part, str] = {
        "user": turn.user,
        "reply": turn.reply,
        "proposal": turn.proposal,
        "remarks": "" if turn.reply else turn.text("remarks"),
        "activity": "\n".join(filter(None, [turn.text("activity"), reported(turn.events)])),
    }
    passages = {part: best_passage(text, weights) for part, text in texts.items() if text}
    if not passages:
        return None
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
        item = stand_in(
            Span(source.id, part, 0, 0), "turn", passages[part].text, source.turn.started_at
        )
    return Hit(found.score, source.project_id, item, item.summary, source)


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
