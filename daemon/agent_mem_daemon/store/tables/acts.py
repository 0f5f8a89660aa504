"""Explicit acts in the record."""

import msgspec

from agent_mem_daemon import clock
from agent_mem_daemon.model.acts import Act, AnyBody, Mark, Note, Policy, Repair
from agent_mem_daemon.store.connection import Store, as_json, digest
from agent_mem_daemon.store.search import documents
from agent_mem_daemon.store.tables import timeline

_BODY: "msgspec.json.Decoder[AnyBody]" = msgspec.json.Decoder(AnyBody)


def position(act: Act) -> timeline.Position:
    return timeline.Position(act.project_id, act.at, act.id)


def tie(act: Act) -> str:
    """The sort key among events of the same time. It puts acts after turns."""
    return f"b{act.rank:06}{act.key.hex().upper()}"


def terms(act: Act) -> str | None:
    if not isinstance(note := act.body, Note):
        return None
    text = " ".join([note.title, note.text, *note.tags])
    return documents.of_note(text, act.session_id)


def select(store: Store, condition: str, *values: object) -> list[Act]:
    rows = store.rows(
        "SELECT id, project_id, key, at, author, session_id, branch, body, rank, turn_key"
        f" FROM acts WHERE {condition}",
        *values,
    )
    return [
        Act(
            id=row[0],
            project_id=row[1],
            key=row[2],
            at=row[3],
            rank=row[8],
            author=row[4],
            session_id=row[5],
            turn_key=row[9],
            branch=row[6],
            body=_BODY.decode(row[7]),
        )
        for row in rows
    ]


def get(store: Store, act_id: int) -> Act | None:
    return next(iter(select(store, "id = ?", act_id)), None)


def id_of(store: Store, key: bytes) -> int | None:
    act_id: int | None = store.value("SELECT id FROM acts WHERE key = ?", key)
    return act_id


def latest(store: Store, project_id: int, kind: str, limit: int, offset: int = 0) -> list[Act]:
    condition = "project_id = ? AND kind = ? ORDER BY at DESC, rank DESC LIMIT ? OFFSET ?"
    return select(store, condition, project_id, kind, limit, offset)


def projects_with_links(store: Store) -> list[int]:
    return store.column("SELECT DISTINCT project_id FROM acts WHERE kind = 'link'")


def made_with(store: Store, act: Act) -> list[Act]:
    """The acts of one call, which share a time, in their order."""
    condition = "project_id = ? AND at = ? AND author = ? ORDER BY rank"
    return select(store, condition, act.project_id, act.at, act.author)


def of_turn(store: Store, project_id: int, key: bytes, start: int, end: int) -> list[Act]:
    """The acts made in a turn. An agent's act without a `turn_key` is matched by its time."""
    condition = (
        "project_id = ?1 AND (turn_key = ?2 OR (turn_key IS NULL AND author = 'agent'"
        " AND id IN (SELECT id FROM timeline WHERE project_id = ?1 AND at BETWEEN ?3 AND ?4)))"
    )
    made = select(store, condition, project_id, key, start, end)
    # Skip notes kept from pruned turns, which only carry those turns' times.
    return [act for act in made if getattr(act.body, "basis", "stated") == "stated"]


def hand_over(store: Store, turn_key: bytes, new_key: bytes) -> None:
    store.execute("UPDATE acts SET turn_key = ? WHERE turn_key = ?", (new_key, turn_key))


def same_notes(store: Store, project_id: int, note: Note) -> list[Act]:
    return select(
        store, "project_id = ? AND kind = 'note' AND digest = ?", project_id, _digest(note)
    )


def _digest(body: AnyBody) -> bytes:
    return digest(body.type, body.text) if isinstance(body, Note) else b""


def next_time(store: Store, project_id: int) -> int:
    """The time for a new act: after all that is stored, even if a host's clock runs ahead."""
    return max(clock.now(), timeline.latest_time(store, project_id) + 1)


def insert(store: Store, act: Act, held: bool = False) -> None:
    kind = type(act.body).__name__.lower()
    head = (act.id, act.project_id, act.key, act.at, act.author, act.session_id, act.branch)
    store.insert(
        "acts", (*head, kind, _digest(act.body), as_json(act.body), act.rank, act.turn_key)
    )
    quoted = [act.body.quote_id] if isinstance(act.body, Note) and act.body.quote_id else []
    named = [(item_id,) for item_id in (*named_items(act.body), *quoted)]
    store.execute_many("UPDATE anchors SET pinned = 1 WHERE id = ?", named)
    timeline.add(store, position(act), tie(act), terms(act), held)


def delete(store: Store, act: Act) -> None:
    timeline.remove(store, position(act))
    store.execute("DELETE FROM acts WHERE id = ?", (act.id,))


def rewrite(store: Store, act: Act, body: AnyBody) -> bool:
    """Replaces the act's body, only ever to remove text. Returns whether it differed."""
    if body != act.body:
        delete(store, act)
        insert(store, msgspec.structs.replace(act, body=body))
    return body != act.body


def named_items(body: AnyBody) -> list[int]:
    if isinstance(body, Mark | Repair):
        return body.ids
    if isinstance(body, Policy):
        return list(body.rule["selector"].get("ids", []))
    return [body.supersedes] if isinstance(body, Note) and body.supersedes else []
