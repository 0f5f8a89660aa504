"""Changing a file that belongs to the user."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def replace_file(path: Path, content: bytes, new_mode: int = 0o600) -> None:
    with replacing(path, new_mode) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, new_mode: int = 0o600) -> Iterator[BinaryIO]:
    """Swap in what is written atomically, through any symlink, keeping the file's permissions."""
    target = path.resolve()
    mode = target.stat().st_mode & 0o7777 if target.exists() else new_mode
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
