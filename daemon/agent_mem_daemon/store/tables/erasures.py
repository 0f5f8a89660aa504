"""Remembering that something was forgotten, without keeping it, so that it cannot come back."""

from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from agent_mem_daemon.model.turns import Turn, map_text
from agent_mem_daemon.store.connection import Store, digest

# Erased text keeps its length, so that spans further on still point at the right words.
BLANK = "█"
_COLUMNS = "key, project_id, length, digest, clue, at"
_ALL_PROJECTS = "*"


class Erasure(NamedTuple):
    key: bytes
    project_id: int  # 0 if it holds in any.
    length: int
    digest: bytes
    clue: int = 0
    at: int = 0


def add(store: Store, erasure: Erasure) -> None:
    store.insert(f"erasures ({_COLUMNS})", erasure, "INSERT OR IGNORE")


def select(store: Store, condition: str = "1", *values: object) -> list[Erasure]:
    rows = store.rows(f"SELECT {_COLUMNS} FROM erasures WHERE {condition}", *values)
    return [Erasure(*row) for row in rows]


def record(store: Store, key: bytes, project_id: int, passage: str = "") -> None:
    """With no passage, the whole turn or act is gone."""
    for form in {passage, _loose(passage)}:
        add(store, Erasure(key, project_id, len(form), digest(key.hex(), form)))


def _loose(text: str) -> str:
    """An echo may differ in case and line breaks. The length stays."""
    lowered = text.lower()
    return (lowered if len(lowered) == len(text) else text).replace("\n", " ")


def refuse_summaries(store: Store, turn: Turn, project_id: int = 0) -> None:
    """From now on, the host's summaries of this turn's session are not kept."""
    record(store, _summaries_key(turn), project_id)


def _summaries_key(turn: Turn) -> bytes:
    return digest("summaries", turn.runtime, turn.session)


def has_hidden_part(store: Store, turn: Turn) -> bool:
    """Whether something of its session was forgotten, paused or excluded."""
    return is_gone(store, _summaries_key(turn))


def rewound_key(turn: Turn) -> bytes:
    """A fork that copied the turn keeps it, so this names the session too."""
    return digest("rewound", turn.runtime, turn.session, turn.turn)


def lift(store: Store, key: bytes) -> None:
    store.execute("DELETE FROM erasures WHERE key = ?", (key,))


def adopt(store: Store, erasure: Erasure) -> None:
    """Another memory's erasure keeps text out, but does not touch what this one still holds."""
    is_held = store.row(
        "SELECT 1 FROM turns WHERE key = ?1"
        " AND NOT (?2 AND instr(user || reply || events || more, ?3))"
        " UNION SELECT 1 FROM acts WHERE key = ?1",
        *(erasure.key, erasure.length, BLANK),
    )
    if not is_held:
        add(store, erasure)


def close_off(store: Store, name: str, before: int) -> None:
    """A forgotten project leaves only this: a hash of each of its names, with the time."""
    add(store, Erasure(digest("project", name), 0, before, b""))


def closed_off(store: Store, name: str) -> int:
    return (
        store.value("SELECT max(length) FROM erasures WHERE key = ?", digest("project", name)) or 0
    )


def cutoff(store: Store) -> int:
    """All projects' history before this time was forgotten."""
    return closed_off(store, _ALL_PROJECTS)


def raise_cutoff(store: Store, at: int) -> None:
    close_off(store, _ALL_PROJECTS, at)


def is_gone(store: Store, key: bytes) -> bool:
    return bool(store.row("SELECT 1 FROM erasures WHERE key = ? AND length = 0", key))


def scrub(store: Store, key: bytes, project_id: int | None, turn: Turn) -> Turn | None:
    """The turn without its forgotten passages, or None if all of it was forgotten."""
    passages = set(
        store.rows(
            "SELECT length, digest FROM erasures WHERE key = ?1"
            " AND (?2 IS NULL OR project_id IN (0, ?2))",
            *(key, project_id),
        )
    )
    lengths, salt = {length for length, _ in passages}, key.hex()
    if 0 in lengths or is_gone(store, rewound_key(turn)):
        return None
    if turn.summary and has_hidden_part(store, turn):
        turn = replace(turn, summary="")

    def blanked(text: str) -> str:
        characters = list(text)
        for length, form in product(lengths, {text, _loose(text)}):
            for start in range(len(text) - length + 1):
                if (length, digest(salt, form[start : start + length])) in passages:
                    characters[start : start + length] = BLANK * length
        return "".join(characters)

    return map_text(turn, blanked) if passages else turn
