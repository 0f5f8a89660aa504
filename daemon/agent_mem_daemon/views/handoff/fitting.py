"""Sharing a pack's room among its lines. Pure.

The lines take turns, each in proportion to its weight, and each gives its best piece first. So a
long reply cannot crowd out the rules, nor 500 open items the request.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from agent_mem_daemon.model.items import Item
from agent_mem_daemon.model.markup import pack_line
from agent_mem_daemon.views.handoff.quoting import Piece

CUT = "…"
_MISSES = 6  # A line gives up after this many of its pieces did not fit.


class Part(NamedTuple):
    """A stretch of a pack's text, and what it stands for."""

    text: str
    role: Literal["plain", "frame", "warning", "title", "entry", "quote"] = "plain"
    id: int = 0  # An item or a turn.
    sentence: str = ""  # The words of that turn which it quotes.


def text_of(parts: Iterable[Part]) -> str:
    """One line of a pack."""
    return pack_line("".join(part.text for part in parts))


@dataclass(eq=False)
class Line:
    title: str
    pieces: Sequence[Piece]
    weight: float
    is_essential: bool = False  # Its best piece is placed before other lines get any room.
    # A list has a separator, and counts what is left out. A quotation marks each cut instead.
    separator: str = ""
    section: str = ""  # Its name in the statistics.
    items: Sequence[Item] = ()  # One for each piece, if it lists items.
    unlisted: int = 0
    counts_the_rest: bool = True
    most: int = 0  # Characters after which it takes no more pieces, if not 0.
    source_id: int = 0  # The turn or note that it quotes.
    shown: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.start_again()

    def start_again(self) -> None:
        numbers = (number for number, piece in enumerate(self.pieces) if piece.text)
        self._queue = sorted(numbers, key=lambda n: (self.pieces[n].worth, -n))

    @property
    def omitted(self) -> int:
        return sum(bool(piece.text) for piece in self.pieces) + self.unlisted - len(self.shown)

    @property
    def size(self) -> int:
        """Its length in characters, with its line break."""
        return sum(len(part.text) for part in self.parts()) + bool(self.shown)

    def parts(self) -> Iterator[Part]:
        if self.shown:
            yield Part(self.title, "title", self.source_id)
            yield from self._entries() if self.separator else self._quotation()

    def _entries(self) -> Iterator[Part]:
        for place, number in enumerate(sorted(self.shown)):
            yield Part(self.separator if place else " ")
            yield self._part(self.pieces[number])
        if self.counts_the_rest and self.omitted and not self.items:
            yield Part(f" (+{self.omitted} more)")

    def _quotation(self) -> Iterator[Part]:
        is_in_paste = False
        for number in sorted(self.shown):
            piece = self.pieces[number]
            if piece.is_pasted == is_in_paste:
                yield Part(" ")
            else:
                yield Part(" [pasted: " if piece.is_pasted else "] ")
            if number > 0 and number - 1 not in self.shown:
                yield Part(f"{CUT} ")
            yield self._part(piece)
            is_in_paste = piece.is_pasted
        yield Part("]" * is_in_paste + f" {CUT}" * (len(self.pieces) - 1 not in self.shown))

    def _part(self, piece: Piece) -> Part:
        if self.source_id:
            return Part(piece.text, "quote", self.source_id, piece.whole or piece.text)
        return Part(piece.text, "entry" if piece.id else "plain", piece.id, piece.whole)

    def next_pieces(self) -> set[int]:
        """The best piece that is left, with those that it needs."""
        while self._queue and self._queue[-1] in self.shown:
            self._queue.pop()
        wanted: set[int] = set()
        number = self._queue.pop() if self._queue else None
        while number is not None and self.pieces[number].text and number not in self.shown | wanted:
            wanted.add(number)
            number = self.pieces[number].under
        return wanted


def fit(lines: list[Line], room: int) -> list[tuple[Line, set[int]]]:
    """Fill in what each line shows. Returns what was taken, in order, so that it can be undone."""
    taken: list[tuple[Line, set[int]]] = []
    sizes, misses = [line.size for line in lines], [0] * len(lines)
    turns: list[tuple[bool, float, int, set[int]]] = []

    def queue(number: int) -> None:
        line = lines[number]
        is_full = 0 < line.most <= sizes[number]
        if not is_full and misses[number] < _MISSES and (wanted := line.next_pieces()):
            size = (sizes[number] or len(line.title)) + sum(
                len(line.pieces[n].text) for n in wanted
            )
            can_wait = bool(line.shown) or not line.is_essential
            heapq.heappush(turns, (can_wait, size / line.weight, number, wanted))

    for number in range(len(lines)):
        queue(number)
    while turns:
        _, _, number, wanted = heapq.heappop(turns)
        line = lines[number]
        line.shown |= wanted
        size = line.size
        if size - sizes[number] <= room:
            room, sizes[number] = room - size + sizes[number], size
            taken.append((line, wanted))
        else:
            line.shown -= wanted
            # Drop a quotation whose best piece does not fit, as the rest would mislead.
            misses[number] += 1 if line.shown or line.separator else _MISSES
        queue(number)
    return taken
