"""Ranking a project's documents for a query.

FTS5 only lists the documents that hold a term. Its own ranking would read every one of them, so
the cost would grow with history. Here each term gives its newest few hundred, the best of those are
read, and BM25 is computed on these alone. A document that lacks a term earns part of its weight for
a related word, or if a neighbour has it: a question's words are often spread over a few turns.
"""

import math
from collections import defaultdict
from typing import NamedTuple

from agent_mem_daemon.store import search_index, timeline
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.views.search.query import Query

_POSTINGS = 250
_SMALL_PROJECT = 1000  # Up to this many documents, whole lists cost little.
_WIDEN_BELOW = 10  # A word that the project uses more often than this needs no stand-in.
_SATURATION, _LENGTH_WEIGHT = 0.9, 0.3
_STAND_IN = 0.5
_OPENING_CHARS = 20
_OPENING = 2  # What a prompt opens with is usually its subject, and counts this many times more.
# What an occurrence counts for in the document this many places away, or just nearby.
_NEIGHBOURS = {0: 0, -1: 0.35, 1: 0.2, -2: 0.2, 2: 0.12}
_NEARBY, _NEARBY_SHARE = 8, 0.05


class Ranked(NamedTuple):
    score: float
    event_id: int
    weights: dict[str, float]  # Of the terms that were looked for, in this project.
    matched: int  # How many of them it holds.


class _Term(NamedTuple):
    text: str
    weight: float
    holders: set[int]
    stand_in_weight: float
    stand_in_holders: set[int]


class _Index:
    def __init__(self, store: Store, project_id: int, scopes: list[str], wanted: int) -> None:
        self._store, self._project_id, self._scopes = store, project_id, scopes
        self._total = timeline.progress(store, project_id).documents
        self.most = _SMALL_PROJECT if self._total < _SMALL_PROJECT else max(_POSTINGS, wanted)

    def holders(self, *alternatives: list[str], most: int = 0) -> list[int]:
        groups = [*alternatives, *([scope] for scope in self._scopes)]
        return search_index.newest_with(self._store, self._project_id, groups, most or self.most)

    def weight(self, found: list[int]) -> float:
        """The inverse document frequency. For a cut list, from how far back it reaches."""
        count: float = len(found)
        if count == self.most:
            newest = search_index.first_number(self._project_id) + self._total
            count *= self._total / (newest - found[-1] + 1)
        return math.log(1 + (self._total - count + 0.5) / (count + 0.5))


def rank(
    store: Store, project_id: int, query: Query, scopes: list[str], wanted: int
) -> list[Ranked]:
    """At least the best `wanted`, best first. Every document must hold all the `scopes`."""
    index = _Index(store, project_id, scopes, wanted)
    terms = [_look_up(index, text, query.stand_ins.get(text, [])) for text in query.terms]
    _add_old_holders(index, terms, wanted)
    documents = search_index.documents(store, _shortlist(terms, 2 * wanted + 20))
    typical = sum(len(text) for _, text, _ in documents) / max(1, len(documents))
    scored = [
        (_score(number, text, len(text) / typical, terms), number, event_id)
        for number, text, event_id in documents
    ]
    weights = {
        stand_in.removesuffix("*"): term.stand_in_weight
        for term in terms
        if term.stand_in_holders
        for stand_in in query.stand_ins[term.text]
    } | {term.text: term.weight for term in terms if term.holders}
    return [
        Ranked(score, event_id, weights, sum(number in term.holders for term in terms))
        for score, number, event_id in sorted(scored, reverse=True)
    ]


def _patterns(text: str) -> list[str]:
    """One CJK character is mostly indexed as the first of a pair."""
    return [f"{text}*" if len(text) == 1 and text >= "\u3400" else text]


def _look_up(index: _Index, text: str, stand_ins: list[str]) -> _Term:
    found = index.holders(_patterns(text))
    others = index.holders([text, *stand_ins]) if stand_ins and len(found) < _WIDEN_BELOW else []
    return _Term(
        text,
        index.weight(found),
        set(found),
        _STAND_IN * index.weight(others),
        {*others} - {*found},
    )


def _add_old_holders(index: _Index, terms: list[_Term], wanted: int) -> None:
    """An old document that has only common terms is in no term's list, so ask for them together."""
    common = sorted((t for t in terms if len(t.holders) == index.most), key=lambda t: -t.weight)
    for size in {2, len(common)} if len(common) > 1 else ():
        found = index.holders(*(_patterns(term.text) for term in common[:size]), most=wanted)
        for term in common[:size]:
            term.holders.update(found)


def _shortlist(terms: list[_Term], size: int) -> list[int]:
    scores: dict[int, float] = defaultdict(float)
    for _, weight, holders, stand_in_weight, stand_in_holders in terms:
        for document in holders:
            scores[document] += weight
        for document in stand_in_holders:
            scores[document] += stand_in_weight
    best = sorted(sorted(scores), key=scores.__getitem__)[-3 * size :]
    widened = [
        (scores[number] + (scores.get(number - 1, 0) + scores.get(number + 1, 0)) / 4, number)
        for number in best
    ]
    return [document for _, document in sorted(widened, reverse=True)[:size]]


def _score(number: int, text: str, length: float, terms: list[_Term]) -> float:
    damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length)
    nearby = tuple(range(number - _NEARBY, number + _NEARBY + 1))
    opening = text[:_OPENING_CHARS]
    score = 0.0
    for term, weight, holders, stand_in_weight, stand_in_holders in terms:
        spaced = f" {term} "
        count: float = text.count(spaced) or number in holders
        if count and spaced in opening:
            count += _OPENING
        for near in holders.intersection(nearby):
            count += _NEIGHBOURS.get(near - number, _NEARBY_SHARE)
        earned = weight * count * (_SATURATION + 1) / (count + damping)
        score += max(earned, stand_in_weight) if number in stand_in_holders else earned
    return score
