"""Changing JSON with comments while every other character stays where it is.

Comments and trailing commas are blanked to spaces, so that offsets hold and the standard decoder
does the parsing.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_STRING_OR_COMMENT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|,(?=\s*[\]}])')
_NOT_SPACE = re.compile(r"\S")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int
    value: Any


def parse(text: str) -> Any:
    """An empty file is an empty object. Bad syntax is a ValueError that names the line."""
    bare = _bare(text)
    return json.loads(bare) if bare.strip() else {}


def has_comments(text: str) -> bool:
    return _blank_comments(text) != text


def has_trailing_commas(text: str) -> bool:
    return _bare(text) != _blank_comments(text)


def update(text: str, wanted: dict[str, Any]) -> str:
    """`text` with the few edits that make it parse as `wanted`."""
    if not _blank_comments(text).strip():
        text += "\n{}\n" if text.strip() else "{}\n"
    return _update_container(text, _skip_space(_blank_comments(text), 0), wanted)


def _update_container(text: str, start: int, wanted: Any) -> str:
    members = list(_members(_bare(text), start))
    if isinstance(wanted, list):
        return _update_array(text, start, members, wanted)
    in_force = {member.key: member for member in members}  # Of repeated keys, the last counts.
    # Editing from the end leaves the offsets of earlier members valid.
    for index, member in reversed(list(enumerate(members))):
        if member.key not in wanted:
            text = _delete(text, start, index)
        elif member is in_force[member.key] and member.value != wanted[member.key]:
            text = _replace(text, member, wanted[member.key])
    for key, value in wanted.items():
        if key not in in_force:
            text = _append(text, start, f"{json.dumps(key, ensure_ascii=False)}: ", value)
    return text


def _update_array(text: str, start: int, members: list[_Member], wanted: list[Any]) -> str:
    missing = list(wanted)
    surplus = []
    for index, member in enumerate(members):
        if missing and missing[0] == member.value:
            del missing[0]
        else:
            surplus.append(index)
    for index in reversed(surplus):
        text = _delete(text, start, index)
    for value in missing:
        text = _append(text, start, "", value)
    return text


def _replace(text: str, member: _Member, value: Any) -> str:
    if isinstance(value, dict | list) and type(value) is type(member.value):
        return _update_container(text, member.value_start, value)
    return text[: member.value_start] + json.dumps(value, ensure_ascii=False) + text[member.end :]


def _append(text: str, start: int, label: str, value: Any) -> str:
    bare = _bare(text)
    members = list(_members(bare, start))
    after_last = members[-1].end if members else start + 1
    close = _skip_space(bare, after_last)
    if members and "\n" not in text[start : members[0].start]:
        addition = f", {label}{json.dumps(value, ensure_ascii=False)}"
        return text[:after_last] + addition + text[after_last:]

    first_indent = re.search(r'^[ \t]+(?=")', bare, re.MULTILINE)
    step = first_indent[0] if first_indent else "  "
    outer = _indent_at(text, start)
    indent = _indent_at(text, members[0].start) if members else outer + step
    lines = f"\n{label}{json.dumps(value, ensure_ascii=False, indent=step)}"
    comments = text[after_last:close].rstrip()
    closing_space = text[after_last + len(comments) : close]
    if not members and "\n" not in closing_space:
        closing_space = f"\n{outer}"
    addition = comments + lines.replace("\n", f"\n{indent}")
    if members:
        addition = f"{addition}," if "," in _blank_comments(comments) else f",{addition}"
    return text[:after_last] + addition + closing_space + text[close:]


def _delete(text: str, start: int, index: int) -> str:
    bare = _bare(text)
    members = list(_members(bare, start))
    member = members[index]
    before, after = text[: member.start], text[member.end :]
    comma = _skip_space(uncommented := _blank_comments(text), member.end)
    if uncommented[comma] == ",":
        after = text[member.end : comma] + text[comma + 1 :]
    elif index:
        comma = bare.index(",", members[index - 1].end)
        before = text[:comma] + text[comma + 1 : member.start]
    elif len(before.rstrip()) == start + 1 and after.lstrip()[0] in "]}":
        return before.rstrip() + after.lstrip()
    # A line break may be what ends a comment, so it goes only when another follows.
    ends_line = after.lstrip(" \t").startswith(("\n", "\r"))
    return (before.rstrip() if ends_line else before.rstrip(" \t")) + after


def _members(bare: str, start: int) -> Iterator[_Member]:
    """The members of the object or array that opens at `start`."""
    position, index = _skip_space(bare, start + 1), 0
    while bare[position] not in "]}":
        key, value_start = index, position
        if bare[start] == "{":
            key, key_end = _DECODER.raw_decode(bare, position)
            value_start = _skip_space(bare, bare.index(":", key_end) + 1)
        value, end = _DECODER.raw_decode(bare, value_start)
        yield _Member(key, position, value_start, end, value)
        position, index = _skip_space(bare, end), index + 1
        if bare[position] == ",":
            position = _skip_space(bare, position + 1)


def _blank_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(
        lambda found: found[0] if found[0][0] == '"' else re.sub(r"[^\n]", " ", found[0]), text
    )


def _bare(text: str) -> str:
    return _STRING_OR_LAST_COMMA.sub(lambda found: found[1] or " ", _blank_comments(text))


def _skip_space(bare: str, position: int) -> int:
    found = _NOT_SPACE.search(bare, position)
    return found.start() if found else len(bare)


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]
