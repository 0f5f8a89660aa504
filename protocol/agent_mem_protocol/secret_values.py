"""What a value looks like: generated, a reference to a secret, or neither."""

import re

_CHUNK = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UNSAYABLE = re.compile(r"[b-df-hj-np-tv-xz]{5}|q[^ul]|^[^aeiouy]*$|[jqxz]{2}", re.IGNORECASE)
_HEX = re.compile(r"[0-9a-f-]{16,}", re.IGNORECASE)
# A variable, a call, a template, a path or a placeholder names a secret without being one.
_REFERENCE = re.compile(
    r"""\$[{(]|\$[A-Za-z_]\w*$|%\w+%|%s|<[%\w -]|\{|\[|!\w+$|~?\.{0,2}/\w+/|\w+://
    | &?[A-Za-z_][\w.?]*+[(\[<{](?:["'a-zA-Z_)\]]|$) | [A-Za-z_]\w*(?:\??\.[A-Za-z_]\w*)+$
    | [\w./-]+\.[a-z]{1,5}(?::\d+)*$ | [A-Z][A-Z\d]*(?:_[A-Z\d]+)+$ | \W*$
    | .*(?:\.\.\.|…|\*\*\*|(?i:xxxx|your[_ -]|redacted|placeholder))""",
    re.VERBOSE,
)
_STAND_INS = frozenset(
    [
        "none",
        "null",
        "nil",
        "true",
        "false",
        "undefined",
        "str",
        "string",
        "text",
        "bytes",
        "any",
        "required",
        "optional",
        "password",
        "pass",
        "passwd",
        "secret",
        "token",
        "key",
        "value",
        "hidden",
        "empty",
        "wrong",
        "invalid",
        "missing",
        "expired",
        "yes",
        "no",
    ]
)


def is_generated(value: str) -> bool:
    """Whether the value looks random: too little of it reads as words."""
    chunks = _CHUNK.findall(value)
    size = sum(map(len, chunks))
    if size < 8 or not value.isascii() or " " in value or all(map(str.isdigit, chunks)):
        return False
    if _HEX.fullmatch(value):
        return not re.match(r"\d{4}-\d\d-\d\d", value)
    words = [c for c in chunks if len(c) > 2 and c.isalpha() and not _UNSAYABLE.search(c)]
    numbers = [chunk for chunk in chunks if chunk.isdigit()]
    readable = sum(map(len, words)) + (sum(map(len, numbers)) if len(numbers) < 2 else 0)
    is_choppy = len(chunks) > 4 and size < len(chunks) * 2.7
    return is_choppy or (len(numbers) > 2 and value.isalnum()) or readable < size * 0.55


def is_reference(value: str) -> bool:
    return value.lower() in _STAND_INS or bool(_REFERENCE.match(value))


def is_made_up(value: str) -> bool:
    """Whether it looks like a password that a person chose: a word with digits or symbols."""
    return bool(
        re.fullmatch(r"(?=.{6})[A-Za-z@$!]+\d+[!-/:-@]*|\d{4,}|[A-Za-z\d]+[!@#*]+\w*", value)
    )
