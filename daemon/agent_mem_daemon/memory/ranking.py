"""Ranking a project's documents for a plain question.

FTS5 only lists the documents that hold a term. Its own ranking would read every one of them, so
the cost would grow with history. Here each term gives its newest few hundred, the best of those are
read, and BM25 is computed on these alone. A question's words are often spread over a few turns,
so a document also earns a little for the terms that only its neighbours have.
"""

import heapq
import math
import re
from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

from agent_mem_daemon import words
from agent_mem_daemon.store import search_index, timeline
from agent_mem_daemon.store.connection import Store

_STOP_WORDS = """
    a about after all also am an and any are as at be been before being but by can could did do
    does doing done for from had has have having he her hers him his how i if in into is it its me
    my no not of on or our out s she should so some such t than that the their them then there
    these they this those to up us was we were what when where which while who whom whose why will
    with would you your
    al como con cual cuando de del donde el en es fue la las lo los para por que quien se su
    un una y
    什么 为什 怎么 如何 哪个 我们 是否 的 了 吗
"""
_STOP_TERMS = frozenset(words.terms(_STOP_WORDS))
_GRAMMAR_ONLY = re.compile("[\u3040-\u309f]+")
_MOST_TERMS = 24
_POSTINGS = 250
_SATURATION, _LENGTH_WEIGHT = 0.9, 0.3
_NEIGHBOURS = {-1: 0.55, 1: 0.35, -2: 0.35, 2: 0.25}


class Ranked(NamedTuple):
    score: float
    event_id: int
    weights: dict[str, float]  # Of the query's terms in this project.


def query_terms(query: str) -> list[str]:
    every = list(dict.fromkeys(words.terms(query)))
    telling = [t for t in every if t not in _STOP_TERMS and not _GRAMMAR_ONLY.fullmatch(t)]
    return (telling or every)[:_MOST_TERMS]


def rank(
    store: Store, project_id: int, terms: list[str], scopes: list[str], wanted: int
) -> list[Ranked]:
    """At least the best `wanted`, best first. Every document must hold all the `scopes`."""
    total = timeline.progress(store, project_id).documents
    newest = search_index.first_number(project_id) + total
    most = max(_POSTINGS, wanted)
    postings, weights = {}, {}
    for term in terms:
        if found := search_index.newest_with(store, project_id, [_pattern(term), *scopes], most):
            holders = len(found) if len(found) < most else most * total / (newest - found[-1] + 1)
            postings[term] = set(found)
            weights[term] = math.log(1 + (total - holders + 0.5) / (holders + 0.5))
    common = [t for t in sorted(weights, key=lambda t: -weights[t]) if len(postings[t]) == most]
    for group in _groups(common):
        for document in search_index.newest_with(
            store, project_id, [*map(_pattern, group), *scopes], wanted
        ):
            for term in group:
                postings[term].add(document)
    documents = search_index.documents(store, _shortlist(postings, weights, 2 * wanted + 20))
    typical = sum(len(text) for _, text, _ in documents) / max(1, len(documents))
    scored = [
        (_score(number, text, len(text) / typical, postings, weights), number, event_id)
        for number, text, event_id in documents
    ]
    return [Ranked(score, event_id, weights) for score, _, event_id in sorted(scored, reverse=True)]


def _pattern(term: str) -> str:
    """One CJK character is mostly indexed as the first of a pair."""
    return f"{term}*" if len(term) == 1 and term >= "\u3400" else term


def _groups(common: list[str]) -> list[tuple[str, ...]]:
    """An old document that has only common terms is in no term's list, so ask for them together."""
    if len(common) < 3:
        return list(combinations(common, 2))
    return [tuple(common), tuple(common[:2])]


def _shortlist(postings: dict[str, set[int]], weights: dict[str, float], size: int) -> list[int]:
    scores: dict[int, float] = defaultdict(float)
    for term, documents in postings.items():
        weight = weights[term]
        for document in documents:
            scores[document] += weight
    best = heapq.nlargest(3 * size, zip(scores.values(), scores, strict=True))
    widened = [
        (score + sum(scores.get(document + step, 0) for step in (-1, 1)) / 4, document)
        for score, document in best
    ]
    return [document for _, document in sorted(widened, reverse=True)[:size]]


def _score(
    number: int, text: str, length: float, postings: dict[str, set[int]], weights: dict[str, float]
) -> float:
    damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length)
    score = 0.0
    for term, weight in weights.items():
        holders = postings[term]
        if count := text.count(f" {term} ") or number in holders:
            score += weight * count * (_SATURATION + 1) / (count + damping)
            continue
        for step, share in _NEIGHBOURS.items():
            if number + step in holders:
                score += weight * share
                break
    return score
