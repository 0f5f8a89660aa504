"""The terms by which two sentences are recognised as being about the same thing."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from agent_mem_daemon.extraction import classifier
from agent_mem_daemon.extraction.language import LANGUAGES, cue_file
from agent_mem_daemon.words import terms, word_by_word, word_terms

# Applied to every language, so that a word's term does not depend on guessing the language.
_SPANISH_ENDING = re.compile(r"(?<=[a-z]{4})(?:acion|[ai]d[oa]|ando|iendo|[aei]r(?:l[oa])?|[aoe])$")
_KATAKANA_OR_HAN = re.compile("[\u30a1-\u30fa\u30fc]{2,}|[\u3005\u3400-\u9fff\uac00-\ud7af]+")
_FIRST_CJK = "\u3005"


class _Vocabulary(NamedTuple):
    stop: frozenset[str]
    unspaced_stop: re.Pattern[str]
    weak: frozenset[str]
    canonical: dict[str, str]


def _stems(word: str) -> list[str]:
    return [_SPANISH_ENDING.sub("", term) for term in word_terms(word)]


def _stem(word: str) -> str:
    return word if word >= _FIRST_CJK else _stems(word)[0]


@cache
def _vocabulary() -> _Vocabulary:
    sources = [cue_file(code) for code in LANGUAGES]
    stop = [word for source in sources for word in source["stop_words"].split()]
    unspaced = sorted((word for word in stop if word >= _FIRST_CJK), key=len, reverse=True)
    groups = [group.split() for source in sources for group in source["synonyms"]]
    canonical = {_stem(word): _stem(group[0]) for group in groups for word in group}
    weak = [_stem(word) for source in sources for word in source["weak_words"].split()]
    return _Vocabulary(
        frozenset(word_terms(word)[0] for word in stop if word < _FIRST_CJK),
        re.compile("|".join(unspaced)),
        frozenset(canonical.get(term, term) for term in weak),
        canonical,
    )


@word_by_word
def _content_terms(word: str) -> tuple[str, ...]:
    word, vocabulary = word[:200], _vocabulary()
    if word < _FIRST_CJK:
        pairs = zip(word_terms(word), _stems(word), strict=True)
        found = [stem for term, stem in pairs if term not in vocabulary.stop]
    else:
        # Hiragana is grammar, and a katakana run is one word.
        runs = _KATAKANA_OR_HAN.findall(vocabulary.unspaced_stop.sub(" ", word))
        found = [term for run in runs for term in ([run] if "ァ" <= run[0] <= "ー" else terms(run))]
    return tuple(vocabulary.canonical.get(term, term) for term in found)


def content_terms(text: str) -> frozenset[str]:
    """Stemmed words without stop words, and with each group of synonyms as one term."""
    return frozenset(_content_terms(text))


def matching_terms(text: str) -> frozenset[str]:
    """The terms to file an item under. A text made only of stop words still gets some."""
    return content_terms(text) or frozenset(terms(text))


def is_marker(term: str) -> bool:
    """A term that a rule added to find its own items again. No word holds a colon."""
    return ":" in term


@lru_cache(maxsize=1 << 15)
def specificity(term: str) -> float:
    """How much sharing this term says, from 0 to 1."""
    if term in _vocabulary().weak or len(term) == 1:
        return 0.3
    # Overlapping pairs of Han characters count most words twice.
    return min(classifier.weights()["rarity"].get(term, 1.0), 0.7 if term[0] >= "\u3400" else 1.0)


@cache
def _families() -> list[frozenset[str]]:
    groups = [group for code in LANGUAGES for group in cue_file(code).get("alternatives", ())]
    return [frozenset(filter(str.isalnum, map(_family_term, group.split()))) for group in groups]


def _family_term(word: str) -> str:
    return _vocabulary().canonical.get(_stem(word), _stem(word))


def rivals(chosen: frozenset[str]) -> frozenset[str]:
    """Well-known alternatives to what these terms name, such as other databases."""
    return frozenset().union(*(family for family in _families() if family & chosen)) - chosen
