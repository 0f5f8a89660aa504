"""Ranking a project's documents for a query.

FTS5 only lists the documents that hold a term. Its own ranking would read every one of them, so
the cost would grow with history. Here a term's whole list is read unless it is common. Common terms
are asked for in combination, with the rare ones and with each other, so age never decides what is
found. Only the best few documents are then read and scored.

A document that lacks a term earns part of its weight for a related word, or if a neighbour has it:
a question's words are often spread over a few turns.
"""

import math
from collections import defaultdict
from itertools import combinations, pairwise
from typing import NamedTuple

from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.search import search_index
from agent_mem_daemon.store.search.documents import Document, asked_label
from agent_mem_daemon.store.search.search_index import any_of, both, either
from agent_mem_daemon.store.tables import timeline
from agent_mem_daemon.views.search.query import Query

_WHOLE_LIST = 1000  # A term in more documents than this is common.
_MOST_COMBINED = 5  # Only this many common terms are combined, the rarest ones.
_MOST_ASKED = 8
_WIDEN_BELOW = 40  # A word that the project uses more often than this needs no stand-in.
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.3
_STAND_IN = 0.5
_LESSER = 0.3  # What an occurrence counts for in a remark or a result, and in a command or a path.
_LEAD, _PASSAGE, _PHRASE = 1.0, 0.8, 0.5  # Added to the score of the whole.
_SHORT, _SHORT_CHARS = 0.4, 400
_OPENING_CHARS = 20
_OPENING = 2  # What a prompt opens with is usually its subject, and counts this many times more.
# The weight of an occurrence in a neighbouring document, by distance, and in any other nearby.
_NEIGHBOURS = {0: 0, -1: 0.35, 1: 0.2, -2: 0.2, 2: 0.12}
_NEARBY, _NEARBY_SHARE = 8, 0.05


class Ranked(NamedTuple):
    score: float
    event_id: int
    weights: dict[str, float]  # The weight of each query term in this project.
    held: frozenset[str]  # The query terms that the document holds.
    together: frozenset[str]  # The query terms that its best passage holds.


class _Term(NamedTuple):
    text: str
    weight: float
    holders: set[int]  # The documents that hold it. Empty for a common term.
    is_common: bool
    stand_in_weight: float
    stand_in_holders: set[int]

    @property
    def condition(self) -> str:
        return any_of([_pattern(self.text)])


class _Index:
    def __init__(self, store: Store, project_id: int, scopes: list[str]) -> None:
        self._store, self._project_id, self._scopes = store, project_id, scopes
        self._total = timeline.progress(store, project_id).documents

    def holders(self, condition: str, most: int = 0) -> list[int]:
        whole = both([condition, *self._scopes])
        return search_index.newest_with(self._store, self._project_id, whole, most or _WHOLE_LIST)

    def weight(self, found: list[int]) -> float:
        """The inverse document frequency. For a cut list it is estimated from the list's span."""
        count: float = len(found)
        if count == _WHOLE_LIST:
            newest = search_index.first_number(self._project_id) + self._total
            count *= self._total / (newest - found[-1] + 1)
        return math.log(1 + (self._total - count + 0.5) / (count + 0.5))


def rarest_weight(store: Store, project_id: int) -> float:
    """The weight of a term that only one document holds."""
    return _Index(store, project_id, []).weight([0])


def rank(
    store: Store, project_id: int, query: Query, scopes: list[str], wanted: int
) -> list[Ranked]:
    """At least the best `wanted`, best first. Every document must meet all the `scopes`."""
    index = _Index(store, project_id, scopes)
    terms = [_look_up(index, text, query.stand_ins.get(text, [])) for text in query.terms]
    read = search_index.documents(store, _shortlist(index, terms, 2 * wanted + 20))
    documents = [(number, Document.parse(text), event_id) for number, text, event_id in read]
    typical = sum(len(each.main) for _, each, _ in documents) / max(1, len(documents))
    weights = {
        stand_in: term.stand_in_weight
        for term in terms
        if term.stand_in_holders
        for stand_in in query.stand_ins[term.text]
    } | {_pattern(term.text): term.weight for term in terms if term.holders or term.is_common}
    found = []
    for number, document, event_id in documents:
        whole, lead, held = _score(number, document, len(document.main) / typical, terms)
        best, together = _best_passage(document, terms)
        # A short turn would get both the lead's and the passage's bonus in full, so scale them
        # down.
        shortness = min(1, _SHORT_CHARS / len(document.main)) ** 2
        parts = (1 - shortness) * (_LEAD * lead + _PASSAGE * best)
        score = whole * (1 + shortness * _SHORT) + parts + _PHRASE * _phrases(document, terms)
        found.append(Ranked(score, event_id, weights, held, together))
    return sorted(found, key=lambda ranked: (ranked.score, ranked.event_id), reverse=True)


def _pattern(text: str) -> str:
    """The term to look up. One CJK character becomes a prefix, since pairs are indexed."""
    return f"{text}*" if len(text) == 1 and text >= "\u3400" else text


def _look_up(index: _Index, text: str, stand_ins: list[str]) -> _Term:
    found = index.holders(any_of([_pattern(text)]))
    is_widened = stand_ins and len(found) < _WIDEN_BELOW
    others = index.holders(any_of([text, *stand_ins])) if is_widened else []
    is_common = len(found) == _WHOLE_LIST
    return _Term(
        text,
        index.weight(found),
        set() if is_common else set(found),
        is_common,
        _STAND_IN * index.weight(others),
        set() if len(others) == _WHOLE_LIST else {*others} - {*found},
    )


def _shortlist(index: _Index, terms: list[_Term], size: int) -> list[int]:
    scores: dict[int, float] = defaultdict(float)
    for term in terms:
        for document in term.holders:
            scores[document] += term.weight
        for document in term.stand_in_holders:
            scores[document] += term.stand_in_weight
    common = sorted((t for t in terms if t.is_common), key=lambda t: -t.weight)[:_MOST_COMBINED]
    rare = [term.condition for term in terms if term.holders]
    for term in common if rare else ():
        for document in index.holders(both([either(rare), term.condition]), len(scores)):
            scores[document] += term.weight
    _add_common_holders(index, common, scores, size)
    best = sorted(sorted(scores), key=scores.__getitem__)[-3 * size :]
    widened = [
        (scores[number] + (scores.get(number - 1, 0) + scores.get(number + 1, 0)) / 4, number)
        for number in best
    ]
    # Also read the turns whose prompt opens with all the terms, which may tie with many others.
    known = [asked_label(term.text) for term in terms if term.holders or term.is_common]
    asked = index.holders(both(any_of([label]) for label in known), _MOST_ASKED) if known else []
    return list({*asked, *(document for _, document in sorted(widened, reverse=True)[:size])})


def _add_common_holders(
    index: _Index, common: list[_Term], scores: dict[int, float], size: int
) -> None:
    """Scores documents with all the common terms, then with fewer, while they can make the list."""
    for count in range(len(common), 0, -1):
        enough = size // 2
        bar = sorted(scores.values())[-enough] if len(scores) >= enough else 0
        groups = [(sum(t.weight for t in group), group) for group in combinations(common, count)]
        for weight, group in sorted(groups, key=lambda entry: -entry[0]):
            if weight > bar:
                for document in index.holders(both(term.condition for term in group), size):
                    scores[document] = max(scores[document], weight)


def _score(
    number: int, document: Document, length: float, terms: list[_Term]
) -> tuple[float, float, frozenset[str]]:
    """BM25 on the whole, the weight of the terms in its lead, and the terms that it holds."""
    damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length)
    nearby = tuple(range(number - _NEARBY, number + _NEARBY + 1))
    opening = document.main[:_OPENING_CHARS]
    score, lead, held = 0.0, 0.0, []
    for term in terms:
        spaced = f" {term.text} "
        lesser = document.lesser.count(spaced) + (spaced in document.activity)
        count = document.main.count(spaced) + _LESSER * lesser or number in term.holders
        held += [term.text] * bool(count)
        if count and spaced in document.lead:
            lead += term.weight
            count += _OPENING * (spaced in opening)
        for near in term.holders.intersection(nearby):
            count += _NEIGHBOURS.get(near - number, _NEARBY_SHARE)
        earned = term.weight * count * (_SATURATION + 1) / (count + damping)
        score += max(earned, term.stand_in_weight) if number in term.stand_in_holders else earned
    return score, lead, frozenset(held)


def _phrases(document: Document, terms: list[_Term]) -> float:
    """The weight of the terms that stand side by side, as they do in the query."""
    return sum(
        min(first.weight, second.weight)
        for first, second in pairwise(terms)
        if (phrase := f" {first.text} {second.text} ") in document.main or phrase in document.lesser
    )


def _best_passage(document: Document, terms: list[_Term]) -> tuple[float, frozenset[str]]:
    best: tuple[float, list[_Term]] = (0.0, [])
    for section, share in ((document.main, 1), (document.lesser, 0.8)):
        held = [(spaced, term) for term in terms if (spaced := f" {term.text} ") in section]
        if share * sum(term.weight for _, term in held) > best[0]:
            for passage in section.split("|"):
                inside = [term for spaced, term in held if spaced in passage]
                if (weight := share * sum(term.weight for term in inside)) > best[0]:
                    best = weight, inside
    return best[0], frozenset(term.text for term in best[1])
