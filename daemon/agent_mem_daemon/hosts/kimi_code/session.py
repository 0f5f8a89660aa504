"""The folder that a Kimi Code session runs in, which its transcript does not say."""

from contextlib import suppress
from pathlib import Path

from agent_mem_daemon.hosts.reading.calls import field_of, text_of
from agent_mem_protocol.jsontext import decode


def working_folder(session: Path) -> str | None:
    """Versions differ in which key of state.json has it. The oldest leave it to the index."""
    with suppress(OSError, ValueError):
        state = decode((session / "state.json").read_bytes())
        for holder, key in ((state, "cwd"), (state, "workDir"), (field_of(state, "custom"), "cwd")):
            if folder := text_of(field_of(holder, key)):
                return folder
    index = session.parent.parent.parent / "session_index.jsonl"
    with suppress(OSError):
        for line in reversed(index.read_bytes().splitlines()):
            with suppress(ValueError):
                entry = decode(line) if session.name.encode() in line else None
                if field_of(entry, "sessionId") == session.name:
                    return text_of(field_of(entry, "workDir")) or None
    return None
