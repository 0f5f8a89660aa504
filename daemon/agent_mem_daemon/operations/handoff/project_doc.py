"""The one marked block that is kept in a project's AGENTS.md."""

import re
from contextlib import suppress
from pathlib import Path

from agent_mem_daemon.files import replace_file
from agent_mem_protocol.errors import Refusal

START = b"<!-- agent-mem:generated-context:start -->"
END = b"<!-- agent-mem:generated-context:end -->"
# The block of codex-agent-mem is taken over.
_MARKER = re.compile(rb"<!-- (?:codex-)?agent-mem:generated-context:(start|end) -->")


def target(folder: Path) -> Path:
    override = folder / "AGENTS.override.md"
    return override if override.exists() else folder / "AGENTS.md"


def with_blocks(folder: Path) -> list[Path]:
    """The files that have a block. Both may, if the override file was added later."""
    found = []
    for path in (folder / "AGENTS.override.md", folder / "AGENTS.md"):
        with suppress(OSError):
            found += [path] * bool(_MARKER.search(path.read_bytes()))
    return found


def with_block(document: bytes, pack: str) -> bytes:
    if b"\0" in document:
        raise ValueError("it is not UTF-8 text; save it as UTF-8")
    newline = b"\r\n" if b"\r\n" in document else b"\n"
    # Fenced, so that recalled text stays text: no comment, markup or `@file` import takes effect.
    text = pack.replace("<!--", "<!‐‐").encode()
    block = newline.join([START, b"```text", *text.split(b"\n"), b"```", END])
    markers = list(_MARKER.finditer(document))
    if not markers:
        gap = b"" if not document else newline * (1 if document.endswith(b"\n") else 2)
        return document + gap + block + newline
    if [marker[1] for marker in markers] != [b"start", b"end"]:
        raise ValueError("its agent-mem markers are unbalanced; leave one start and one end")
    return document[: markers[0].start()] + block + document[markers[1].end() :]


def sync(path: Path, pack: str) -> bool:
    """Writes the pack into the file's block. Returns whether the file changed."""
    if not path.resolve().is_relative_to(path.parent.resolve()):
        raise Refusal(f"{path} was left alone: it links to a file outside the project")
    before = path.read_bytes() if path.exists() else b""
    try:
        after = with_block(before, pack)
    except ValueError as error:
        raise Refusal(f"{path} was left alone: {error}") from None
    if after != before:
        replace_file(path, after, new_mode=0o644)
    return after != before
