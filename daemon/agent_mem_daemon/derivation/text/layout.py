"""Markdown as lines of prose with exact offsets. Code, quotations and logs are left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Shape = Literal["heading", "entry", "row", "paragraph"]

_FENCE = re.compile(r"[ \t]*(?:[-*+] |\d{1,3}[.)] )?(`{3,}(?=[^`]*$)|~{3,})")
_MARKER = re.compile(
    r"(?P<indent>[ \t\u3000]*)(?:(?P<hashes>#{1,6})[ \t]+)?"
    r"(?P<bullet>[-*+•–][ \t]+|[・●◦]\s?"
    r"|(?:\*\*)?[(（]?(?P<number>\d{1,3})"
    r"(?:[.)](?:\*\*)?[ \t]+|[、）．]\s?|\.(?=[\u3040-\u9fff])))?"
    r"(?:\[(?P<box>[ xX])\][ \t]+)?"
)
_BOLD_LINE = re.compile(r"(?:\W{1,3} )?(?:\*\*[^*]{1,80}\*\*|__[^_]{1,80}__|【[^】]{1,40}】)[:：]?")
_PASTED_TAG = re.compile(r"<([a-z][\w-]{0,30})(?: [^<>]{0,200})?>$")
_OUTPUT = r"""
    [$❯⎿│┌└├╭╰✗✖] | \S{1,40}@\S{1,60}[ :].{0,80}[$%#]\  | PS\ [A-Z]:       # a terminal
    | \[?\d{4}-\d\d-\d\d[T ]\d\d: | \[?\d\d:\d\d:\d\d | \w{3}\ +\d\d?\ \d\d:\d\d:   # logs
    | \[?(?:ERROR|WARN|INFO|DEBUG|FAIL(?:ED)?)\b | npm\ (?:ERR|WARN) | [\w./\\-]{1,200}:\d+:
    | at\ \S{1,200}\ ?\( | File\ " | Traceback\  | E\ {3} | [\w.]{0,60}(?:Error|Exception):
    | ===\ [A-Z]{3} | ---\ (?:FAIL|PASS) | \((?:fail|pass)\) | (?:error|fatal|panic|hint|remote):
    | diff\ --git | @@ | \{"
"""
_MACHINE_OUTPUT = re.compile(_OUTPUT, re.VERBOSE)
_NOT_PROSE = re.compile(
    r"""> | ~~ | ::\w | `[★─]                           # quoted, struck out or drawn by a host
    | [-=*_─━]{3}[-=*_─━ ]*$ | \|[-:| ]+$                # rules
    | // | /\* | \+\+\+ | "[^"]{1,80}":\  | [{}\]<]      # code
    | """
    + _OUTPUT,
    re.VERBOSE,
)
# People wrap their own instructions in these.
_OWN_TAGS = ("rules", "constraints", "instructions", "requirements", "task", "goal", "important")
_IN_OWN_TAG = re.compile(rf"<({'|'.join(_OWN_TAGS)})>(.+)</\1>")
_INLINE_NUMBER = re.compile(r"(?<=[\s:：,，;；、])[(（]?(\d)(?:[.)] |[）、])(?=[^\d\s])")
_LONGEST_ENUMERATION = 1000
_QUOTE_CLOSERS = {'"': '"', "“": "”", "「": "」", "«": "»"}
_TRIPLE_QUOTE = '"""'


@dataclass(slots=True)
class Line:
    text: str  # Without its bullet, number or hashes.
    start: int
    shape: Shape
    indent: int = 0
    number: int | None = None
    ticked: bool | None = None  # None without a checkbox.
    lead: "Line | None" = None  # The heading, lead-in or outer entry that it stands under.

    @property
    def introduces(self) -> bool:
        return self.shape == "heading" or self.text.rstrip("*_").endswith((":", "："))


def is_machine_output(row: str) -> bool:
    return bool(_MACHINE_OUTPUT.match(row))


def prose_lines(text: str) -> list[Line]:
    lines: list[Line] = []
    heading: Line | None = None
    lead_in: Line | None = None
    outer: list[Line] = []
    for raw, offset in _unfenced(text):
        line = _parse(raw, offset, in_list=bool(outer))
        if line is None:
            continue
        if line.shape == "heading":
            heading, lead_in, outer = line, None, []
        elif line.shape == "paragraph" and not (outer and line.indent):
            follows = lead_in is not None and lead_in is lines[-1] and lead_in.introduces
            # A lead-in does not reach past skipped text, such as a code block.
            follows = follows and not text[lines[-1].start + len(lines[-1].text) : offset].strip()
            line.lead = lead_in if follows else heading
            if outer:  # A paragraph after a list has left that list's section.
                line.lead = heading = None
            lead_in, outer = line, []
        else:
            while outer and outer[-1].indent >= line.indent:
                outer.pop()
            introduced = lead_in is not None and (lead_in.introduces or heading is None)
            line.lead = outer[-1] if outer else lead_in if introduced else heading
            outer.append(line)
        lines += _enumerated(line)
    return lines


def _enumerated(line: Line) -> list[Line]:
    """A line such as "Two things: 1. x 2. y" as a lead-in and its entries; any other as it is."""
    if "2" not in line.text or line.shape in ("heading", "row"):
        return [line]
    marks = list(_INLINE_NUMBER.finditer(line.text, 0, _LONGEST_ENUMERATION))
    first = 1 if line.number is None else line.number + 1
    numbers = [int(mark[1]) for mark in marks]
    if (
        not marks
        or numbers[-1] < 2
        or first > 2
        or numbers != list(range(first, first + len(marks)))
    ):
        return [line]
    text, lines = line.text, [line]
    line.text = text[: marks[0].start()].rstrip()
    lead = line if line.number is None else line.lead
    for mark, end in zip(marks, [*(each.start() for each in marks[1:]), len(text)], strict=True):
        entry = text[mark.end() : end].rstrip()
        lines.append(Line(entry, line.start + mark.end(), "entry", 0, int(mark[1]), None, lead))
    return [each for each in lines if each.text]


def _unfenced(text: str) -> Iterator[tuple[str, int]]:
    offset, closer = 0, ""
    raws = text.split("\n")
    # A quotation mark starts a quoted block only if some line ends with its closer.
    closers = {raw.rstrip()[-1:] for raw in raws}
    for raw in raws:
        start, offset = offset, offset + len(raw) + 1
        bare = raw.strip()
        if closer:
            if bare.startswith(closer) or bare.endswith(closer):
                closer = ""
        elif fence := _FENCE.match(raw):
            closer = fence[1]
        elif (tag := _PASTED_TAG.match(bare)) and tag[1] not in _OWN_TAGS:
            closer = f"</{tag[1]}>"
        elif bare.count(_TRIPLE_QUOTE) == 1:
            closer = _TRIPLE_QUOTE
        elif (mark := _QUOTE_CLOSERS.get(bare[:1])) and mark not in bare[1:] and mark in closers:
            closer = mark
        elif own := _IN_OWN_TAG.fullmatch(bare):
            yield own[2], start + raw.index("<") + own.start(2)
        elif bare:
            yield raw.rstrip(), start


def _parse(raw: str, offset: int, in_list: bool) -> Line | None:
    marker = _MARKER.match(raw)
    assert marker is not None  # Every part of the pattern is optional.
    body = raw[marker.end() :]
    indent = len(marker["indent"].expandtabs(4))
    listed = bool(marker["bullet"] or marker["box"])
    if not body or _NOT_PROSE.match(body) or (indent >= 4 and not listed and not in_list):
        return None
    shape: Shape = "paragraph"
    if marker["hashes"] or (not listed and _BOLD_LINE.fullmatch(body) and body[-3] not in ".!。"):
        shape = "heading"
    elif listed:
        shape = "entry"
    elif body.startswith("|"):
        shape = "row"
    number = int(marker["number"]) if marker["number"] else None
    ticked = marker["box"] != " " if marker["box"] else None
    return Line(body, offset + marker.end(), shape, indent, number, ticked)
