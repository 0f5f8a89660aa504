"""Remembering that something was forgotten, without keeping it, so that it cannot come back."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from agent_mem_daemon.model.turns import Turn, map_text
from agent_mem_daemon.store.connection import Store, digest
from agent_mem_daemon.store.tables import sync_log

# Erased text keeps its length, so that spans further on still point at the right words.
BLANK = "█"
_COLUMNS = "key, project_id, length, digest, clue, at"
_ALL_PROJECTS = "*"
# In place of a project's id.
OF_ERASED_PROJECT = -1
NOT_TO_BE_SYNCED = -2
_IS = "key = ? AND project_id = ? AND length = ? AND digest = ?"


class Erasure(NamedTuple):
    key: bytes
    project_id: int  # 0 if it holds in any.
    length: int
    digest: bytes
    clue: int = 0
    at: int = 0


def key_of(turn: Turn) -> bytes:
    """The key that identifies a turn, the same on every machine."""
    return digest(turn.runtime, "" if turn.turn_is_unique else turn.session, turn.turn)


def add(store: Store, erasure: Erasure) -> None:
    store.insert(f"erasures ({_COLUMNS})", erasure, "INSERT OR IGNORE")


def select(store: Store, condition: str = "1", *values: object) -> list[Erasure]:
    rows = store.rows(f"SELECT {_COLUMNS} FROM erasures WHERE {condition}", *values)
    return [Erasure(*row) for row in rows]


def segment_of(store: Store, erasure: Erasure) -> int | None:
    found: int | None = store.value(f"SELECT segment FROM erasures WHERE {_IS}", *erasure[:4])
    return found


def place(store: Store, erasure: Erasure, segment_id: int) -> None:
    store.execute(f"UPDATE erasures SET segment = ? WHERE {_IS}", (segment_id, *erasure[:4]))


def disown(store: Store, project_id: int) -> None:
    """Detaches a deleted project's erasures, and has the sync segments that name it rewritten."""
    held_in = store.column("SELECT DISTINCT segment FROM erasures WHERE project_id = ?", project_id)
    for segment_id in held_in:
        sync_log.retire(store, segment_id)
    if sync_log.is_shared(store, project_id) or not sync_log.membership(store):
        store.execute(
            "UPDATE OR REPLACE erasures SET project_id = ?, segment = NULL WHERE project_id = ?",
            (OF_ERASED_PROJECT, project_id),
        )


def record(store: Store, key: bytes, project_id: int, passage: str = "") -> None:
    """Records a forgotten passage by hash. With no passage, the whole turn or act is forgotten."""
    for form in {passage, _loose(passage)}:
        add(store, Erasure(key, project_id, len(form), digest(key.hex(), form)))


def _loose(text: str) -> str:
    """The text in lower case with newlines as spaces, at the same length, to match copies of it."""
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


def rewinds(store: Store, turn: Turn) -> list[Erasure]:
    """The turn's rewinds and restores in order. `length` numbers them: even ones are rewinds.

    None is ever deleted, so machines agree in whatever order they receive them.
    """
    return select(store, "key = ? ORDER BY length", _rewound_key(turn))


def _rewound_key(turn: Turn) -> bytes:
    """The key includes the session, so that a fork which copied the turn keeps its copy."""
    return digest("rewound", turn.runtime, turn.session, turn.turn)


def is_rewound(store: Store, turn: Turn) -> bool:
    return any(last.length % 2 == 0 for last in rewinds(store, turn)[-1:])


def rewind(store: Store, turn: Turn, project_id: int) -> None:
    if not is_rewound(store, turn):
        count = max((each.length + 1 for each in rewinds(store, turn)), default=0)
        add(store, Erasure(_rewound_key(turn), project_id, count, key_of(turn)))


def close_session(store: Store, turn: Turn, project_id: int, at: int) -> None:
    """Its session is forgotten, so what was rewound in it until now is never restored."""
    add(store, Erasure(_closed_key(turn), project_id, at, b""))


def _closed_key(turn: Turn) -> bytes:
    return digest("closed", turn.runtime, turn.session)


def may_be_restored(store: Store, turn: Turn) -> bool:
    closed_later = "key = ? AND length >= ?"
    return is_rewound(store, turn) and not select(
        store, closed_later, _closed_key(turn), turn.started_at
    )


def restore(store: Store, turn: Turn) -> None:
    if is_rewound(store, turn):
        last = rewinds(store, turn)[-1]
        add(store, last._replace(length=last.length + 1))


def refuse_acts(store: Store, turn_key: bytes, project_id: int) -> None:
    """Records that the acts made in this turn are forgotten, even those on other machines."""
    add(store, Erasure(_acts_key(turn_key), project_id, 0, turn_key))


def refuses_acts(store: Store, turn_key: bytes, project_id: int) -> bool:
    return bool(select(store, "key = ? AND project_id = ?", _acts_key(turn_key), project_id))


def _acts_key(turn_key: bytes) -> bytes:
    return digest("made in", turn_key.hex())


def adopt(store: Store, erasure: Erasure) -> None:
    """Adds an imported erasure, unless this database still holds the text that it would erase."""
    is_held = store.row(
        "SELECT 1 FROM turns WHERE key = ?1"
        " AND NOT (?2 AND instr(user || reply || events || more, ?3))"
        " UNION SELECT 1 FROM acts WHERE key = ?1",
        *(erasure.key, erasure.length, BLANK),
    )
    if not is_held:
        add(store, erasure)


def record_cutoff(store: Store, name: str, before: int) -> None:
    """Records, under a hash of a project's name, that its history before a time is forgotten."""
    add(store, Erasure(digest("project", name), 0, before, b""))


def cutoff_of(store: Store, name: str) -> int:
    return (
        store.value("SELECT max(length) FROM erasures WHERE key = ?", digest("project", name)) or 0
    )


def cutoff(store: Store) -> int:
    """The time before which all projects' history was forgotten."""
    return cutoff_of(store, _ALL_PROJECTS)


def raise_cutoff(store: Store, at: int) -> None:
    record_cutoff(store, _ALL_PROJECTS, at)


def is_gone(store: Store, key: bytes) -> bool:
    return bool(store.row("SELECT 1 FROM erasures WHERE key = ? AND length = 0", key))


def without_erased(store: Store, key: bytes, project_id: int | None, turn: Turn) -> Turn | None:
    """The turn without its forgotten passages, or None if all of it was forgotten."""
    passages = passages_of(store, key, project_id)
    if any(length == 0 for length, _ in passages) or is_rewound(store, turn):
        return None
    if turn.summary and has_hidden_part(store, turn):
        turn = replace(turn, summary="")
    return map_text(turn, blanking(key, passages)) if passages else turn


def passages_of(store: Store, key: bytes, project_id: int | None) -> set[tuple[int, bytes]]:
    return set(
        store.rows(
            "SELECT length, digest FROM erasures WHERE key = ?1"
            " AND (?2 IS NULL OR project_id IN (0, ?2))",
            *(key, project_id),
        )
    )


def blanking(key: bytes, passages: set[tuple[int, bytes]]) -> Callable[[str], str]:
    lengths, salt = {length for length, _ in passages}, key.hex()

    def blanked(text: str) -> str:
        characters = list(text)
        for length, form in product(lengths, {text, _loose(text)}):
            for start in range(len(text) - length + 1):
                if (length, digest(salt, form[start : start + length])) in passages:
                    characters[start : start + length] = BLANK * length
        return "".join(characters)

    return blanked
