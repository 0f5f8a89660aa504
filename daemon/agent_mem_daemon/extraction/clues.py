"""Which patterns a text could match, told from its words, so that the rest need not be tried.

A pattern is spelled out into the strings that it can match, with a space for any character between
words and `*` for anything else. Each stretch between its own spaces then gives a clue: pieces of
words, one of which every matching text holds.
"""

import re
from collections.abc import Iterator
from functools import lru_cache, reduce
from operator import or_

EVERY_TEXT = 1

_ANYTHING = frozenset("*")
_MOST_SPELLINGS = 1500
_LONGEST_PIECE = 8
_TOKEN = re.compile(
    r"(\(\?:|\(\?<?[=!]|\(\??|\[\^?\]?(?:\\.|[^\]\\])*\]|\\[uUxN\d]\w*|\\.|\w+(?![?*+{])|.)"
    r"((?:[?*+]|\{\d*,?\d*\})[?+]?)?",
    re.DOTALL,
)
_PIECE = re.compile(r" ?\w+ ?")
_WORD = re.compile(r"\w+")

Spellings = frozenset[str]


class Clues:
    """Each clue is one bit of an integer. Patterns must begin and end at the edges of words."""

    def __init__(self) -> None:
        self._bits: dict[Spellings, int] = {}
        self._by_piece: dict[str, int] = {}
        self._in_word = lru_cache(maxsize=1 << 14)(self._look_in)

    def needed_by(self, pattern: str) -> tuple[int, int]:
        """The most telling clue that a match shows, and all. Give every pattern before any text."""
        clues = sorted(_clues(pattern), key=lambda pieces: -min(map(len, pieces)))
        bits = [*map(self._bit, clues), EVERY_TEXT]
        return bits[0], reduce(or_, bits)

    def shown_by(self, text: str) -> int:
        return reduce(or_, map(self._in_word, text.split()), EVERY_TEXT)

    def _bit(self, pieces: Spellings) -> int:
        if pieces not in self._bits:
            bit = self._bits[pieces] = 2 << len(self._bits)
            for piece in pieces:
                self._by_piece[piece] = self._by_piece.get(piece, 0) | bit
        return self._bits[pieces]

    def _look_in(self, word: str) -> int:
        spaced = f" {' '.join(_WORD.findall(word))} "
        pieces = {
            spaced[start : start + length]
            for length in range(1, _LONGEST_PIECE + 1)
            for start in range(len(spaced) - length + 1)
        }
        return reduce(or_, map(self._by_piece.__getitem__, self._by_piece.keys() & pieces), 0)


def _clues(pattern: str) -> Iterator[Spellings]:
    branches, _ = _group(iter(_TOKEN.findall(pattern)))
    stretches: list[list[Spellings]] = [[]]
    for part in branches[0] if len(branches) == 1 else [_either(branches)]:
        if part == {" "}:
            stretches.append([])
        else:
            stretches[-1].append(part)
    for stretch in stretches:
        pieces = frozenset(
            max(_PIECE.findall(f" {spelling} "), key=len, default="")[:_LONGEST_PIECE]
            for spelling in _in_sequence(stretch)
        )
        if "" not in pieces:
            yield pieces


def _group(tokens: Iterator[tuple[str, str]]) -> tuple[list[list[Spellings]], str]:
    """Each alternative as its parts, up to the closing bracket, and that bracket's quantifier."""
    branches: list[list[Spellings]] = [[]]
    for token, quantifier in tokens:
        if token == ")":
            return branches, quantifier
        if token == "|":
            branches.append([])
        elif token[0] != "(":
            branches[-1].append(_repeated(_spelled(token), quantifier))
        else:
            inner, repeat = _group(tokens)
            if token[-1] not in "=!":  # A look ahead or behind matches no characters.
                branches[-1].append(
                    _ANYTHING if token == "(?" else _repeated(_either(inner), repeat)
                )
    return branches, ""


def _spelled(token: str) -> Spellings:
    if _WORD.fullmatch(token):
        return frozenset([token])
    if token[0] == "[" and _WORD.fullmatch(token[1:-1]):
        return frozenset(token[1:-1])
    if token in (r"\W", r"\s") or (token[0] != "[" and token != "." and not _WORD.search(token)):
        return frozenset(" ")
    return _ANYTHING


def _repeated(part: Spellings, quantifier: str) -> Spellings:
    if not quantifier or (quantifier[0] == "+" and part == {" "}):
        return part
    return part | {""} if quantifier[0] == "?" or part == {" "} else _ANYTHING


def _either(branches: list[list[Spellings]]) -> Spellings:
    return frozenset().union(*map(_in_sequence, branches))


def _in_sequence(parts: list[Spellings]) -> Spellings:
    spellings = frozenset([""])
    for part in parts:
        endings = part if len(spellings) * len(part) <= _MOST_SPELLINGS else _ANYTHING
        spellings = frozenset(start + ending for start in spellings for ending in endings)
    return spellings
