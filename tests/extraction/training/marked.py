"""Reading the marked conversations beside this file. Their format is in docs/extraction.md."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

_MARK = re.compile(r"\{([GTBORD]\d*)\|([^}\n]*)\}")
_SPEAKER = re.compile(r"^(===.*|---$(?=\nU:)|[UAS]:)", re.MULTILINE)


class Mark(NamedTuple):
    id: str  # Its letter is its kind.
    part: str
    start: int
    end: int


@dataclass
class MarkedTurn:
    session: int
    user: str = ""
    reply: str = ""
    marks: list[Mark] = field(default_factory=list)
    still_open: set[str] = field(default_factory=set)
    reversed: set[str] = field(default_factory=set)

    def ids_at(self, part, start, end):
        """The marks that cover half of this span, or half of which it covers."""
        return {
            mark.id
            for mark in self.marks
            if mark.part == part
            and 2 * (min(end, mark.end) - max(start, mark.start))
            >= min(end - start, mark.end - mark.start)
        }


def _unmarked(text, part, marks):
    while found := _MARK.search(text):
        marks.append(Mark(found[1], part, found.start(), found.start() + len(found[2])))
        text = text[: found.start()] + found[2] + text[found.end() :]
    return text


def read_conversations(path: Path):
    conversations, session = [], 0
    pieces = _SPEAKER.split(path.read_text("utf-8"))[1:]
    for speaker, text in zip(pieces[::2], map(str.strip, pieces[1::2]), strict=True):
        if speaker.startswith("==="):
            conversations.append(turns := [])
        elif speaker == "---":
            session += 1
        elif speaker == "U:":
            turns.append(turn := MarkedTurn(session))
            turn.user = _unmarked(text, "user", turn.marks)
        elif speaker == "A:":
            turn.reply = _unmarked(text, "reply", turn.marks)
        else:
            still_open, _, undone = text.partition("|")
            turn.still_open, turn.reversed = set(still_open.split()), set(undone.split())
    return conversations
