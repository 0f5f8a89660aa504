"""A text as pieces that can be quoted apart, ranked by its structure. Pure."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from textwrap import wrap
from typing import Literal, NamedTuple

from agent_mem_daemon.derivation.text import cue_tables, sentences
from agent_mem_daemon.derivation.text.labels import heading_kind
from agent_mem_daemon.derivation.text.layout import Line, prose_lines
from agent_mem_daemon.derivation.text.voice import Paste, is_document, pastes
from agent_mem_daemon.derivation.text.wording import normalized, plain
from agent_mem_daemon.views.masking import Mask

TextKind = Literal["request", "reply", "remark", "document"]

_LONGEST_PIECE = 320
_SHORTEST_OPENING = 20
_HEAD_CHARS, _TAIL_CHARS = 12_000, 4_000
_ROW = re.compile(r"[^\n]*\S[^\n]*")
_DECORATION = re.compile(r"\s*(?:```\w*|~~~\w*|[-=*_─━|: ]{3,}|`?[★─].*|</?[\w-]+>)\s*")
_IN_CODE = "¤"  # What `normalized` leaves of a code span.
_ERASED = re.compile("█+")
# What matters in a log or in code is the line that says what went wrong.
_ERROR = re.compile(r"error|fail|exception|panic|denied|not found|cannot", re.IGNORECASE)


class Piece(NamedTuple):
    text: str  # Empty once it is masked.
    worth: float  # Higher gets room first.
    under: int | None = None  # The piece that it makes no sense without, such as its heading.
    whole: str = ""  # Its sentence, without a list's mark, if that is not all of `text`.
    is_pasted: bool = False
    id: int = 0  # The item or turn that it stands for, in a line that lists several.


@lru_cache(maxsize=256)
def pieces(text: str, text_kind: TextKind) -> tuple[Piece, ...]:
    """In the order of the text."""
    if len(text) > _HEAD_CHARS + _TAIL_CHARS:
        head, tail = text[:_HEAD_CHARS].rpartition("\n")[0], text[-_TAIL_CHARS:].partition("\n")[2]
        fence = "\n```" * (head.count("```") % 2)
        text = f"{head or text[:_HEAD_CHARS]}{fence}\n…\n{tail or text[-_TAIL_CHARS:]}"
    text = _ERASED.sub("[forgotten]", text)
    pasted = pastes(text) if text_kind == "request" else ()
    if text_kind == "request" and is_document(text):
        text_kind = "document"
    found = list(_pieces(text, text_kind, pasted))
    # Give no opening bonus to an agent's "Perfect!" or "Done.".
    shortest = _SHORTEST_OPENING if text_kind in ("reply", "remark") else 0
    prose = [n for n, piece in enumerate(found) if piece.worth > 0 and len(piece.text) >= shortest]
    prose = prose or [*range(len(found))]
    bonuses = dict(zip(prose, (6, 3, 1.5), strict=False))
    for number, bonus in zip(
        reversed(prose), (4, 1.5) if text_kind != "document" else (2,), strict=False
    ):
        bonuses[number] = max(bonus, bonuses.get(number, 0))
    return tuple(
        piece._replace(worth=piece.worth + bonuses.get(n, 0) - n / max(len(found), 10))
        for n, piece in enumerate(found)
    )


def _pieces(text: str, text_kind: TextKind, pasted: tuple[Paste, ...]) -> Iterator[Piece]:
    lines = iter(prose_lines(text))
    line, count = next(lines, None), 0
    places: dict[int, int] = {}  # The last piece of each line that leads others.
    for row in _ROW.finditer(text):
        found: list[Piece] = []
        has_prose = False
        while line and line.start < row.end():
            under = places.get(line.lead.start) if line.lead else None
            found += _of_line(line, text_kind, under, count + len(found), pasted)
            if line.introduces:
                places[line.start] = count + len(found) - 1
            line, has_prose = next(lines, None), True
        if not has_prose and not _DECORATION.fullmatch(row[0]):
            found = _marked(_of_other(row[0].strip()), row.end(), pasted)
        count += len(found)
        yield from found


def _marked(found: list[Piece], end: int, pasted: tuple[Paste, ...]) -> list[Piece]:
    is_pasted = any(paste.start < end <= paste.end for paste in pasted)
    return [piece._replace(is_pasted=True) for piece in found] if is_pasted else found


def _of_other(row: str) -> list[Piece]:
    """The pieces of a row that is not prose: code, a log or a quotation."""
    if row.startswith("> "):
        return _cut(f"({row[2:]})", 1)
    return _cut(row, -0.5 if _ERROR.search(row) else -2)


def _of_line(
    line: Line, text_kind: TextKind, under: int | None, place: int, pasted: tuple[Paste, ...]
) -> list[Piece]:
    end = line.start + len(line.text)
    if line.shape == "heading":
        return _marked(_cut(plain(line.text).rstrip(":：") + ":", 0 if place else 1), end, pasted)
    if line.shape == "row":
        cells = (plain(cell) for cell in line.text.strip("| ").split("|"))
        return _marked(_cut(f"| {', '.join(cells)}", 1, under), end, pasted)
    mark = "" if line.shape != "entry" else f"{line.number}. " if line.number else "- "
    mark += "" if line.ticked is None else "[x] " if line.ticked else "[ ] "
    worth = (
        2.0 + bool(line.number) * 0.7 - bool(line.indent) * 0.6 + 2 * _is_about_what_is_left(line)
    )
    found: list[Piece] = []
    for number, sentence in enumerate(sentences.split(line.text, line.start)):
        own = worth - 0.5 * bool(number) + _said(sentence, text_kind)
        if sentence.text.rstrip("*").endswith(":") and line.shape == "paragraph":
            own -= 0.8  # A lead-in is shown anyway with what it introduces.
        needs = place if number and line.shape == "entry" else under
        parts = _cut(plain(sentence.text), own, needs, "" if number else mark)
        found += _marked(parts, sentence.end, pasted)
    return found


def _is_about_what_is_left(line: Line) -> bool:
    if line.ticked is False:
        return True
    lead = line.lead
    if not lead or not lead.introduces:
        return False
    is_labelled = heading_kind(lead, "agent") in ("pending_item", "blocker")
    return is_labelled or cue_tables.has(normalized(lead.text), "left_heading", "state_heading")


def _said(sentence: sentences.Sentence, text_kind: TextKind) -> float:
    text = normalized(sentence.text)
    if text_kind in ("request", "document"):
        is_limit = cue_tables.has(text, "lasting", "limit")
        if text_kind == "document":
            return 0.6 * is_limit + sentence.is_question
        return 2.5 * is_limit + sentence.is_question + bool(_ERROR.search(text))
    if text.count(_IN_CODE) > len(text) * 0.6:
        return -0.8  # Mostly a command or a path, which other lines show better.
    if text_kind == "remark" and cue_tables.has(text, "narration"):
        return -2.5
    return 1.5 * cue_tables.has(text, "admission", "finding") + sentence.is_question


def _cut(sentence: str, worth: float, under: int | None = None, mark: str = "") -> list[Piece]:
    """The sentence as one piece, or if it is long as several, with the first ranked highest."""
    text = " ".join((mark + sentence).split())
    parts = [text] if len(text) <= _LONGEST_PIECE else wrap(text[:4000], _LONGEST_PIECE * 2 // 3)
    return [Piece(part, worth - 0.4 * n, under, sentence) for n, part in enumerate(parts) if part]


def masked(found: Sequence[Piece], mask: Mask, turn_id: int) -> Sequence[Piece]:
    """The pieces with hidden ones emptied, so that each leaves a `…`, or [] if all are hidden."""
    kept = [p._replace(text="") if mask.hides(p.whole or p.text, turn_id) else p for p in found]
    return kept if any(piece.text for piece in kept) else []
