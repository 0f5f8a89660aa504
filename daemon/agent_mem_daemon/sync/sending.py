"""Filling new segments, and choosing the old ones that they replace."""

import os
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.capture import exchange
from agent_mem_daemon.capture.exchange import ErasureLine
from agent_mem_daemon.store.connection import Store, as_json
from agent_mem_daemon.store.tables import acts, erasures, projects, sessions, sync_log, turns
from agent_mem_daemon.store.tables.sync_log import Copy, Segment
from agent_mem_daemon.sync import naming, records
from agent_mem_daemon.sync.records import ActRecord, Header, Record, TurnRecord

FULL_BYTES = 1 << 20
MOST_SMALL = 16
_ALWAYS_MERGED = 12
ABANDONED_AFTER = 30 * clock.DAY
_PAGE = 200


class Draft(NamedTuple):
    segment: Segment
    text: bytes
    turns_and_acts: int


def has_unsent_erasures(store: Store) -> bool:
    return bool(_erasures_in(store, None))


def _erasures_in(store: Store, segment_id: int | None) -> list[erasures.Erasure]:
    condition = f"segment IS ? AND {sync_log.MAY_LEAVE} LIMIT {_PAGE}"
    return erasures.select(store, condition, segment_id)


def holds_any(store: Store, source: int | None) -> bool:
    return bool(sync_log.records_in(store, source, 1) or _erasures_in(store, source))


def fill(store: Store, header: Header, sources: Iterable[int | None]) -> Draft:
    """A new segment with the records of these, or with None those that were never sent.

    It counts as written from here on. If its file never appears, it is replaced like any lost one.
    """
    header = replace(header, number=sync_log.next_number(store), written_at=clock.now())
    segment = sync_log.add_segment(store, os.urandom(16).hex(), header.machine, header.number, 0)
    sync_log.note_machine(store, header.machine, header.number, as_json(header))
    filling = _Filling(store, header, segment.id)
    lines, size, count = [], 0, 0
    for group in (group for source in sources for group in filling.moved_from(source)):
        lines.append(b"\n".join(map(msgspec.json.encode, group)))
        count += isinstance(group[-1], TurnRecord | ActRecord)
        if (size := size + len(lines[-1])) >= FULL_BYTES:
            break
    named = (replace(exchange.project_line(store, p), erased_before=0) for p in filling.projects)
    text = b"\n".join([*map(msgspec.json.encode, (header, *named)), *lines, b""])
    sync_log.update_segment(store, segment.id, size=len(text))
    return Draft(segment, text, count)


class _Filling:
    def __init__(self, store: Store, header: Header, segment_id: int) -> None:
        self._store, self._header, self._segment_id = store, header, segment_id
        self._known = {project.id: project for project in projects.every(store)}
        self.projects: set[projects.Project] = set()

    def moved_from(self, source: int | None) -> Iterator[list[Record]]:
        """Erasures go first, so that they never wait behind a long history."""
        store = self._store
        while erased := _erasures_in(store, source):
            for erasure in erased:
                erasures.place(store, erasure, self._segment_id)
                yield [self._erasure(erasure)]
        while held := sync_log.records_in(store, source, _PAGE):
            for record_id, stamp in held:
                if stored := turns.get(store, record_id):
                    if source is None and not stored.turn.elsewhere:
                        stamp = max(stamp + 1, clock.now())
                    group = self._turn(stored, stamp)
                else:
                    group = self._act(record_id)
                if group:
                    sync_log.place(store, record_id, Copy(stamp, self._segment_id))
                    yield group
                else:
                    sync_log.drop(store, record_id)

    def _uid(self, project_id: int) -> str:
        if not (project := self._known.get(project_id)):
            return records.ERASED_PROJECT if project_id else exchange.ANY_PROJECT
        self.projects.add(project)
        return project.uid

    def _erasure(self, erasure: erasures.Erasure) -> ErasureLine:
        return ErasureLine(erasure.key, self._uid(erasure.project_id), *erasure[2:])

    def _turn(self, stored: turns.StoredTurn, stamp: int) -> list[Record]:
        """A turn that was rewound and restored would be refused without the news of that."""
        turn = stored.turn
        if not turn.elsewhere:
            turn = replace(turn, machine=self._header.machine, elsewhere=self._header.name)
        uid = self._uid(stored.project_id)
        rewinds = erasures.rewinds(self._store, turn)[-1:]
        restored = (self._erasure(each._replace(project_id=stored.project_id)) for each in rewinds)
        return [*restored, TurnRecord(uid, stored.origin, stamp, turn)]

    def _act(self, act_id: int) -> list[Record]:
        if not (act := acts.get(self._store, act_id)):
            return []
        session = sessions.get(self._store, act.session_id)
        names = (session.runtime, session.external_id) if session else None
        head = (self._uid(act.project_id), act.key, act.at, act.rank, act.author, names)
        return [ActRecord(*head, act.turn_key, act.branch, *naming.with_names(self._store, act))]


def to_merge(store: Store, machine: str) -> list[Segment]:
    """The smallest ones, once there are many. A larger one waits until they add up to it."""
    since = clock.now() - ABANDONED_AFTER
    silent = {header.machine for header in records.machines(store) if header.written_at < since}
    small = [
        each
        for each in sync_log.segments(store, "size < ? ORDER BY size", FULL_BYTES // 2)
        if each.files
        and (each.machine == machine or (each.machine in silent and not each.kept_out))
    ]
    if len(small) < MOST_SMALL:
        return []
    sums = list(accumulate(segment.size for segment in small))
    too_large = (n for n in range(_ALWAYS_MERGED, len(small)) if small[n].size > sums[n - 1])
    return small[: next(too_large, len(small))]
