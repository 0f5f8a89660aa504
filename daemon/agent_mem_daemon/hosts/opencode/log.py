"""The failed requests in OpenCode 1's log.

It waits out a usage limit, for hours if need be, and its database then only has an empty message.
"""

import os
import re
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from agent_mem_daemon import clock
from agent_mem_protocol.errors import Refusal

_BYTES_READ = 512 << 10
_LINE = re.compile(
    r'^timestamp=(\S+) level=\w+ run=\S+ message=(?:process|"stream error") (.*)', re.MULTILINE
)
_FIELD = re.compile(r'(?<!\S)([\w.]+)=(?:"((?:[^"\\]|\\.)*)"|(\S*))')


class Failure(NamedTuple):
    at: int
    text: str


def failures(path: str) -> dict[str, dict[str, Failure]]:
    """By session and message, the provider's latest words."""
    try:
        with open(path, "rb") as file:
            file.seek(max(0, os.path.getsize(path) - _BYTES_READ))
            end = file.read().decode(errors="replace")
    except OSError:
        return {}
    found: dict[str, dict[str, Failure]] = defaultdict(dict)
    under_way: dict[str, str] = {}
    for timestamp, rest in _LINE.findall(end):
        fields = {key: quoted or bare for key, quoted, bare in _FIELD.findall(rest)}
        session, error = fields.get("session.id", ""), fields.get("error.error")
        if "messageID" in fields:
            under_way[session] = fields["messageID"]
        elif error and session in under_way and fields.get("small") != "true":  # Not a title's.
            text = re.sub(r"^\w+Error: ", "", error).replace('\\"', '"')
            with suppress(Refusal):
                found[session][under_way[session]] = Failure(clock.parse(timestamp), text)
    return found
