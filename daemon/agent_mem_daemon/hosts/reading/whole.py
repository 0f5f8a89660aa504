"""For a host whose records change or come out of order, so that each reading takes them all."""

import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

import msgspec

from agent_mem_daemon.hosts.reading.base import Batch, Estimate, Source
from agent_mem_daemon.hosts.reading.tail import opened, read_line


def lines_of(path: str) -> Iterator[bytes | None]:
    """None stands for an overlong line. A last line that is still being written is left out."""
    with opened(path) as file:
        while True:
            line, is_whole = read_line(file)
            if not (is_whole or (line and line.rstrip().endswith(b"}") and _parses(line))):
                return
            if line is None or not line.isspace():
                yield line


def _parses(line: bytes) -> bool:
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except ValueError:
        return False
    return True


class WholeSource(Source):
    def __init__(self, path: str, host: str) -> None:
        super().__init__(path, host)
        self._given: dict[tuple[str, str], int] = {}  # The hash of each turn, as last given.

    def changes_in(self, whole: Batch, estimates: Mapping[str, Estimate] = {}) -> Iterator[Batch]:
        """One batch for each turn that differs from the last reading, then one for the rest."""
        self.has_turns |= bool(whole.turns)
        for turn in whole.turns:
            key, content = (turn.session, turn.turn), hash(msgspec.json.encode(turn))
            if self._given.get(key) != content:
                self._given[key] = content
                yield Batch([turn], [], 0, estimate=estimates.get(turn.turn))
        yield whole._replace(turns=[])


def local_path(address: object) -> str | None:
    """The path of a `file:` URI."""
    if not (isinstance(address, str) and address.startswith("file:///")):
        return None
    return os.path.normpath(re.sub(r"^/(?=[A-Za-z]:)", "", unquote(address[7:])))
