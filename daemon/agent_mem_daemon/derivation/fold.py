"""Folding a project's record into items, in event order and in short slices.

Whatever changes the past (a late turn, a turn that grew, an erasure, a new extractor) lowers the
project's `valid_seq`. The journal is undone back to there, and the fold goes on from that event.
"""

import logging
import time
from functools import cache

import Stemmer

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.act_folding import ActFolder
from agent_mem_daemon.extraction.tracker import EXTRACTOR_VERSION, track
from agent_mem_daemon.model.ledger import Event, Ledger
from agent_mem_daemon.model.policies import Policies
from agent_mem_daemon.store import acts, items, timeline, turns
from agent_mem_daemon.store.anchors import Identifier
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.search_index import INDEX_VERSION
from agent_mem_daemon.store.timeline import WAITING, Position

SLICE_SECONDS = 0.008
_UNDO_STEP = 100
_LEDGERS_KEPT = 8

log = logging.getLogger(__name__)


@cache
def _method(dormant_days: int) -> str:
    return f"{EXTRACTOR_VERSION}/{INDEX_VERSION}/{Stemmer.version()}/{dormant_days}"


def is_settled(store: Store, project_id: int, dormant_days: int) -> bool:
    progress = timeline.progress(store, project_id)
    is_current = progress.derived_with == _method(dormant_days) or not progress.head_seq
    is_valid = progress.valid_seq == progress.head_seq
    return is_current and is_valid and not timeline.has(store, project_id, WAITING)


def start_over(store: Store, project_id: int) -> None:
    store.execute("UPDATE progress SET derived_with = NULL WHERE project_id = ?", (project_id,))


def advance(store: Store, project_id: int, dormant_days: int) -> bool:
    """Do one slice of work. True once the project's items are up to date."""
    deadline = time.monotonic() + SLICE_SECONDS
    store.execute(
        "UPDATE progress SET valid_seq = 0, reindexing = head_seq > 0 OR reindexing,"
        " derived_with = ?1 WHERE project_id = ?2 AND derived_with IS NOT ?1",
        (_method(dormant_days), project_id),
    )
    while True:
        waiting = _waiting(store, project_id)
        if waiting:
            before = timeline.last_seq_before(store, project_id, waiting[0].at, waiting[0].id)
            timeline.invalidate(store, project_id, before + 1)
        progress = timeline.progress(store, project_id)
        if progress.valid_seq < progress.head_seq:
            _undo(store, project_id, max(progress.valid_seq, progress.head_seq - _UNDO_STEP))
        elif waiting:
            _fold(store, progress, waiting, dormant_days, deadline)
        else:
            if progress.reindexing:
                store.execute(
                    "UPDATE progress SET reindexing = 0 WHERE project_id = ?", (project_id,)
                )
            return True
        store.changed(project_id)
        if time.monotonic() > deadline:
            return False


def _waiting(store: Store, project_id: int) -> list[Position]:
    rows = store.rows(
        "SELECT project_id, at, id FROM timeline INDEXED BY timeline_by_seq"
        f" WHERE project_id = ? AND seq = {WAITING} ORDER BY at, id LIMIT 32",
        project_id,
    )
    return [Position(*row) for row in rows]


def _undo(store: Store, project_id: int, seq: int) -> None:
    store.ledgers.pop(project_id, None)
    if seq:
        items.undo_after(store, project_id, seq)
    else:
        items.clear(store, project_id)
    store.execute(
        f"UPDATE timeline SET seq = {WAITING} WHERE project_id = ? AND seq > ?", (project_id, seq)
    )
    store.execute("UPDATE progress SET head_seq = ? WHERE project_id = ?", (seq, project_id))


def _fold(
    store: Store,
    progress: timeline.Progress,
    waiting: list[Position],
    dormant_days: int,
    deadline: float,
) -> None:
    project_id, seq = progress.project_id, progress.head_seq
    head = store.row(
        "SELECT day, date FROM timeline INDEXED BY timeline_by_seq"
        " WHERE project_id = ? AND seq = ?",
        *(project_id, seq),
    )
    day, date = head if seq else (0, 0)
    for position in waiting:
        ledger = _ledger(store, project_id, Event(0, seq, day, 0), dormant_days)
        seq += 1
        if stored := turns.get(store, position.id):
            if position.at // clock.DAY > date:
                day, date = day + 1, position.at // clock.DAY
            event = Event(stored.id, seq, day, position.at, stored.session_id, stored.turn.branch)
            _fold_turn(ledger, event, stored)
            terms = stored.terms if progress.reindexing else None
        else:
            act = acts.get(store, position.id)
            assert act
            ledger.begin(Event(act.id, seq, day, act.at, act.session_id, act.branch))
            ActFolder(store, ledger, act).fold()
            terms = acts.terms(act) if progress.reindexing else None
        items.record(store, project_id, ledger.event, ledger.changes)
        ledger.changes.clear()
        if terms:
            timeline.reindex(store, position, terms)
        store.execute(
            "UPDATE timeline SET seq = ?, day = ?, date = ? WHERE project_id = ? AND at = ?"
            " AND id = ?",
            (seq, day, date, *position),
        )
        if time.monotonic() > deadline:
            break
    store.execute(
        "UPDATE progress SET head_seq = ?1, valid_seq = ?1 WHERE project_id = ?2", (seq, project_id)
    )


def _fold_turn(ledger: Ledger, event: Event, stored: turns.StoredTurn) -> None:
    policies = Policies(ledger.open("policy") if event.day > ledger.event.day else [])
    ledger.begin(event, policies.protects)
    try:
        track(ledger, stored.turn)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        # One odd turn must not stop the fold, and with it the whole project, for good.
        log.exception("turn %d was not fully understood", stored.id)


def _ledger(store: Store, project_id: int, head: Event, dormant_days: int) -> Ledger:
    ledger = store.ledgers.pop(project_id, None)
    if not ledger or not head.seq:
        held = items.within_reach(store, project_id, head.seq)
        ledger = Ledger(Identifier(store), dormant_days, head, held)
    store.ledgers[project_id] = ledger
    if len(store.ledgers) > _LEDGERS_KEPT:
        del store.ledgers[next(iter(store.ledgers))]
    return ledger
