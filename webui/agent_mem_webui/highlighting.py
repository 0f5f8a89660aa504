"""Marking parts of stored text. All of the text is escaped."""

import re
from itertools import groupby, pairwise

from markupsafe import Markup, escape

from agent_mem_webui.backend import Json

_SPAN = '<span class="pack-{0}">{1}</span>'
_CODE = re.compile("`([^`]+)`")
_FIRST_UNSPACED_SCRIPT = "\u2e80"


def pack_html(pack: Json) -> Markup:
    """Each part links to the item that it stands for, or to the sentence that it quotes."""
    text, parts, end = pack["text"], [], 0
    for stretch in pack["stretches"]:
        role, words = stretch["role"], text[stretch["start"] : stretch["end"]]
        url = f"/ui/observations/{stretch['id']}"
        if said_at := stretch["said_at"]:
            url = f"/ui/turns/{stretch['id']}?said={'.'.join(map(str, said_at))}"
        form = '<a class="pack-{0}" href="{2}">{1}</a>' if stretch["id"] else _SPAN
        parts += [text[end : stretch["start"]], Markup(form).format(role, words, url)]
        end = stretch["end"]
    return Markup().join([*parts, text[end:]])


def mark_code(text: str) -> Markup:
    code = Markup("<code>{}</code>").format
    return Markup().join(code(p) if n % 2 else p for n, p in enumerate(_CODE.split(text)))


def mark_words(text: str, prefixes: list[str]) -> Markup:
    """Marks each word that starts with one of the prefixes, also within camelCase.

    Scripts without spaces are searched by overlapping pairs of characters, whose marks are joined.
    """
    options = [
        re.escape(prefix)
        if prefix[0] >= _FIRST_UNSPACED_SCRIPT
        else rf"(?:(?<![a-zA-Z0-9])|(?<=[a-z])(?=[A-Z]))(?i:{re.escape(prefix)})[a-z]*"
        for prefix in sorted(filter(None, prefixes), key=len, reverse=True)
    ]
    found = re.finditer(f"(?=({'|'.join(options)}))", text) if options else ()
    marked = {at for match in found for at in range(*match.span(1))}
    runs = groupby(range(len(text)), marked.__contains__)
    parts = ((is_marked, "".join(text[at] for at in run)) for is_marked, run in runs)
    mark = Markup("<mark>{}</mark>").format
    return Markup().join(mark(words) if is_marked else words for is_marked, words in parts)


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
