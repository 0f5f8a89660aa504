"""OpenCode's live database. It also holds credentials, so only the sessions' tables can be read."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from agent_mem_daemon import clock
from agent_mem_daemon.hosts.opencode import log
from agent_mem_daemon.hosts.opencode.reader import OpenCodeReader
from agent_mem_daemon.hosts.opencode.reader_v2 import OpenCode2Reader
from agent_mem_daemon.hosts.reading.base import Batch, Source, WholeSession
from agent_mem_daemon.hosts.reading.host_database import Query, querying

_TABLES = ("session", "message", "part", "session_v2", "session_message")
_SLACK = 5_000  # A row may be committed some time after its stamp.
# A session's own stamp moves with each prompt, and its rows' stamps until the turn ends.
_RECENT = """
SELECT id, directory, parent_id, revert, time_updated, time_updated > ?1 OR {rows_changed}
FROM {table} AS s WHERE time_updated > ?1 - ?2 ORDER BY time_created
"""
_ROWS_CHANGED = "EXISTS (SELECT 1 FROM {} WHERE session_id = s.id AND time_updated > ?1)"
_MESSAGES = "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY 2, 1"
_PARTS = "SELECT time_created, data FROM part WHERE message_id = ? ORDER BY id"
_ROWS = "SELECT id, type, time_created, data FROM session_message WHERE session_id = ? ORDER BY seq"


class _Session(NamedTuple):
    id: str
    folder: str
    parent: str | None
    revert: str | None
    updated_at: int
    has_changed: bool
    is_v2: bool


class Sessions(Source):
    """Rows change in place, so a session that has changed is read whole."""

    def __init__(self, path: str, host: str, log_path: str, read_until: int) -> None:
        super().__init__(path, host)
        self._log_path, self._read_until = log_path, read_until

    def batches(self) -> Generator[Batch, None, None]:
        began, since = clock.now(), self._read_until - _SLACK
        failures = log.failures(self._log_path)
        self.lines = self.skipped = 0
        with querying(Path(self.path), _TABLES) as query:
            for session in _recent_sessions(query, since):
                own = failures.get(session.id, {})
                if session.has_changed or any(failure.at > since for failure in own.values()):
                    yield self._read(query, session, own)
        self._read_until = began

    def _read(self, query: Query, session: _Session, failures: dict[str, log.Failure]) -> Batch:
        reader = (OpenCode2Reader if session.is_v2 else OpenCodeReader)(Path(self.path), self.host)
        for line in _lines(query, session, failures):
            self.lines += 1
            reader.feed(line)
        batch = reader.take(at_end=True)
        self.skipped += batch.skipped
        self.has_turns |= bool(batch.turns)
        is_whole = not (batch.skipped or session.parent)
        whole = WholeSession(session.id, {turn.turn for turn in batch.turns})
        return batch._replace(whole_session=whole if is_whole else None)

    @property
    def names_folder(self) -> bool:
        return True


def _recent_sessions(query: Query, since: int) -> list[_Session]:
    """Version 2 copies the sessions of version 1 once. Either may go on with them afterwards."""
    tables = {name for (name,) in query("SELECT name FROM sqlite_master")}
    layouts = [("session", ["message", "part"])] if "message" in tables else []
    if "session_v2" in tables or not layouts:  # Its early builds kept the first table's name.
        layouts += [("session_v2" if "session_v2" in tables else "session", ["session_message"])]
    found: dict[str, _Session] = {}
    for table, row_tables in layouts:
        rows_changed = " OR ".join(map(_ROWS_CHANGED.format, row_tables))
        for row in query(_RECENT.format(table=table, rows_changed=rows_changed), since, clock.DAY):
            session = _Session._make((*row, "session_message" in row_tables))
            # On a tie the original is read, since it marks what was not typed.
            if session.id not in found or session.updated_at > found[session.id].updated_at:
                found[session.id] = session
    return list(found.values())


def _lines(query: Query, session: _Session, failures: dict[str, log.Failure]) -> Iterator[bytes]:
    """The session's rows in order, each as a line for the reader."""

    def line(kind: str, data: str | None, **fields: object) -> bytes:
        return msgspec.json.encode({kind: msgspec.Raw(data or "{}"), **fields})

    yield line(
        "session", session.revert, id=session.id, folder=session.folder, parent=session.parent
    )
    if session.is_v2:
        for row_id, kind, at, data in query(_ROWS, session.id):
            yield line("data", data, id=row_id, type=kind, at=at)
        return
    for message_id, at, message in query(_MESSAGES, session.id):
        yield line("message", message, id=message_id, at=at)
        for part_at, part in query(_PARTS, message_id):
            yield line("part", part, at=part_at)
        failure = failures.get(message_id)
        yield line("end", message, id=message_id, failure=failure.text if failure else "")
