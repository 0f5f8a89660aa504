"""Between the ids in an act, which hold on one machine, and names that hold on all."""

from zlib import crc32

from agent_mem_daemon.model.acts import Act, AnyBody, map_body_ids
from agent_mem_daemon.model.items import Span
from agent_mem_daemon.model.turns import Turn
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import acts, anchors, sync_log, turns
from agent_mem_daemon.sync.records import ActRecord, Name, Passage


def with_names(store: Store, act: Act) -> tuple[AnyBody, list[Name]]:
    names: list[Name] = []

    def place(any_id: int) -> int:
        if not (name := _name(store, any_id, act.id)):
            return 0
        names.append(name)
        return len(names)

    return map_body_ids(act.body, place), names


def _name(store: Store, any_id: int, act_id: int) -> Name | None:
    if act := acts.get(store, any_id):
        return Name(act.key)
    anchor = anchors.get(store, any_id)
    source_id = anchor.span.source_id if anchor else any_id
    turn = stored.turn if (stored := turns.get(store, source_id)) else None
    key = turns.key_of(turn) if turn else sync_log.awaited_key(store, source_id)
    if not (key and anchor):
        return Name(key) if key else None
    # The fold applies an act also to items on the same words whose ids are above its own.
    beside = [
        _passage(other, turn)
        for other in anchors.of_source(store, source_id)
        if other != anchor and other.id < act_id and other.span.overlaps(anchor.span)
    ]
    return Name(key, _passage(anchor, turn), beside)


def _passage(anchor: anchors.Anchor, turn: Turn | None) -> Passage:
    span = anchor.span
    text = turn.text(span.part)[span.start : span.end] if turn else ""
    return Passage(anchor.type, span.part, span.start, span.end, crc32(text.encode()))


def with_ids(store: Store, project_id: int, record: ActRecord) -> AnyBody:
    """What has not arrived gets its id now, and the act takes effect once it does."""
    ids = {place: _id(store, project_id, name) for place, name in enumerate(record.names, 1)}
    return map_body_ids(record.body, lambda place: ids.get(place, 0))


def _id(store: Store, project_id: int, name: Name) -> int:
    source_id = sync_log.id_of(store, name.key, project_id) or sync_log.reserve_id(
        store, name.key, project_id
    )
    if not name.passage:
        return source_id
    turn = stored.turn if (stored := turns.get(store, source_id)) else None
    found = [
        anchors.ensure(store, _span(source_id, turn, passage), passage.item_type)
        for passage in (name.passage, *name.beside)
    ]
    return found[0]


def _span(source_id: int, turn: Turn | None, passage: Passage) -> Span:
    """The nearest place with its words: a turn's text can shift while the turn grows."""
    text = turn.text(passage.part) if turn and passage.checksum else ""
    length = passage.end - passage.start

    def has_words(start: int) -> bool:
        return crc32(text[start : start + length].encode()) == passage.checksum

    start = passage.start
    if not has_words(start):
        starts = filter(has_words, range(len(text) - length + 1))
        start = min(starts, key=lambda found: abs(found - passage.start), default=start)
    return Span(source_id, passage.part, start, start + length)
