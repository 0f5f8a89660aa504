"""The tags that hosts put around text which the person did not type."""

import html
import re

_OPENING = re.compile(r"\s*<([A-Za-z][\w:-]{0,60})(?:\s[^<>]{0,1000})?>")


def inside(tag: str, text: str) -> str:
    """The content of the first such element, or nothing."""
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def shell_streams(text: str) -> tuple[str, str]:
    """The output of the person's own command, as Claude Code and Kimi Code write it."""
    return html.unescape(inside("bash-stdout", text)), html.unescape(inside("bash-stderr", text))


def leading_tag(text: str) -> str:
    match = _OPENING.match(text)
    return match[1] if match else ""


def without(tags: re.Pattern[str], text: str) -> str:
    """The text without such elements at its start and end.

    One in the middle stays: there the person is quoting it.
    """
    start, end = 0, len(text.rstrip())
    while (match := _OPENING.match(text, start)) and tags.fullmatch(match[1]):
        closing = f"</{match[1]}>"
        found = text.find(closing, match.end())
        if found < 0:
            break
        start = found + len(closing)
    while text.endswith(">", start, end):
        tag = text[max(text.rfind("</", start, end), start) + 2 : end - 1]
        found = text.rfind(f"\n<{tag}>", start, end) if tags.fullmatch(tag) else -1
        if found < 0:
            break
        end = found
        while end > start and text[end - 1].isspace():
            end -= 1
    return text[start:end].strip()
