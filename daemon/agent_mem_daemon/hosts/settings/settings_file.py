"""A host's settings file, read as plain data and written back in the form it came in."""

import codecs
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from agent_mem_daemon.files import replace_file
from agent_mem_daemon.hosts.settings import json_edit
from agent_mem_protocol.errors import Refusal

_FORMATS = {".toml": "toml", ".js": "js"}
_WITH_TRAILING_COMMAS = ("opencode", "kilo")  # Other hosts may reject a file that has one.


class UnusableSettings(Refusal):
    """A file that agent-mem will not edit."""


class SettingsFile:
    """Change `data`, then `save`. A missing file reads as empty."""

    def __init__(self, path: Path, *, blank: bool = False) -> None:
        """`blank` ignores what is on disk."""
        self.path = path
        self._format = import_module(f"{__package__}.{_FORMATS.get(path.suffix, 'json')}_edit")
        try:
            self._stored = path.read_bytes() if not blank and path.exists() else b""
            self._text = self._stored.decode("utf-8-sig")
            self.data: dict[str, Any] = self._format.parse(self._text)
        except OSError as error:
            raise self.unusable(f"cannot be read ({error.strerror})") from None
        except UnicodeDecodeError:
            raise self.unusable("is not UTF-8 text") from None
        except (ValueError, RecursionError) as error:
            raise self.unusable(f"is malformed ({error})") from None
        allows_commas = self._format is not json_edit or path.stem in _WITH_TRAILING_COMMAS
        if not allows_commas and json_edit.has_trailing_commas(self._text):
            raise self.unusable("is malformed (a comma stands before a closing bracket)")
        if not isinstance(self.data, dict):
            raise self.unusable("is malformed (it does not hold an object)")

    def as_new(self) -> str:
        """Its settings as a file of their own."""
        text: str = self._format.update("", self.data)
        return text

    def unusable(self, reason: str) -> UnusableSettings:
        return UnusableSettings(f"{self.path} {reason}")

    def get(self, *keys: str) -> Any:
        value: Any = self.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def table(self, *keys: str) -> dict[str, Any]:
        """The table at `keys`, made if need be."""
        table = self.data
        for key in keys:
            if table.get(key) is None:
                table[key] = {}
            table = table[key]
            if not isinstance(table, dict):
                raise self.unusable(f"is malformed ({key} does not hold named settings)")
        return table

    def strings(self, *keys: str) -> list[str]:
        values = self.get(*keys)
        if values is None:
            return []
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            raise self.unusable(f"is malformed ({'.'.join(keys)} is not a list of strings)")
        return values

    def delete(self, *keys: str) -> None:
        """Delete a setting, and each table that it leaves empty."""
        while keys:
            parent = self.table(*keys[:-1])
            del parent[keys[-1]]
            keys = () if parent else keys[:-1]

    @property
    def has_json_comments(self) -> bool:
        return json_edit.has_comments(self._text)

    @property
    def changed(self) -> bool:
        return bool(self.data != self._format.parse(self._text))

    def content(self) -> bytes:
        """What `save` would write. It is parsed again, so that no edit can corrupt the file."""
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise self.unusable("is read-only")
        is_crlf = 0 < self._text.count("\r\n") == self._text.count("\n")
        try:
            before = self._text.replace("\r\n", "\n") if is_crlf else self._text
            text: str = self._format.update(before, self.data)
            is_faithful = self._format.parse(text) == self.data
        except ValueError:
            is_faithful = False
        if not is_faithful:
            raise self.unusable("is laid out in a way that cannot be edited safely")
        mark = codecs.BOM_UTF8 if self._stored.startswith(codecs.BOM_UTF8) else b""
        return mark + (text.replace("\n", "\r\n") if is_crlf else text).encode()

    def save(self) -> None:
        content = self.content()
        is_spent = not content or (not self.data and self.path.stem == "agent-mem")
        if is_spent and not self.path.is_symlink():
            self.path.unlink()
            return
        self.path.resolve().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(self.path, content)
