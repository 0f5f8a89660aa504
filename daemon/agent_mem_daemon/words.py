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
