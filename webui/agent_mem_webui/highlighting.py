"""Marking parts of stored text. All of the text is escaped."""

import re
from collections.abc import Callable
from itertools import pairwise

from markupsafe import Markup, escape

from agent_mem_webui.backend import Json

_PACK_LINE = re.compile(r"(?P<title>[A-Z][^:\n]{0,80}:)?(?P<rest>.*)")
_FRAME = ("<agent-mem", "</agent-mem", "Not shown: ", "mem_get opens")
_REFERENCE = re.compile(r"(?<!PR )#(\d+)")
_CODE = re.compile("`([^`]+)`")
_FIRST_UNSPACED_SCRIPT = "\u2e80"


def _wrap(text: str, pattern: re.Pattern[str], wrap: Callable[[re.Match[str]], Markup]) -> Markup:
    parts, end = [], 0
    for match in pattern.finditer(text):
        parts += [escape(text[end : match.start()]), wrap(match)]
        end = match.end()
    return Markup().join([*parts, text[end:]])


def pack_html(text: str) -> Markup:
    return Markup("\n").join(map(_pack_line, text.split("\n")))


def _pack_line(line: str) -> Markup:
    span = Markup('<span class="pack-{}">{}</span>').format
    if line.startswith((*_FRAME, "! ")):
        return span("warning" if line[0] == "!" else "frame", line)
    parts = _PACK_LINE.match(line)
    assert parts  # All of the pattern is optional.
    title, rest = parts["title"] or "", parts["rest"]
    # A title that names a turn heads a quote, in which "#12" is no id of ours.
    is_quote = "#" in title and not title.startswith("Plan")
    return span("title", _linked(title)) + (escape(rest) if is_quote else _linked(rest))


def _linked(text: str) -> Markup:
    link = Markup('<a href="/ui/observations/{0}">#{0}</a>').format
    return _wrap(text, _REFERENCE, lambda match: link(match[1]))


def mark_code(text: str) -> Markup:
    return _wrap(text, _CODE, lambda match: Markup("<code>{}</code>").format(match[1]))


def mark_words(text: str, prefixes: list[str]) -> Markup:
    """Marks each word that starts with one of the prefixes, also within camelCase."""
    options = [
        re.escape(prefix)
        if prefix[0] >= _FIRST_UNSPACED_SCRIPT
        else rf"(?:(?<![a-zA-Z0-9])|(?<=[a-z])(?=[A-Z]))(?i:{re.escape(prefix)})[a-z]*"
        for prefix in sorted(filter(None, prefixes), key=len, reverse=True)
    ]
    if not options:
        return escape(text)
    pattern = re.compile("|".join(options))
    return _wrap(text, pattern, lambda match: Markup("<mark>{}</mark>").format(match[0]))


def mark_spans(text: str, part: str, items: list[Json], offset: int = 0) -> Markup:
    """Links the items' spans in `text`, which starts at `offset` in this part of a turn.

    Where spans overlap, the shortest shows.
    """
    spans = [
        (item["span"][1] - offset, item["span"][2] - offset, item)
        for item in items
        if item["span"][0] == part
    ]
    spans.sort(key=lambda span: span[1] - span[0])
    edges = sorted({0, len(text), *(at for span in spans for at in span[:2] if 0 < at < len(text))})
    link = Markup('<a href="/ui/observations/{0}" title="#{0}"><mark class="{1}">{2}</mark></a>')
    parts = []
    for start, end in pairwise(edges):
        item = next((item for first, last, item in spans if first <= start < last), None)
        piece = text[start:end]
        parts.append(link.format(item["id"], item["type"], piece) if item else escape(piece))
    return Markup().join(parts)
