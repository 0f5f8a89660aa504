"""A copy of the erasures beside the database, so that they outlive a damaged one.

Each line is one erasure: its key, length, digest, clue and time, parted by spaces.
"""

import os
from contextlib import suppress

from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import erasures, projects
from agent_mem_daemon.store.tables.erasures import Erasure

FILE_NAME = "erased.txt"
_SIZE = "erasure_file_size"


def recover(store: Store) -> None:
    """If the file has changed since this database wrote it, merges their erasures both ways."""
    path = store.home / FILE_NAME
    if (size := path.stat().st_size if path.exists() else 0) == store.setting(_SIZE):
        return
    known = set(map(_line, erasures.select(store)))
    lines = set(path.read_bytes().splitlines(keepends=True) if size else ())
    for line in lines - known:
        with suppress(ValueError):  # A crash cut it short.
            key, length, digest, clue, at = line.decode().split(" ")
            found = (int(length), bytes.fromhex(digest), int(clue), int(at))
            erasures.adopt(store, Erasure(bytes.fromhex(key), 0, *found))
    store.execute("UPDATE erasures SET is_copied = ?", (known <= lines,))
    store.put_setting(_SIZE, size)


def save(store: Store) -> None:
    """Appends new erasures to the file. On a full disk they are left for the next call."""
    for project in projects.with_erased_history(store):
        projects.record_cutoff(store, project)
    if new := erasures.select(store, "NOT is_copied"):
        with suppress(OSError), open(store.home / FILE_NAME, "ab") as file:
            file.write(b"".join([b"\n", *map(_line, new)]))
            file.flush()
            os.fsync(file.fileno())
            store.execute("UPDATE erasures SET is_copied = 1 WHERE NOT is_copied")
            store.put_setting(_SIZE, file.tell())


def _line(erasure: Erasure) -> bytes:
    key, _, length, digest, clue, at = erasure
    return f"{key.hex()} {length} {digest.hex()} {clue} {at}\n".encode()
