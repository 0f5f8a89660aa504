"""The id that tells this data folder's turns from another machine's."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from agent_mem_daemon.files import replace_file


def machine_id(home: Path) -> str:
    """Empty if the id cannot be saved. The database write that follows reports the full disk."""
    with suppress(OSError):
        return _saved_id(home / "machine-id")
    return ""


@lru_cache(maxsize=4)
def _saved_id(path: Path) -> str:
    if not path.exists():
        replace_file(path, os.urandom(8).hex().encode())
    return path.read_text().strip()
