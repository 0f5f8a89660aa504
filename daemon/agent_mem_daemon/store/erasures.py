"""Remembering that something was forgotten, without keeping it, so that it cannot come back."""

from itertools import product

from msgspec.structs import replace

from agent_mem_daemon.model.turns import Turn, map_text
from agent_mem_daemon.store.connection import Store, digest

# Erased text keeps its length, so that spans further on still point at the right words.
BLANK = "█"


def record(store: Store, key: bytes, project_id: int, passage: str = "") -> None:
    """With no passage, the whole turn or act is gone."""
    for form in {passage, _loose(passage)}:
        store.insert("erasures", (key, project_id, len(form), digest(key.hex(), form)), "REPLACE")


def _loose(text: str) -> str:
    """An echo may differ in case and line breaks. The length stays."""
    lowered = text.lower()
    return (lowered if len(lowered) == len(text) else text).replace("\n", " ")


def refuse_summaries(store: Store, turn: Turn, project_id: int = 0) -> None:
    """From now on, the host's summaries of this turn's session are not kept."""
    record(store, _summaries_key(turn), project_id)


def _summaries_key(turn: Turn) -> bytes:
    return digest("summaries", turn.runtime, turn.session)


def every(store: Store) -> list[tuple[bytes, int, int, bytes]]:
    """Key, project id, length and digest."""
    return store.rows("SELECT * FROM erasures")


def adopt(store: Store, key: bytes, project_id: int, length: int, passage_digest: bytes) -> None:
    """Another memory's erasure keeps text out, but does not touch what this one still holds."""
    is_held = store.row(
        "SELECT 1 FROM turns WHERE key = ?1"
        " AND NOT (?2 AND instr(user || reply || events || more, ?3))"
        " UNION SELECT 1 FROM acts WHERE key = ?1",
        *(key, length, BLANK),
    )
    if not is_held:
        store.insert("erasures", (key, project_id, length, passage_digest), "REPLACE")


def close_off(store: Store, name: str, before: int) -> None:
    """A forgotten project leaves only this: a hash of each of its names, with the time."""
    store.insert("erasures", (digest("project", name), 0, before, b""), "REPLACE")


def closed_off(store: Store, name: str) -> int:
    return (
        store.value("SELECT max(length) FROM erasures WHERE key = ?", digest("project", name)) or 0
    )


def cutoff(store: Store) -> int:
    """All projects' history before this time was forgotten."""
    return store.setting("erased_before")


def raise_cutoff(store: Store, at: int) -> None:
    store.put_setting("erased_before", max(cutoff(store), at))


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
    if turn.summary and is_gone(store, _summaries_key(turn)):
        turn = replace(turn, summary="")

    def blanked(text: str) -> str:
        characters = list(text)
        for length, form in product(lengths, {text, _loose(text)}):
            for start in range(len(text) - length + 1):
                if (length, digest(salt, form[start : start + length])) in passages:
                    characters[start : start + length] = BLANK * length
        return "".join(characters)

    return map_text(turn, blanked) if passages else turn
