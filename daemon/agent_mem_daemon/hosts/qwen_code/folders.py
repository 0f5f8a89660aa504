"""The variables that move Qwen Code's folders, which it also takes from `.env` files."""

import os
import re
from contextlib import suppress
from pathlib import Path

_ASSIGNMENT = re.compile(
    r"""^\s*(?:export\s+)?(\w+)(?:[ \t]*=|: )[ \t]*(?:(["'`])(.*?)\2|([^#\n]*))""", re.MULTILINE
)


def moved_folder(variable: str) -> Path | None:
    """It may be relative, which Qwen Code counts from wherever it is started."""
    value = _variables().get(variable)
    return Path(os.path.expanduser(value)) if value else None


def _variables() -> dict[str, str]:
    """The environment wins, then the first file that has a value. No project's file counts."""
    found = dict(os.environ)
    if not found.get("QWEN_HOME"):
        found = _read(Path.home()) | _read(Path.home() / ".qwen") | found
    if folder := found.get("QWEN_HOME"):
        found = _read(Path(os.path.expanduser(folder))) | found
    return found


def _read(folder: Path) -> dict[str, str]:
    """Only these variables are kept, since the file also holds keys."""
    with suppress(OSError):
        text = (folder / ".env").read_text("utf-8-sig", errors="replace")
        values = {
            name: quoted or bare.strip() for name, _, quoted, bare in _ASSIGNMENT.findall(text)
        }
        return {
            name: values[name] for name in ("QWEN_HOME", "QWEN_RUNTIME_DIR") if values.get(name)
        }
    return {}
