"""Looking at this machine's working trees for the others, and finding what they saw."""

import os
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.checks.paths import is_code
from agent_mem_daemon.git.checkout import Checkout, look
from agent_mem_daemon.model.paths import edited_files, working_tree
from agent_mem_daemon.model.sightings import Sighting, place_of
from agent_mem_daemon.model.turns import Turn
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import projects, sessions, sync_log, turns
from agent_mem_daemon.sync import records
from agent_mem_protocol.repository import Place, locate

_SESSIONS_OF_A_PROJECT = 8
_TURNS_OF_A_SESSION = 5
_MOST_LOOKED_AT = 12
_MOST_KEPT = 40


class Worked(NamedTuple):
    project: str
    turns: list[Turn]  # In one tree and on one branch, latest first.


def worked_in(store: Store, machine: str, since: int) -> dict[str, Worked]:
    recent = [
        (projects.by_id(store, project_id).uid, stored.turn)
        for project_id in sync_log.shared(store)
        for session in sessions.latest(store, project_id, _SESSIONS_OF_A_PROJECT)
        if session.last_turn_at > since
        for stored in islice(turns.backwards(store, session.id), _TURNS_OF_A_SESSION)
        if stored.turn.cwd and not stored.turn.elsewhere
    ]
    found: dict[str, Worked] = {}
    for uid, turn in sorted(recent, key=lambda entry: -entry[1].active_at):
        place = place_of(machine, working_tree(turn), turn.branch)
        found.setdefault(place, Worked(uid, [])).turns.append(turn)
    return dict(islice(found.items(), _MOST_LOOKED_AT))


def look_again(worked: dict[str, Worked], earlier: list[Sighting]) -> list[Sighting]:
    """A tree that is gone, or on another branch now, stays as it was last seen."""
    found = {seen.place: seen for seen in earlier}
    checkouts: dict[Place, Checkout] = {}
    for place, (uid, done) in worked.items():
        if not os.path.isdir(folder := done[0].cwd or ""):
            continue
        tree, now = locate(folder), clock.now()
        checkout = checkouts[tree] = checkouts.get(tree) or look(tree)
        if not (checkout.commit and checkout.is_own(done[0].branch)):
            continue
        is_clean = not any(map(is_code, checkout.uncommitted))
        changes = [at for path, at in checkout.changed_at if is_code(path)]
        # Edits that are neither committed nor there were stashed or undone, at an unknown time.
        changes += [turn.active_at + 1 for turn in done if _edited_on(turn, checkout)]
        facts = (checkout.commit, len(checkout.uncommitted), is_clean)
        seen = Sighting(place, uid, *facts, max(changes, default=0) if is_clean else 0, now)
        old = found.get(place)
        if not old or replace(old, seen_at=now) != seen or old.seen_at < done[0].active_at <= now:
            found[place] = seen
    return sorted(found.values(), key=lambda seen: (-seen.seen_at, seen.place))[:_MOST_KEPT]


def _edited_on(turn: Turn, checkout: Checkout) -> bool:
    is_on_it = turn.commit == checkout.commit and turn.started_at > checkout.committed_at + 999
    return is_on_it and any(map(is_code, edited_files(turn)))


def of_project(store: Store, project: projects.Project) -> tuple[Sighting, ...]:
    if not sync_log.is_shared(store, project.id):
        return ()
    uids = {project.uid, *projects.aliases(store, project)}
    return tuple(s for h in records.machines(store) for s in h.sightings if s.project in uids)
