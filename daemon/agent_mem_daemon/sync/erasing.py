"""Applying erasures to a turn or act, whichever of the two came to this machine first."""

from collections.abc import Iterable

from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.capture.gate import Gate
from agent_mem_daemon.model.acts import (
    Act,
    AnyBody,
    Link,
    Mark,
    Note,
    Policy,
    body_texts,
    map_body_text,
)
from agent_mem_daemon.model.items import WORK
from agent_mem_daemon.model.turns import Turn, texts
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.erasing import cuts, erased_words, scrubbing
from agent_mem_daemon.store.erasing.erased_words import ErasedWords
from agent_mem_daemon.store.erasing.eraser import Eraser
from agent_mem_daemon.store.tables import acts, erasures, projects, sync_log, timeline, turns
from agent_mem_daemon.store.tables.erasures import Erasure
from agent_mem_daemon.store.tables.projects import Project

_LONGEST_TURN = 7 * clock.DAY


def adopt(store: Store, erasure: Erasure) -> None:
    """Keep another machine's erasure, and list for review all that it may touch."""
    if cuts.is_cut(erasure):  # A clock that runs ahead must not erase what is yet to be said.
        erasure = erasure._replace(at=min(erasure.at, clock.now()))
    erasures.add(store, erasure)
    touched = sync_log.review_keyed(store, erasure.key, erasure.digest)
    if touched or erased_words.is_echo(erasure):  # Free pages may hold an older version.
        scrubbing.schedule(store, touched)
    for project in projects.every(store) if erasure.at else ():
        if cuts.is_cut(erasure):
            if before := cuts.of(store, project).before:
                projects.update(store, project, erased_before=max(before, project.erased_before))
                sync_log.review_between(store, project.id, 0, before)
        elif not erased_words.is_echo(erasure):
            sync_log.review_between(store, project.id, erasure.at - _LONGEST_TURN, sync_log.NEVER)
        elif erasure.project_id in (0, project.id):
            sync_log.review_between(store, project.id, 0, erasure.at)


def left_of_turn(store: Store, project: Project, origin: turns.Origin, turn: Turn) -> Turn | None:
    if turn.started_at < cuts.of(store, project).before:
        return None
    key = turns.key_of(turn)
    _record_echoes(store, key, project.id, turn.started_at, texts(turn))
    left = erasures.without_erased(store, key, project.id if origin == "event" else None, turn)
    return left and Gate(store).synced_turn(left)


def left_of_act(store: Store, project: Project, act: Act) -> AnyBody | None:
    body, cut = act.body, cuts.of(store, project)
    may_be_open = isinstance(body, Policy | Link) or (isinstance(body, Note) and body.type in WORK)
    if erasures.is_gone(store, act.key) or act.at < (
        cut.with_open_work_before if may_be_open else cut.before
    ):
        return None
    if act.turn_key and erasures.refuses_acts(store, act.turn_key, project.id):
        if isinstance(body, Note):
            return None
        body = replace(body, reason="") if isinstance(body, Mark) else body
    _record_echoes(store, act.key, project.id, act.at, body_texts(body))
    if passages := erasures.passages_of(store, act.key, None):
        body = map_body_text(body, erasures.blanking(act.key, passages))
    words = erased_words.of_scope(store, erased_words.EVERYWHERE) if act.author == "agent" else []
    earlier = [erasure for erasure in words if erasure.at <= act.at]
    return map_body_text(body, ErasedWords(earlier).blanked) if earlier else body


def _record_echoes(store: Store, key: bytes, project_id: int, at: int, said: Iterable[str]) -> None:
    """As passages, they also stay out when a transcript is read again."""
    erased = ErasedWords(erased_words.echoes(store, project_id, at))
    for text in said:
        for _, start, end in erased.found_in(text):
            erasures.record(store, key, project_id, text[start:end])


def review(store: Store, record_id: int) -> None:
    if not (project := projects.holding(store, record_id)):
        return
    eraser = Eraser(store, [])
    if stored := turns.get(store, record_id):
        turn = left_of_turn(store, project, stored.origin, stored.turn)
        if turn == stored.turn:
            return
        if turn:
            turns.rewrite(store, stored, stored._replace(turn=turn))
        elif erasures.is_rewound(store, stored.turn):
            turns.delete(store, stored)
        else:
            eraser.turns([record_id])
    elif act := acts.get(store, record_id):
        body = left_of_act(store, project, act)
        if body == act.body:
            return
        if body:
            acts.rewrite(store, act, body)
        else:
            eraser.act(act)
    scrubbing.schedule(store, [project.id])


def emptied(store: Store) -> list[str]:
    """The keys of projects that were forgotten whole, and have had nothing since."""
    return [
        project.key
        for project in projects.every(store)
        if not timeline.latest_time(store, project.id)
        and cuts.of(store, project).with_open_work_before
    ]
