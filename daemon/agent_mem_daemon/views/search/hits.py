"""Turning ranked documents into hits: one for each turn or note."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.text.wording import wording_key
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.model.acts import Note
from agent_mem_daemon.model.items import HIDDEN, SUMMARY_CHARS, Item, Span, clip, stand_in
from agent_mem_daemon.model.policies import Policies
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import acts, items, turns
from agent_mem_daemon.views.search.excerpts import Excerpt, Matcher, Source, sources_of
from agent_mem_daemon.views.search.ranking import Ranked

# An item stands for its turn if it has this much of the best sentence's weight.
_ITEM_SHARE = 0.8
_LONGEST_CHAIN = 50


class Hit(NamedTuple):
    project_id: int
    item: Item  # Of type "turn" when no item of the turn is what matched.
    summary: str
    source: turns.StoredTurn | None
    excerpt: Excerpt | None = None


def find_hits(
    store: Store, ranked: Iterable[Ranked], wanted: set[str], policies: dict[int, Policies]
) -> Iterator[Hit]:
    """Best first, except that a replacement comes just before what it superseded.

    `wanted` holds the types and statuses that the caller filters by, if any.
    """
    seen: set[int] = set()
    for found in ranked:
        if found.event_id in seen or not (hit := _hit(store, found, wanted, policies)):
            continue
        replacement = _replacement(store, hit)
        for entry in (replacement, hit):
            if entry and entry.item.span.source_id not in seen:
                seen.add(entry.item.span.source_id)
                yield entry


def _hit(
    store: Store, found: Ranked, wanted: set[str], policies: dict[int, Policies]
) -> Hit | None:
    matcher = Matcher(found.weights)
    derived = [
        i
        for i in items.of_source(store, found.event_id)
        if i.type not in HIDDEN and (wanted or i.rule != CUT_OFF_RULE)
    ]
    if not (source := turns.get(store, found.event_id)):
        return _note_hit(store, found.event_id, derived, matcher)
    hides = partial(_is_excluded, source, derived, policies[source.project_id])
    excerpt = Excerpt(sources_of(source.turn), matcher, hides)
    best_weight, best = excerpt.best_match()
    needed = 0 if wanted else best_weight * _ITEM_SHARE
    fitting = [
        (len(wanted & {item.type, item.state.status}), weight, item.state.status == "open", -n)
        for n, item in enumerate(derived)
        if (weight := matcher.weight_in(item.summary)) and weight >= needed
    ]
    if fitting and "turn" not in wanted:
        item = derived[-max(fitting)[-1]]
    else:
        span = Span(source.id, "user" if best.speaker == "user" else "reply", 0, 0)
        item = stand_in(span, "turn", clip(best.text), source.turn.started_at)
    return Hit(source.project_id, item, clip(item.summary), source, excerpt)


def turn_hit(store: Store, source: turns.StoredTurn, policies: Policies) -> Hit:
    """The hit for a turn when there is no query. Its summary is the start of the reply."""
    hides = partial(_is_excluded, source, items.of_source(store, source.id), policies)
    excerpt = Excerpt(sources_of(source.turn), Matcher({}), hides)
    summary = clip(" ".join(passage.text for passage in excerpt.passages(SUMMARY_CHARS)))
    item = stand_in(Span(source.id, "reply", 0, 0), "turn", summary, source.turn.started_at)
    return Hit(source.project_id, item, summary, source, excerpt)


def _note_hit(store: Store, act_id: int, derived: list[Item], matcher: Matcher) -> Hit | None:
    act = acts.get(store, act_id)
    if not act or not isinstance(act.body, Note):
        return None
    text = act.body.text
    excerpt = Excerpt([Source(act.author, text, has_lead=True)], matcher)
    summary = clip(text if len(text) <= SUMMARY_CHARS else excerpt.best_match()[1].text)
    span = Span(act.id, "user", 0, 0)
    item = derived[0] if derived else stand_in(span, act.body.type, summary, act.at)
    item.author = act.author
    return Hit(act.project_id, item, summary, None, excerpt)


def _is_excluded(
    source: turns.StoredTurn, derived: list[Item], policies: Policies, text: str
) -> bool:
    """Whether a policy keeps this sentence out of search, and so out of the turn's excerpt."""
    if not policies.exist:
        return False
    quoted = stand_in(Span(source.id, "reply", 0, 0), "turn", text, source.turn.started_at)
    hidden = (item for item in derived if policies.hides(item, "retrieval", clock.now()))
    return policies.excludes(quoted, "retrieval") or any(
        wording_key(item.summary) in wording_key(text) for item in hidden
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
    return Hit(hit.project_id, current, clip(current.summary), source)
