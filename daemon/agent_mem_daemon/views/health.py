"""What is wrong with a project's memory, and the repairs for it. Pure."""

import re
from collections import defaultdict
from typing import NamedTuple

from agent_mem_daemon import clock, words
from agent_mem_daemon.model.items import LASTING, PENDING, Item, Status

STALE_AFTER = 30 * clock.DAY
REPAIR_STATUS: dict[str, Status] = {
    "archive_duplicate_observations": "superseded",
    "archive_stale_open_items": "dormant",
}
_ALIKE = 0.8
_MOST_COMPARED = 40
_NO_SUBJECT = words.content_terms("always never avoid without please siempre nunca sin")
# Signs and stop words that are no terms, but change what a statement means.
_QUALIFIER = re.compile(r"[<>=]|!(?==)|\b(?:before|after|during|from|all|some|or|if)\b")
_NEGATION = re.compile(r"\b(?:not?|never|avoid|without|nunca|sin)\b|n['’]t\b|ない|禁止|不|别", re.I)


class Pair(NamedTuple):
    kind: str
    item: Item
    other: Item


def _subject(item: Item) -> frozenset[str]:
    return item.words - _NO_SUBJECT


def _is_alike(one: Item, other: Item) -> bool:
    own, its = _subject(one), _subject(other)
    if not own or len(own & its) < _ALIKE * len(own | its):
        return False
    # Not alike if one swaps a word, as "client" for "server", or if they differ in a number.
    return (own <= its or its <= own) and not any(
        character.isdigit() for term in own ^ its for character in term
    )


def _alike_pairs(items: list[Item], others: list[Item]) -> list[tuple[Item, Item]]:
    """Each item is compared only with those that share one of its two rarest terms."""
    holders = defaultdict(list)
    for other in others:
        for term in other.words:
            holders[term].append(other)
    pairs = []
    for item in items:
        rarest = sorted(_subject(item), key=lambda term: (len(holders[term]), term))[:2]
        near = {other.id: other for term in rarest for other in holders[term][:_MOST_COMPARED]}
        pairs += [
            (item, other)
            for other in near.values()
            if other.id != item.id and _is_alike(item, other)
        ]
    return pairs


def _weight(item: Item) -> tuple[bool, bool, int]:
    """Of two duplicates, the user's is kept, then the stated one, then the newer."""
    return item.author == "user", item.basis == "stated", item.order


def _denies(item: Item) -> bool:
    return bool(_NEGATION.search(item.summary))


def _is_reordered(one: Item, other: Item) -> bool:
    """Whether the shared words come in another order, as in "tabs, not spaces" and its reverse."""
    shared = _subject(one) & _subject(other)
    own, its = (
        [*dict.fromkeys(t for t in words.terms(i.summary) if t in shared)] for i in (one, other)
    )
    return own != its


def _says_no_more(item: Item, other: Item) -> bool:
    """Whether `item` adds nothing to `other`. Rules and decisions must have the very same words."""
    if _QUALIFIER.findall(item.summary.lower()) != _QUALIFIER.findall(other.summary.lower()):
        return False
    own, its = _subject(item), _subject(other)
    return own == its or (own < its and item.type not in LASTING)


def duplicates_and_opposites(open_items: list[Item]) -> tuple[list[Pair], list[Pair]]:
    """In a duplicate pair, `item` is the one to archive."""
    duplicates: dict[int, Pair] = {}
    opposites = []
    for item, other in _alike_pairs(open_items, open_items):
        same_type = item.type == other.type or {item.type, other.type} == set(PENDING)
        same_branch = item.type in LASTING or item.branch == other.branch
        if not (same_type and same_branch and _weight(item) < _weight(other)):
            continue
        if _denies(item) != _denies(other) or _is_reordered(item, other):
            opposites.append(Pair("opposite_statements", item, other))
        elif _says_no_more(item, other):
            duplicates.setdefault(item.id, Pair("duplicate", item, other))
    return list(duplicates.values()), opposites


def open_yet_completed(work: list[Item], completed: list[Item]) -> list[Pair]:
    found = {item.id: (item, other) for item, other in _alike_pairs(work, completed)}
    return [
        Pair(f"{'blocker' if item.type == 'blocker' else 'pending'}_vs_completed", item, other)
        for item, other in found.values()
    ]


def is_stale(item: Item, now: int) -> bool:
    return now - item.state.at > STALE_AFTER


def score(duplicates: int, contradictions: int, stale_items: int, dod_gaps: int) -> int:
    losses = (
        (4 * duplicates, 20),
        (15 * contradictions, 45),
        (3 * stale_items, 15),
        (8 * dod_gaps, 24),
    )
    return max(0, 100 - sum(min(loss) for loss in losses))
