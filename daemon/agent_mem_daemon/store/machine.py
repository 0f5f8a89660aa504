"""What tells this data folder's turns from another machine's."""

import os
from functools import lru_cache
from pathlib import Path

from agent_mem_daemon.files import replace_file


@lru_cache(maxsize=4)
def machine_id(home: Path) -> str:
    if not (path := home / "machine-id").exists():
        replace_file(path, os.urandom(8).hex().encode())
    return path.read_text().strip()
