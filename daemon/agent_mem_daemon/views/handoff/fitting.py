"""Sharing a pack's room among its lines. Pure.

The lines take turns, each in proportion to its weight, and each gives its best piece first. So a
long reply cannot crowd out the rules, nor 500 open items the request.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from agent_mem_daemon.model.items import Item
from agent_mem_daemon.model.markup import pack_line
from agent_mem_daemon.views.handoff.quoting import Piece

CUT = "…"
_MISSES = 6  # A line gives up after this many of its pieces did not fit.


@dataclass(eq=False)
class Line:
    title: str
    pieces: Sequence[Piece]
    weight: float
    is_essential: bool = False  # Its best piece comes before any line that is not.
    # A list has a separator, and counts what is left out. A quotation marks each cut instead.
    separator: str = ""
    section: str = ""  # Its name in the statistics.
    items: Sequence[Item] = ()  # One for each piece, if it lists items.
    unlisted: int = 0
    counts_the_rest: bool = True
    most: int = 0  # Characters after which it takes no more pieces, if not 0.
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
    def text(self) -> str:
        if not self.shown:
            return ""
        if self.separator:
            body = self.separator.join(self.pieces[n].text for n in sorted(self.shown))
            more = (
                f" (+{self.omitted} more)"
                if self.counts_the_rest and self.omitted and not self.items
                else ""
            )
            return pack_line(f"{self.title} {body}{more}")
        parts = [self.title]
        for is_pasted, run in groupby(sorted(self.shown), lambda n: self.pieces[n].is_pasted):
            text = " ".join(self._after_any_cut(number) for number in run)
            parts.append(f"[pasted: {text}]" if is_pasted else text)
        return pack_line(" ".join(parts + [CUT] * (len(self.pieces) - 1 not in self.shown)))

    def _after_any_cut(self, number: int) -> str:
        is_cut = number > 0 and number - 1 not in self.shown
        return f"{CUT} " * is_cut + self.pieces[number].text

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
    sizes, misses = [len(line.text) + bool(line.shown) for line in lines], [0] * len(lines)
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
        size = len(line.text) + 1
        if size - sizes[number] <= room:
            room, sizes[number] = room - size + sizes[number], size
            taken.append((line, wanted))
        else:
            line.shown -= wanted
            # Without its best piece a quotation would mislead. A list counts what it leaves out.
            misses[number] += 1 if line.shown or line.separator else _MISSES
        queue(number)
    return taken
