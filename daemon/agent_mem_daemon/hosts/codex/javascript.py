"""The literal arguments of tool calls in a script that Codex's model wrote. Nothing is run."""

import re
from collections.abc import Iterator
from typing import Any

from agent_mem_protocol.limits import MAX_DEPTH

# An unclosed string or comment runs to the end, so that no character is scanned twice.
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)"""
    r"""|("(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?|[\w$]+|\S)""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def tool_calls(source: str, names: tuple[str, ...]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each `tools.NAME({...})`. A value that the script computes is None."""
    if not any(name in source for name in names):
        return
    script = _Script([token for token in _TOKEN.findall(source) if token])
    while token := script.next():
        if token in ("const", "let", "var") and script.peek(1) == "=":
            name = script.next()
            script.next()
            script.constants[name] = script.literal(0)
        elif token == "tools" and script.peek() == "." and script.peek(1) in names:
            _, name, _ = script.next(), script.next(), script.next()
            if isinstance(given := script.literal(0), dict):
                yield name, given


def _unquote(token: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        code = match[1] or match[2]
        return chr(int(code, 16)) if code else _ESCAPED.get(match[3], match[3])

    text = _ESCAPE.sub(unescape, token[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Script:
    def __init__(self, tokens: list[str]) -> None:
        self.constants: dict[str, Any] = {}
        self._tokens = tokens
        self._position = 0

    def peek(self, ahead: int = 0) -> str:
        position = self._position + ahead
        return self._tokens[position] if position < len(self._tokens) else ""

    def next(self) -> str:
        token = self.peek()
        self._position += 1
        return token

    def literal(self, depth: int) -> Any:
        """Reads as far as the text is literal, so a call inside an expression is still found."""
        token = self.peek()
        if depth > MAX_DEPTH or token in ("", "tools"):
            return None
        if token == "{":
            return self._object(depth + 1)
        if token == "[":
            return self._array(depth + 1)
        if token[0] in "\"'`":
            self.next()
            return None if token[0] == "`" and "${" in token else _unquote(token)
        return self.constants.get(self.next()) if token[0].isalnum() or token[0] in "_$" else None

    def _array(self, depth: int) -> list[Any] | None:
        values = []
        while self.next() in ("[", ",") and self.peek() != "]":
            values.append(self.literal(depth))
            if self.peek() not in (",", "]"):
                return None
            if self.peek() == "]":
                break
        self.next()
        return values

    def _object(self, depth: int) -> dict[str, Any] | None:
        fields = {}
        while self.next() in ("{", ",") and self.peek() not in ("}", ""):
            key = self.next()
            key = _unquote(key) if key[0] in "\"'" else key
            if self.peek() == ":":
                self.next()
                fields[key] = self.literal(depth)
            else:
                fields[key] = self.constants.get(key)
            if self.peek() not in (",", "}"):
                del fields[key]
                return fields
            if self.peek() == "}":
                break
        self.next()
        return fields
