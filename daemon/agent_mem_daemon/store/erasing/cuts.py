"""Cuts: records that a synced project's history was forgotten up to a time, for other machines.

A project's own `erased_before` never travels: wiping a new machine before it joins must not wipe
the others.
"""

from typing import NamedTuple

from agent_mem_daemon.store.connection import Store, digest, marks
from agent_mem_daemon.store.tables import erasures, projects, sync_log
from agent_mem_daemon.store.tables.erasures import Erasure
from agent_mem_daemon.store.tables.projects import Project

_ALL, _BUT_OPEN_WORK = b"all", b"but open work"


class Cut(NamedTuple):
    before: int
    with_open_work_before: int


def record(store: Store, project: Project, before: int, keeps_open_work: bool) -> None:
    kind = _BUT_OPEN_WORK if keeps_open_work else _ALL
    for key in _keys(store, project) if sync_log.is_shared(store, project.id) else ():
        erasures.add(store, Erasure(key, 0, before, kind, at=before))


def is_cut(erasure: Erasure) -> bool:
    return erasure.digest in (_ALL, _BUT_OPEN_WORK)


def of(store: Store, project: Project) -> Cut:
    keys = _keys(store, project) if sync_log.is_shared(store, project.id) else []
    found = erasures.select(store, f"key IN ({marks(keys)})", *keys)
    return Cut(
        max((each.at for each in found), default=0),
        max((each.at for each in found if each.digest == _ALL), default=0),
    )


def _keys(store: Store, project: Project) -> list[bytes]:
    """A machine that has not synced it yet knows it by its repository, or else by its key."""
    is_repository = project.root_commit or project.remote
    name = f"{project.root_commit} {project.remote}" if is_repository else project.key.lower()
    names = (project.uid, *projects.aliases(store, project), name)
    return [digest("cut", name) for name in names]
