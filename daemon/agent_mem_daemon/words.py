"""Text as terms: stemmed words, the parts of identifiers, and pairs of CJK characters."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain

import Stemmer

_CJK = "\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
WORD = re.compile(rf"[{_CJK}]+|[^\W{_CJK}]+(?:\+\+(?!\w)|(?<=\b[A-Za-z])#)?")
_IS_CJK = re.compile(f"[{_CJK}]")
_IDENTIFIER_PART = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|[A-Z]|\d+")
_LONGEST_WORD = 64
_STOP_WORDS = """
    a about after all also am an and any are aren as at be been before being but by can could
    couldn did didn do does doesn doing don done during ever for from had hadn has hasn have
    having he her hers him his how i if in into is isn it its just many me much my no not of on or
    our out s she should so some such t than that the their them then there these they this those
    to too up us was wasn we were what when where which while who whom whose why will with would
    you your
    al como con cual cuando de del donde el en es fue la las lo los para por que quien se su un
    una y
    什么 为什 怎么 如何 哪个 我们 是否 的 了 吗
"""
_GRAMMAR_ONLY = re.compile("[\u3040-\u309f]+")
_stemmer = Stemmer.Stemmer("english", 0)


def word_by_word(read: Callable[[str], tuple[str, ...]]) -> Callable[[str], Iterable[str]]:
    """Applies `read` to a text's words, and remembers the result for what stands between spaces."""

    def read_all(text: str) -> tuple[str, ...]:
        return tuple(chain.from_iterable(map(read, WORD.findall(text))))

    remembered = lru_cache(maxsize=1 << 14)(read_all)

    def read_text(text: str) -> Iterable[str]:
        return chain.from_iterable(
            [
                remembered(run) if len(run) <= _LONGEST_WORD else read_all(run)
                for run in text.split()
            ]
        )

    return read_text


def terms(text: str) -> list[str]:
    """Every term of the text in order, repeats and stop words included."""
    return list(_terms(text))


def is_content_term(term: str) -> bool:
    return term not in _STOP_TERMS and not _GRAMMAR_ONLY.fullmatch(term)


def content_terms(text: str, strict: bool = False) -> frozenset[str]:
    """The terms without stop words. Unless `strict`, a text of nothing else keeps those."""
    every = frozenset(_terms(text))
    return frozenset(filter(is_content_term, every)) or (frozenset() if strict else every)


def word_terms(word: str) -> tuple[str, ...]:
    """`getUserById` gives the whole and its four parts. Terms hold no ASCII punctuation."""
    if len(word) <= _LONGEST_WORD:
        return _short_word_terms(word)
    return _pairs(word) if _IS_CJK.match(word) else _short_word_terms(word[:_LONGEST_WORD])


def _pairs(run: str) -> tuple[str, ...]:
    return tuple(run[index : index + 2] for index in range(max(1, len(run) - 1)))


@lru_cache(maxsize=1 << 12)
def _short_word_terms(word: str) -> tuple[str, ...]:
    if not word.isascii():
        word = unicodedata.normalize("NFKC", word)
        if _IS_CJK.match(word):
            return _pairs(word)
        word = unicodedata.normalize("NFKD", word)  # Accents come apart, and are dropped below.
    word = word.replace("++", "plusplus").replace("#", "sharp")
    whole = "".join(filter(str.isalnum, word.casefold()))
    parts = _IDENTIFIER_PART.findall(word) if word.isascii() else []
    found = [whole, *map(str.lower, parts)] if len(parts) > 1 else [whole]
    return tuple(_stemmer.stemWords(found)) if whole else ()


_terms = word_by_word(word_terms)
_STOP_TERMS = frozenset(terms(_STOP_WORDS))
