"""Labelled statements: "Pending: X" within a line, or "Pending" as a heading over a list."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from agent_mem_daemon.derivation.text import cue_tables
from agent_mem_daemon.derivation.text.layout import Line
from agent_mem_daemon.derivation.text.wording import ERASED, masked, plain
from agent_mem_daemon.model.items import Author

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-ZÁÉÍÓÚ¿¡])|(?<=[。！？])")
_SEPARATOR = re.compile("[:：]| [-–—] ")
_CLOSER = r"(?:\*\*\*?|__|[*_](?=\s))?"  # The end of emphasis, as in `**Pending:**`.
_CLAUSE_ENDS = ".;!?,|。；！？，、"
_DECORATION = re.compile(r"^[\W_]+|[\W_]{1,8}$")


class Labelled(NamedTuple):
    kind: str
    text: str
    start: int
    end: int
    is_under_heading: bool = False  # False if its label has a colon.


class _Grammar(NamedTuple):
    kinds: dict[str, str]
    names: tuple[str, ...]
    inline: re.Pattern[str]


@cache
def _grammar(author: Author) -> _Grammar:
    kinds = cue_tables.labels("labels") | (
        cue_tables.labels("user_labels") if author == "user" else {}
    )
    names = "|".join(sorted(kinds, key=lambda label: (-len(label), label)))
    inline = (
        rf"(?<![^\W_])(?<![/.-])(?<![^\W_]_)({names})[*_]{{0,3}}(?:\s?[:：]| [-–—] ){_CLOSER}\s*"
    )
    return _Grammar(kinds, tuple(kinds), re.compile(inline, re.I))


def heading_kind(line: Line, author: Author) -> str | None:
    """The type of the entries under this line, if it is nothing but a label."""
    if len(line.text) > 60:
        return None
    return _grammar(author).kinds.get(_DECORATION.sub("", line.text).casefold())


def is_label(text: str) -> bool:
    """Whether the words before a colon end in one of the person's labels."""
    last = re.split(f"[{_CLAUSE_ENDS}]", text[-60:])[-1]
    return _DECORATION.sub("", last).casefold() in _grammar("user").kinds


def labelled(line: Line, author: Author) -> list[Labelled]:
    """The statements in a line: from its own labels, or else from the label above it."""
    if heading_kind(line, author):
        return []
    found = list(_inline(line, _grammar(author)))
    lead = line.lead
    kind = heading_kind(lead, author) if lead and not found else None
    if (
        lead
        and kind
        and (line.shape == "entry" or (line.shape, kind) == ("paragraph", "objective"))
    ):
        is_under_heading = not lead.text.rstrip("*_").endswith((":", "："))
        value = _value("completed_item" if line.ticked else kind, line, 0, len(line.text))
        found = [value._replace(is_under_heading=is_under_heading)]
    return [each for each in found if ERASED not in each.text and not is_empty(each.text)]


def is_empty(value: str) -> bool:
    bare = re.sub(r"^\W+", "", value[:200]).lower()
    return not bare or cue_tables.has(bare, "empty")


def _inline(line: Line, grammar: _Grammar) -> Iterator[Labelled]:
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
    """Whether the label starts a statement. "target" in "Build target: es2020" does not."""
    before = text[max(0, mark.start() - 24) : mark.start()].rstrip(" *_")
    if not any(map(str.isalnum, before)) or before[-1] in _CLAUSE_ENDS:
        return True
    if before[-1] in ":：":  # "The page says: Rule: ..." reports someone else's words.
        return False
    return mark[1][0].isupper() and (after_label or before.split()[-1].islower())


def _value(kind: str, line: Line, start: int, end: int) -> Labelled:
    if kind not in ("decision", "constraint") and (
        stop := _SENTENCE_END.search(line.text, start, end)
    ):
        end = stop.start()
    value = line.text[start:end].rstrip(" *;,|；，、")
    return Labelled(kind, plain(value), line.start + start, line.start + start + len(value))
