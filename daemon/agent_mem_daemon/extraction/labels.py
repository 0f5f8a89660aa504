"""Labelled statements: "Pending: X" within a line, or "Pending" as a heading over a list."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from agent_mem_daemon.extraction.language import LANGUAGES, cue_file
from agent_mem_daemon.extraction.layout import Line
from agent_mem_daemon.extraction.wording import ERASED, masked, plain

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-ZÁÉÍÓÚ¿¡])|(?<=[。！？])")
_SEPARATOR = re.compile("[:：]| [-–—] ")
_CLOSER = r"(?:\*\*\*?|__|[*_](?=\s))?"  # Of emphasis that takes in the colon.
_CLAUSE_ENDS = ".;!?,|。；！？，、"
_DECORATION = re.compile(r"^[\W_]+|[\W_]{1,8}$")


class Labelled(NamedTuple):
    kind: str
    text: str
    line: Line
    start: int
    end: int


class _Grammar(NamedTuple):
    kinds: dict[str, str]
    names: tuple[str, ...]
    inline: re.Pattern[str]
    empty: re.Pattern[str]


@cache
def _grammar() -> _Grammar:
    sources = [cue_file(code) for code in LANGUAGES]
    kinds = {
        label: kind
        for source in sources
        for kind, labels in source["labels"].items()
        for label in labels
    }
    names = "|".join(sorted(kinds, key=lambda label: (-len(label), label)))
    inline = (
        rf"(?<![^\W_])(?<![/.-])(?<![^\W_]_)({names})[*_]{{0,3}}(?:\s?[:：]| [-–—] ){_CLOSER}\s*"
    )
    empty = "|".join(source["empty_value"] for source in sources)
    return _Grammar(
        kinds, tuple(kinds), re.compile(inline, re.I), re.compile(rf"\W*(?:{empty}|$)", re.I)
    )


def heading_kind(line: Line) -> str | None:
    """The type of the entries under this line, if it is nothing but a label."""
    if len(line.text) > 60:
        return None
    return _grammar().kinds.get(_DECORATION.sub("", line.text).casefold())


def labelled(line: Line) -> list[Labelled] | None:
    """What the line's labels state, or None if it has no label and stands under none."""
    if heading_kind(line):
        return []
    found = list(_inline(line))
    lead = line.lead
    if not found and lead and line.shape != "row" and (kind := heading_kind(lead)):
        if line.shape == "paragraph" and kind != "objective":
            return None
        kind = "completed_item" if line.ticked else kind
        found = [_value(kind, line, 0, len(line.text))]
    if not found:
        return None
    return [each for each in found if ERASED not in each.text and not _is_empty(each.text)]


def _is_empty(value: str) -> bool:
    return bool(_grammar().empty.match(value))


def _inline(line: Line) -> Iterator[Labelled]:
    grammar = _grammar()
    # Most separators follow no label, and this finds that out far sooner than the full pattern.
    heads = _SEPARATOR.split(line.text.lower())[:-1]
    if not any(head.rstrip("*_ \xa0").endswith(grammar.names) for head in heads):
        return
    text = masked(line.text)
    marks: list[re.Match[str]] = []
    for mark in grammar.inline.finditer(text):
        if mark[1].lower() in grammar.kinds and _opens_statement(text, mark, bool(marks)):
            marks.append(mark)
    for index, mark in enumerate(marks, 1):
        end = marks[index].start() if index < len(marks) else len(text)
        yield _value(grammar.kinds[mark[1].lower()], line, mark.end(), end)


def _opens_statement(text: str, mark: re.Match[str], after_label: bool) -> bool:
    """A label's word in "Build target: es2020" is not a label."""
    before = text[max(0, mark.start() - 24) : mark.start()].rstrip(" *_")
    if not any(map(str.isalnum, before)) or before[-1] in _CLAUSE_ENDS:
        return True
    if before[-1] in ":：":  # "The page says: Rule: ..." reports someone else's words.
        return False
    return mark[1][0].isupper() and (after_label or before.split()[-1].islower())


def _value(kind: str, line: Line, start: int, end: int) -> Labelled:
    if kind != "decision" and (stop := _SENTENCE_END.search(line.text, start, end)):
        end = stop.start()
    value = line.text[start:end].rstrip(" *;,|；，、")
    return Labelled(kind, plain(value), line, line.start + start, line.start + start + len(value))
