"""Keeping words out of later text by their hashes, whatever their case and punctuation."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from zlib import crc32

from agent_mem_daemon.store.connection import Store, digest
from agent_mem_daemon.store.tables import erasures
from agent_mem_daemon.store.tables.erasures import BLANK, Erasure

_UNSPACED = "\u3040-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_CLUE_MASK = 0xFFF  # A 12-bit hash rules out most positions, and cannot reveal a word.
_MOST_WORDS = 60  # A longer passage is kept out in parts.

_FEWEST_LETTERS = 3

EVERYWHERE = digest("words")
_ECHO = digest("echo")[:8]  # A key's prefix. The time follows, as text can be forgotten twice.


def of_session(runtime: str, session: str) -> bytes:
    return digest("words", runtime, session)


def private_in(runtime: str, session: str) -> bytes:
    return digest("private", runtime, session)


def word_count(text: str) -> int:
    return len(_WORD.findall(text))


def record(store: Store, scope: bytes, project_id: int, text: str, at: int) -> None:
    found = [word.casefold() for word in _WORD.findall(text)]
    for start in range(0, len(found), _MOST_WORDS):
        first = max(0, min(start, len(found) - _MOST_WORDS))
        part = found[first : first + _MOST_WORDS]
        hashed = digest(scope.hex(), *part)
        erasures.add(store, Erasure(scope, project_id, len(part), hashed, _clue(part[:2]), at))


def record_echo(store: Store, project_id: int, text: str, at: int) -> None:
    """Records a hash by which other machines erase the text from what they stored before `at`."""
    if sum(map(str.isalnum, text)) >= _FEWEST_LETTERS:
        record(store, _ECHO + at.to_bytes(8), project_id, text, at)


def is_echo(erasure: Erasure) -> bool:
    return erasure.key.startswith(_ECHO)


def echoes(store: Store, project_id: int, said_at: int) -> list[Erasure]:
    keys = (_ECHO + max(said_at, 0).to_bytes(8), _ECHO + b"\xff")
    return erasures.select(
        store, "key BETWEEN ? AND ? AND +project_id IN (0, ?)", *keys, project_id
    )


def of_scope(store: Store, scope: bytes) -> list[Erasure]:
    return erasures.select(store, "key = ?", scope)


def _clue(opening: list[str]) -> int:
    return crc32(" ".join(opening).encode()) & _CLUE_MASK


class ErasedWords:
    def __init__(self, erased: Iterable[Erasure]) -> None:
        self._by_clue: dict[int, list[Erasure]] = defaultdict(list)
        for erasure in erased:
            self._by_clue[erasure.clue].append(erasure)

    def found_in(self, text: str) -> Iterator[tuple[Erasure, int, int]]:
        matches = list(_WORD.finditer(text)) if self._by_clue else []
        found = [match[0].casefold() for match in matches]
        for place, word in enumerate(found):
            for clue in self._by_clue.keys() & {_clue([word]), _clue(found[place : place + 2])}:
                for erasure in self._by_clue[clue]:
                    part = found[place : place + erasure.length]
                    if digest(erasure.key.hex(), *part) == erasure.digest:
                        yield erasure, matches[place].start(), matches[place + len(part) - 1].end()

    def blanked(self, text: str) -> str:
        characters = None
        for _, start, end in self.found_in(text):
            characters = characters or list(text)
            characters[start:end] = BLANK * (end - start)
        return "".join(characters) if characters else text
