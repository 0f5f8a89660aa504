"""Prose as sentences with exact offsets."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agent_mem_daemon.derivation.text.layout import Line
from agent_mem_daemon.derivation.text.wording import masked

# The punctuation comes before the lookbehinds, so that the search can skip ahead to it.
_END = re.compile(
    r"[.!?。！？]"
    r"""(?:(?<![.!?])\s*|(?<!\be\.g.)(?<!\bi\.e.)(?<!\bvs.)(?<!\..)[*)"”]{0,3}\s+)"""
)


class Sentence(NamedTuple):
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_question(self) -> bool:
        return self.text.rstrip("*_) ").endswith(("?", "？"))


def split(text: str, offset: int = 0) -> Iterator[Sentence]:
    """One line's sentences. None ends inside a code span or a quotation."""
    start = 0
    for end in [*(found.end() for found in _END.finditer(masked(text))), len(text)]:
        if piece := text[start:end].rstrip():
            yield Sentence(piece, offset + start)
        start = end


def sentences(lines: list[Line]) -> Iterator[Sentence]:
    for line in lines:
        if line.shape in ("entry", "paragraph"):
            yield from split(line.text, line.start)
