"""Reading a plain question as terms. Nothing in it is syntax. Pure."""

import re
from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from agent_mem_daemon import words

_IDEOGRAPH = re.compile("[\u3400-\u9fff]")
_MOST_TERMS = 24
_FEWEST_TERMS_OF_A_QUESTION = 3
_FAMILY_LETTERS = 6


class Query(NamedTuple):
    terms: list[str]
    # For a term, others that may stand in for it. One that ends in `*` is a prefix.
    stand_ins: dict[str, list[str]]


@cache
def _related() -> dict[str, list[str]]:
    related: dict[str, list[str]] = defaultdict(list)
    for line in files(__package__).joinpath("related.txt").read_text("utf-8").splitlines():
        kind, _, members = line.partition("#")[0].rpartition(">")
        group = [term for word in members.split() for term in words.terms(word)[:1]]
        for term in words.terms(kind) or group:
            related[term] += [other for other in group if other not in (term, *related[term])]
    return dict(related)


def read_query(text: str) -> Query:
    """A word or two are taken literally. Only a longer question is widened."""
    every = list(dict.fromkeys(words.terms(text)))
    content_terms = [t for t in every if words.is_content_term(t)]
    terms = (content_terms or every)[:_MOST_TERMS]
    if (
        len(content_terms) < _FEWEST_TERMS_OF_A_QUESTION
        or len(text.split()) + len(_IDEOGRAPH.findall(text)) < 4
    ):
        return Query(terms, {})
    stand_ins = {term: [s for s in _stand_ins(term) if s not in terms] for term in terms}
    return Query(terms, {term: found for term, found in stand_ins.items() if found})


def _stand_ins(term: str) -> list[str]:
    if ideographs := _IDEOGRAPH.findall(term):
        return [f"{character}*" for character in ideographs] + _related().get(term, [])
    family = (
        [f"{term[:_FAMILY_LETTERS]}*"] if len(term) >= _FAMILY_LETTERS and term.isalpha() else []
    )
    return family + _related().get(term, [])
