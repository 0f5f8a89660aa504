"""Remembering that something was forgotten, without keeping it, so that it cannot come back."""

from agent_mem_daemon.model.turns import Turn, map_text
from agent_mem_daemon.store.connection import Store, digest

# Erased text keeps its length, so that spans further on still point at the right words.
BLANK = "█"


def record(store: Store, key: bytes, project_id: int, passage: str = "") -> None:
    """With no passage, the whole turn or act is gone."""
    store.insert("erasures", (key, project_id, len(passage), digest(key.hex(), passage)), "REPLACE")


def is_gone(store: Store, key: bytes) -> bool:
    return bool(store.row("SELECT 1 FROM erasures WHERE key = ? AND length = 0", key))


def scrub(store: Store, key: bytes, project_id: int | None, turn: Turn) -> Turn | None:
    """The turn without its forgotten passages, or None if all of it was forgotten."""
    passages = set(
        store.rows(
            "SELECT length, digest FROM erasures WHERE key = ?1"
            " AND (?2 IS NULL OR project_id = ?2)",
            *(key, project_id),
        )
    )
    lengths, salt = {length for length, _ in passages}, key.hex()
    if 0 in lengths:
        return None

    def blanked(text: str) -> str:
        characters = list(text)
        for length in lengths:
            for start in range(len(text) - length + 1):
                if (length, digest(salt, text[start : start + length])) in passages:
                    characters[start : start + length] = BLANK * length
        return "".join(characters)

    return map_text(turn, blanked) if passages else turn
