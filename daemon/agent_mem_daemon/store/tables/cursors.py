"""How far each transcript has been read."""

import os
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from agent_mem_daemon.store.connection import Store, as_json

Stamp = tuple[int, int, int]
_LINES_WITHOUT_A_TURN = 60


class Cursor(msgspec.Struct, gc=False):
    host: str
    stamp: Stamp  # Modification time, size and inode when it was last read to its end.
    read_by: str  # The release that read it.
    lines: int
    skipped: int
    has_turns: bool
    cwd: str | None
    reader_version: int = 1
    has_unknown_talk: bool = False  # It gave no turn, but looks like a conversation.
    lacks_folder: bool = False  # Its turns could not be filed under a project.

    @property
    def is_unreadable(self) -> bool:
        """Many lines and no turn, or mostly skipped lines: the host's format may have changed."""
        yields_nothing = not self.has_turns and self.lines > _LINES_WITHOUT_A_TURN
        return yields_nothing or self.has_unknown_talk or self.skipped * 2 > self.lines > 1

    @property
    def is_sound(self) -> bool:
        return self.has_turns and not (self.skipped or self.is_unreadable or self.lacks_folder)


def stamp(path: str, is_database: bool, companions: Iterable[str] = ()) -> Stamp:
    found = os.stat(path)
    changed_at = found.st_mtime_ns
    # SQLite writes to the -wal file first. The size is 0, since it does not tell how much is new.
    for other in (*companions, *[f"{path}-wal"] * is_database):
        with suppress(OSError):
            if (its := os.stat(other)).st_size:
                changed_at = max(changed_at, its.st_mtime_ns)
    return changed_at, 0 if is_database else found.st_size, found.st_ino


def load(store: Store) -> dict[str, Cursor]:
    decode = msgspec.json.Decoder(Cursor).decode
    return {
        os.fsdecode(path): decode(body) for path, body in store.execute("SELECT * FROM cursors")
    }


def save(store: Store, path: str, cursor: Cursor) -> None:
    store.insert("cursors", (os.fsencode(path), as_json(cursor)), "REPLACE")


def drop(store: Store, paths: list[str]) -> None:
    store.execute_many("DELETE FROM cursors WHERE path = ?", [(os.fsencode(p),) for p in paths])
