"""When the redactor has improved, what is stored goes through it again."""

import time

from agent_mem_daemon.capture.cleaning import clean_act
from agent_mem_daemon.derivation.fold import SLICE_SECONDS
from agent_mem_daemon.model.turns import map_text
from agent_mem_daemon.store import ids
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.erasing import scrubbing
from agent_mem_daemon.store.tables import acts, turns
from agent_mem_protocol.redaction import REDACTION_VERSION, redact

_DONE_BY, _REACHED = "redacted_by", "redacted_until"


def note_if_empty(store: Store) -> None:
    if not store.last_id and is_due(store):
        store.put_setting(_DONE_BY, REDACTION_VERSION)


def is_due(store: Store) -> bool:
    return store.setting(_DONE_BY) < REDACTION_VERSION


def advance(store: Store) -> bool:
    """Do one slice of the work. True once all is done."""
    deadline = time.monotonic() + SLICE_SECONDS
    waiting = ids.after(store, store.setting(_REACHED), 100)
    for any_id in waiting:
        if _redact(store, any_id):
            scrubbing.schedule(store, store.changed_projects)
        store.put_setting(_REACHED, any_id)
        if time.monotonic() > deadline:
            break
    if not waiting:
        store.put_setting(_DONE_BY, REDACTION_VERSION)
        store.put_setting(_REACHED, 0)
    return not waiting


def _redact(store: Store, any_id: int) -> bool:
    if (stored := turns.get(store, any_id)) and (
        turn := map_text(stored.turn, redact)
    ) != stored.turn:
        turns.rewrite(store, stored, stored._replace(turn=turn))
        return True
    act = acts.get(store, any_id)
    return act is not None and acts.rewrite(store, act, clean_act(act.body))
