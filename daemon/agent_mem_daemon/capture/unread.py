"""Noticing sessions that give no turns: an unknown format, a new file name, an unread database.

Hosts keep many other files among their transcripts, so a file is reported only if its content
looks like a conversation, and no transcript of the same session was understood.
"""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from agent_mem_daemon import clock
from agent_mem_daemon.hosts.host import Host
from agent_mem_daemon.hosts.reading.host_database import querying, tables_of
from agent_mem_daemon.hosts.reading.tail import opened
from agent_mem_daemon.hosts.registry import detect
from agent_mem_daemon.store.tables.cursors import Cursor, stamp
from agent_mem_protocol.errors import Refusal

_RECENT_NS = 14 * 86_400 * 10**9
_SAME_FORMAT_WITHIN_NS = 3600 * 10**9
_MOST_EXAMINED = 100
_START_BYTES = 256 << 10
_NO_SESSION = re.compile(
    r"(?i)(\.(md|txt|log|html|png|jpe?g|web[pm]|lock|tmp|bak|backup|ya?ml|[jt]sx?)|-wal|-shm|-journal)$"
)
_OPAQUE = (".pb", ".gz", ".zst", ".db", ".sqlite", ".sqlite3")
DATABASES = (".db", ".sqlite", ".sqlite3")
_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SPEAKERS = [
    re.compile(rb'(?i):\s*"(?:\w+[._])?(?:%b)(?:[._-]\w+)?"' % names)
    for names in (b"user|human|prompt", b"assistant|model|agent|ai|gemini|reply|response")
]
_TIME = re.compile(r"20\d\d-\d\d-\d\d[T ][\d:.+Z-]{8,30}")
_TABLE_OF_TALK = re.compile(r"(?i)\w*(messag|turn|step|chat|conversation|transcript)\w*")


def may_hold_sessions(host: Host, path: str) -> bool:
    """Whether a file that is not named like a transcript might still hold sessions."""
    return host.is_unreadable(path) or not (_NO_SESSION.search(path) or host.is_other(path))


def holds_unknown_talk(host: Host, path: str) -> bool:
    """Whether a transcript that gave no turn looks like a conversation in an unknown format."""
    with suppress(OSError, Refusal), opened(path) as file:
        start = file.read(_START_BYTES)
        return detect(start.splitlines()[:30]) is not host and _holds_talk(path, start)
    return False


def _holds_talk(path: str, start: bytes) -> bool:
    if not start.startswith(b"SQLite format 3"):
        return all(speaker.search(start) for speaker in _SPEAKERS)
    return bool(_newest_rows(path))


def _newest_rows(path: str) -> list[tuple[object, ...]]:
    """The newest row of each table whose name suggests messages."""
    tables = [*filter(_TABLE_OF_TALK.fullmatch, tables_of(Path(path)))]
    rows = []
    with querying(Path(path), tables) as query:
        for table in tables:
            [(definition,)] = query("SELECT sql FROM sqlite_master WHERE name = ?", table)
            order = "" if "WITHOUT ROWID" in definition.upper() else "ORDER BY rowid DESC"
            rows += query(f'SELECT * FROM "{table}" {order} LIMIT 1')
    return rows


@lru_cache(maxsize=_MOST_EXAMINED)
def _last_message_at(path: str, changed_at: int) -> int:
    """The latest time in a database's newest rows. Its mtime changes whenever its host starts."""
    times = [0]
    with suppress(Refusal):
        for value in (value for row in _newest_rows(path) for value in row):
            if isinstance(value, int | float) and 1e9 < value < 1e13:
                times.append(int(value * (10**9 if value < 1e10 else 10**6)))
            elif isinstance(value, str) and _TIME.fullmatch(value):
                times.append(clock.parse(value) * 10**6)
    return max(at for at in times if at < changed_at + _SAME_FORMAT_WITHIN_NS)


@lru_cache(maxsize=4 * _MOST_EXAMINED)
def _looks_like_sessions(host: Host, path: str, changed_at: int) -> bool:
    with suppress(OSError, Refusal):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                start = file.read(_START_BYTES)
            is_opaque = path.endswith(_OPAQUE) and not start.startswith(b"SQLite format 3")
            return bool(start) and (
                is_opaque or host.is_unreadable(path) or _holds_talk(path, start)
            )
    return False


def _databases_beside(host: Host, roots: list[str]) -> Iterator[tuple[str, int]]:
    """Databases next to the host's folders, with their times. It may have moved sessions there."""
    for folder in {os.path.dirname(root) for root in roots}:
        with suppress(OSError):
            for entry in list(os.scandir(folder)):
                if entry.name.endswith(DATABASES) and not (
                    entry.path in roots or host.is_other(entry.path)
                ):
                    yield entry.path, stamp(entry.path, is_database=True)[0]


def unread_files(
    host: Host,
    roots: list[str],
    cursors: Mapping[str, Cursor],
    due: list[str],
    others: Mapping[str, int],
) -> list[str]:
    """The files that seem to hold unread sessions, newest first.

    `due` are transcripts yet to be read. `others` are files not named like transcripts.
    """
    understood = [c.stamp[0] for c in cursors.values() if c.has_turns and not c.is_unreadable]
    # An old file says nothing of today's format if files written well after it were understood.
    since = max(understood, default=0) - _SAME_FORMAT_WITHIN_NS
    found = {p: c.stamp[0] for p, c in cursors.items() if c.is_unreadable and c.stamp[0] > since}

    now = time.time_ns()
    since = max(since, now - _RECENT_NS)
    overtaken = max(understood, default=0) + _SAME_FORMAT_WITHIN_NS
    candidates = [*others.items()]
    candidates += (
        (path, at)
        for path, at in (() if due else _databases_beside(host, roots))
        if not understood or (at > overtaken and _last_message_at(path, at) > overtaken)
    )
    recent = sorted(((at, path) for path, at in candidates if at > since), reverse=True)
    written = [*((c.stamp[0], path) for path, c in cursors.items()), *((now, path) for path in due)]
    read_at = {
        session: at
        for at, path in (sorted(written) if recent else ())
        for session in _SESSION_ID.findall(path)[-2:]
    }

    def is_beside_a_transcript(at: int, path: str) -> bool:
        """Whether the file is only the host's second copy of a session that was read."""
        times = (read_at[each] for each in _SESSION_ID.findall(path)[-2:] if each in read_at)
        return any(path.endswith(_OPAQUE) or at - read < _SAME_FORMAT_WITHIN_NS for read in times)

    alone = [entry for entry in recent if not is_beside_a_transcript(*entry)][:_MOST_EXAMINED]
    found |= {path: at for at, path in alone if _looks_like_sessions(host, path, at)}
    return sorted(found, key=found.__getitem__, reverse=True)
