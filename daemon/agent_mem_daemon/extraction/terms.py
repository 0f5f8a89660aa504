"""The terms by which two sentences are recognised as being about the same thing."""

from functools import cache

from agent_mem_daemon.extraction.language import LANGUAGES, cue_file
from agent_mem_daemon.words import terms


@cache
def _stop_terms() -> frozenset[str]:
    return frozenset(term for code in LANGUAGES for term in terms(cue_file(code)["stop_words"]))


def matching_terms(text: str) -> frozenset[str]:
    return frozenset(terms(text)) - _stop_terms()
