"""Changing TOML while the user's comments stay beside what they describe.

tomlkit counts the comment above a table as the end of the table before, so adding or deleting a
table through it would move or erase that comment. Whole tables are therefore appended and cut as
text, and tomlkit handles values and the inline forms.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tomli  # Unlike tomllib, it reads TOML 1.1, as the hosts do.
import tomlkit

Keys = tuple[str, ...]


def parse(text: str) -> Any:
    return tomli.loads(text)


def update(text: str, wanted: dict[str, Any]) -> str:
    """`text` with the few edits that make it parse as `wanted`."""
    for keys, value in list(_differences(parse(text), wanted, ())):
        expected = parse(text)
        _assign(expected, keys, value)
        as_text = _cut_table(text, keys) if value is None else _append_table(text, keys, value)
        if _parses_as(as_text, expected):
            text = as_text
        else:
            document = tomlkit.parse(text)
            _assign(document, keys, value)
            text = tomlkit.dumps(document)
    return text


def _differences(
    present: dict[str, Any], wanted: dict[str, Any], keys: Keys
) -> Iterator[tuple[Keys, Any]]:
    """Each value to set. TOML has no null, so None stands for deletion."""
    for key in present | wanted:
        old, new = present.get(key), wanted.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new, (*keys, key))
        elif old != new:
            yield (*keys, key), new


def _assign(table: Any, keys: Keys, value: Any) -> None:
    for key in keys[:-1]:
        table = table[key]
    if value is None:
        del table[keys[-1]]
    else:
        table[keys[-1]] = value


def _append_table(text: str, keys: Keys, value: Any) -> str:
    for key in reversed(keys):
        value = {key: value}
    table = tomlkit.dumps(value)
    if not text:
        return table
    # Ending as the file did lets `_cut_table` restore it exactly.
    return f"{text}\n{table}" if text.endswith("\n") else f"{text}\n\n{table.rstrip()}"


def _cut_table(text: str, keys: Keys) -> str:
    kept: list[str] = []
    inside = False
    for line in text.split("\n"):
        if header := _header_keys(line):
            inside = header[: len(keys)] == keys
            if inside and kept and not kept[-1].strip():
                kept.pop()
        if not inside or not line.strip() or line.lstrip().startswith("#"):
            kept.append(line)
    return "\n".join(kept)


def _header_keys(line: str) -> Keys:
    keys: list[str] = []
    if line.lstrip().startswith("["):
        with suppress(ValueError):
            table = parse(line.strip())
            while isinstance(table, dict) and table:
                [(key, table)] = table.items()
                keys.append(key)
    return tuple(keys)


def _parses_as(text: str, expected: dict[str, Any]) -> bool:
    try:
        return bool(parse(text) == expected)
    except ValueError:
        return False
