"""Finding quoted words in turns."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, get_args

from agent_mem_daemon import words
from agent_mem_daemon.derivation.text import prompts, statements
from agent_mem_daemon.derivation.text.sentences import Sentence, split
from agent_mem_daemon.derivation.text.statements import Statement
from agent_mem_daemon.derivation.text.voice import typed_lines
from agent_mem_daemon.derivation.text.wording import ERASED, wording_key
from agent_mem_daemon.model.items import Span
from agent_mem_daemon.model.turns import Part
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.search import search_index
from agent_mem_daemon.store.tables import turns

_WORD = re.compile(r"[^\W_]+")
_ROW = re.compile(r"[ \t]*(?:#{1,6} +|[-*+•] +|\d{1,3}[.)] +)?(?:\[[ xX]\] +)?(\S[^\n]*)")
_SHORTEST_QUOTE = 4
_TURNS_TRIED = 300
_TERMS_ASKED = 16


class Typed(NamedTuple):
    span: Span
    statement: Statement


def pattern_of(quote: str) -> re.Pattern[str]:
    """A pattern for the quote's words in order, in any case and with any punctuation between."""
    return re.compile(r"[\W_]+".join(_WORD.findall(quote)) or "(?!)", re.IGNORECASE)


def find_typed(store: Store, project_id: int, quote: str) -> list[Typed]:
    """The whole sentences that hold the quote, wherever the user typed it, latest first."""
    terms = sorted(words.content_terms(quote))[:_TERMS_ASKED]
    if len(wording_key(quote)) < _SHORTEST_QUOTE or not terms:
        return []
    pattern = pattern_of(quote)
    condition = search_index.both(search_index.any_of([term]) for term in terms)
    found = []
    for event_id in islice(search_index.events_with(store, project_id, condition), _TURNS_TRIED):
        stored = turns.get(store, event_id)
        if not stored or stored.turn.voice != "person" or prompts.is_ours(stored.turn.user):
            continue
        lines = typed_lines(stored.turn.user)
        held = (statements.around(lines, *m.span()) for m in pattern.finditer(stored.turn.user))
        with_lead = (each for each in statements.statements(lines) if pattern.search(each.text))
        for each in (*filter(None, held), *with_lead)[:1]:
            if ERASED not in each.text:
                found.append(Typed(Span(stored.id, "user", each.start, each.end), each))
    return found


def sentences_holding(stored: turns.StoredTurn, quote: str) -> Iterator[Span]:
    """The spans of the sentences that hold the quote, which may have a pack's `…` in it."""
    for fragment in filter(_WORD.search, quote.replace("[pasted:", "…").split("…")):
        for part in get_args(Part):
            text = stored.turn.text(part)
            if found := pattern_of(fragment).search(text):
                for row in _ROW.finditer(text, text.rfind("\n", 0, found.start()) + 1):
                    if row.start() >= found.end():
                        break
                    own = (
                        [Sentence(row[1], row.start(1))]
                        if part == "activity"
                        else split(row[1], row.start(1))
                    )
                    for each in own:
                        if each.start < found.end() and found.start() < each.end:
                            yield Span(stored.id, part, each.start, each.end)
                break
