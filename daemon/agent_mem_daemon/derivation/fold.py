"""Folding a project's record into items, in event order and in short slices.

Whatever changes the past (a late turn, a turn that grew, an erasure, new rules) lowers the
project's `valid_seq`. The journal is undone back to there, and the fold goes on from that event.
"""

import time
from collections.abc import Iterator
from functools import cache

import Stemmer

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.act_folding import ActFolder
from agent_mem_daemon.derivation.turn_context import TurnContext
from agent_mem_daemon.derivation.turn_folding import RULES_VERSION, fold_turn
from agent_mem_daemon.model.ledger import Event, Ledger
from agent_mem_daemon.model.policies import Policies
from agent_mem_daemon.model.turns import Turn
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.search.documents import INDEX_VERSION
from agent_mem_daemon.store.tables import acts, items, timeline, turns
from agent_mem_daemon.store.tables.anchors import Identifier
from agent_mem_daemon.store.tables.timeline import WAITING, Position

SLICE_SECONDS = 0.008
_FOLD_STEP = 32
_UNDO_STEP = 100
_FEW = 10  # This many events are quick enough to undo or fold in at once.
_LEDGERS_KEPT = 8


@cache
def _method(dormant_days: int) -> str:
    return f"{RULES_VERSION}/{INDEX_VERSION}/{Stemmer.version()}/{dormant_days}"


def is_settled(store: Store, project_id: int, dormant_days: int) -> bool:
    progress = timeline.progress(store, project_id)
    is_current = progress.derived_with == _method(dormant_days) or not progress.head_seq
    is_valid = progress.valid_seq == progress.head_seq
    return is_current and is_valid and not timeline.has(store, project_id, WAITING)


def is_nearly_settled(store: Store, project_id: int) -> bool:
    """Whether only the latest few events are left to fold in."""
    progress = timeline.progress(store, project_id)
    waiting = timeline.waiting(store, project_id, _FEW + 1, 2**62)
    kept = timeline.last_seq_before(store, project_id, waiting[0][0].at) if waiting else 2**62
    return len(waiting) + progress.head_seq - min(kept, progress.valid_seq) <= _FEW


def advance_early(store: Store, project_id: int, dormant_days: int, before: int) -> bool:
    """Fold what an import holds back from before this time, unless that would undo much."""
    head = timeline.progress(store, project_id).head_seq
    oldest = timeline.oldest_held(store, project_id)
    if oldest is not None and oldest < before:
        if head - timeline.last_seq_before(store, project_id, oldest) > _FEW:
            return True
        timeline.release(store, project_id, before)
    return advance(store, project_id, dormant_days, before)


def advance(store: Store, project_id: int, dormant_days: int, before: int = 2**62) -> bool:
    """Do one slice of work. True once the project's items are up to date."""
    deadline = time.monotonic() + SLICE_SECONDS
    timeline.derive_with(store, project_id, _method(dormant_days))
    while True:
        waiting = timeline.waiting(store, project_id, _FOLD_STEP, before)
        if waiting:
            first, tie = waiting[0]
            last = timeline.last_seq_before(store, project_id, first.at, tie)
            timeline.invalidate(store, project_id, last + 1)
        progress = timeline.progress(store, project_id)
        if progress.valid_seq < progress.head_seq:
            _undo(store, project_id, max(progress.valid_seq, progress.head_seq - _UNDO_STEP))
        elif waiting:
            _fold(store, progress, [position for position, _ in waiting], dormant_days, deadline)
        else:
            if progress.reindexing and not timeline.has(store, project_id, WAITING):
                timeline.end_reindexing(store, project_id)
            return True
        store.changed(project_id)
        if time.monotonic() > deadline:
            return False


def _undo(store: Store, project_id: int, seq: int) -> None:
    store.ledgers.pop(project_id, None)
    if seq:
        items.undo_after(store, project_id, seq)
    else:
        items.clear(store, project_id)
    timeline.rewind(store, project_id, seq)


def _fold(
    store: Store,
    progress: timeline.Progress,
    waiting: list[Position],
    dormant_days: int,
    deadline: float,
) -> None:
    project_id, seq = progress.project_id, progress.head_seq
    day, date = timeline.day_at(store, project_id, seq)
    for position in waiting:
        ledger = _ledger(store, project_id, Event(0, seq, day, 0), dormant_days)
        seq += 1
        if stored := turns.get(store, position.id):
            if position.at // clock.DAY > date:
                day, date = day + 1, position.at // clock.DAY
            event = Event(stored.id, seq, day, position.at, stored.session_id, stored.turn.branch)
            _fold_turn(store, ledger, event, stored)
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
        timeline.mark_folded(store, position, seq, day, date)
        if time.monotonic() > deadline:
            break
    timeline.set_head(store, project_id, seq)


def _fold_turn(store: Store, ledger: Ledger, event: Event, stored: turns.StoredTurn) -> None:
    def earlier_in_session() -> Iterator[Turn]:
        return (found.turn for found in turns.before(store, stored))

    def earlier_on_branch() -> Iterator[Turn]:
        return (found.turn for found in turns.before_on_branch(store, stored))

    policies = Policies(ledger.open("policy") if event.day > ledger.event.day else [])
    ledger.begin(event, policies.protects)
    fold_turn(TurnContext(ledger, stored.turn, earlier_in_session, earlier_on_branch))


def _ledger(store: Store, project_id: int, head: Event, dormant_days: int) -> Ledger:
    ledger = store.ledgers.pop(project_id, None)
    if not ledger or not head.seq:
        held = items.within_reach(store, project_id, head.seq)
        ledger = Ledger(Identifier(store), dormant_days, head, held)
    store.ledgers[project_id] = ledger
    if len(store.ledgers) > _LEDGERS_KEPT:
        del store.ledgers[next(iter(store.ledgers))]
    return ledger
