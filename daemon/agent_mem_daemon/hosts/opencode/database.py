"""OpenCode's live database. It also holds credentials, so only three tables can be read."""

import sqlite3
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from agent_mem_daemon import clock
from agent_mem_daemon.hosts.opencode.reader import OpenCodeReader
from agent_mem_daemon.hosts.reading.base import Batch, Source, WholeSession
from agent_mem_protocol.errors import Refusal

_TABLES = ("session", "message", "part")
_LOCK_SECONDS = 0.1  # A call may be waiting.
_SLACK = 5_000  # A row may be committed some time after its stamp.
# A session's own stamp moves with each prompt, and its rows' stamps until the turn ends.
_CHANGED = """
SELECT id, directory, parent_id, revert FROM session AS s WHERE time_updated > ?1 - ?2 AND (
    time_updated > ?1
    OR EXISTS (SELECT 1 FROM message WHERE session_id = s.id AND time_updated > ?1)
    OR EXISTS (SELECT 1 FROM part WHERE session_id = s.id AND time_updated > ?1)
) ORDER BY time_created
"""
_MESSAGES = "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY 2, 1"
_PARTS = "SELECT time_created, data FROM part WHERE message_id = ? ORDER BY id"


def _authorise(action: int, table: str | None, *_: object) -> int:
    may = action == sqlite3.SQLITE_SELECT or (action == sqlite3.SQLITE_READ and table in _TABLES)
    return sqlite3.SQLITE_OK if may else sqlite3.SQLITE_DENY


class Sessions(Source):
    """Rows change in place, so a session that has changed is read whole."""

    def __init__(self, path: str, read_until: int) -> None:
        super().__init__(path, OpenCodeReader.host)
        self._read_until = read_until

    def batches(self) -> Generator[Batch, None, None]:
        address, began = f"{Path(self.path).absolute().as_uri()}?mode=ro", clock.now()
        since = self._read_until - _SLACK
        self.lines = self.skipped = 0
        try:
            with closing(
                sqlite3.connect(address, _LOCK_SECONDS, uri=True, check_same_thread=False)
            ) as database:
                database.set_authorizer(_authorise)
                for session in database.execute(_CHANGED, (since, clock.DAY)).fetchall():
                    reader = OpenCodeReader(Path(self.path))
                    for line in _records(database, *session):
                        self.lines += 1
                        reader.feed(line)
                    batch = reader.take(at_end=True)
                    self.skipped += batch.skipped
                    self.has_turns |= bool(batch.turns)
                    is_whole = not (batch.skipped or reader.conversation.delegated)
                    whole = WholeSession(session[0], {turn.turn for turn in batch.turns})
                    yield batch._replace(whole_session=whole if is_whole else None)
        except sqlite3.Error as error:
            raise Refusal(f"cannot read {self.path}: {error}") from None
        self._read_until = began

    @property
    def names_folder(self) -> bool:
        return True


def _records(
    database: sqlite3.Connection, session: str, folder: str, parent: str | None, revert: str | None
) -> Iterator[bytes]:
    """The session's rows in order, each as a line for the reader."""

    def line(kind: str, data: str | None, **fields: object) -> bytes:
        return msgspec.json.encode({kind: msgspec.Raw(data or "{}"), **fields})

    yield line("session", revert, id=session, folder=folder, parent=parent)
    for message_id, at, message in database.execute(_MESSAGES, (session,)).fetchall():
        yield line("message", message, id=message_id, at=at)
        for part_at, part in database.execute(_PARTS, (message_id,)).fetchall():
            yield line("part", part, at=part_at)
        yield line("end", message, id=message_id)
