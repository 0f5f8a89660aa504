"""Stored Markdown as HTML. Markup in it stays text, and nothing in it loads or styles anything."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

_MOST_HIGHLIGHTED = 8000  # Characters of one block. Some lexers are slow on long input.
_LINK = re.compile(r"!?\[([^\[\]]{1,200})\]\([^()\s]{1,500}\)")
_MARKUP = re.compile(r"\*\*|```\w*|`|(?<!\S)(?:#{1,6} |[|:-]*---[|:-]*+(?!\S))")


def _highlighted(code: str, language: str, _attributes: str) -> str:
    """Empty leaves the escaping to the parser."""
    try:
        lexer = get_lexer_by_name(language)
    except ClassNotFound:
        return ""
    if len(code) > _MOST_HIGHLIGHTED:
        return ""
    return highlight(code, lexer, HtmlFormatter(nowrap=True, classprefix="t-"))


_parser = MarkdownIt("js-default", {"breaks": True, "highlight": _highlighted}).disable("image")


def _flattened(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from token.children or ()


def to_html(text: str) -> Markup:
    tokens = _parser.parse(text)
    for token in _flattened(tokens):
        token.attrs.pop("style", None)  # A table's alignment, which the page's policy forbids.
        if token.type in ("heading_open", "heading_close"):  # Below the page's own headings.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        if token.type == "link_open":
            target = str(token.attrs["href"])
            is_web = target.startswith(("https://", "http://"))
            # A file's path would lead into the inspector.
            token.attrs = {"href": target, "rel": "noreferrer"} if is_web else {"title": target}
    return Markup(_parser.renderer.render(tokens, _parser.options, {}))


def to_plain(passage: str) -> str:
    """For one line that was cut from anywhere, and so cannot be parsed."""
    return " ".join(_MARKUP.sub("", _LINK.sub(r"\1", passage)).split())
