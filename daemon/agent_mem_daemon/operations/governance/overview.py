"""What changed in a project, and how its packs and checks have been used."""

import re
from collections import defaultdict
from functools import partial
from typing import Annotated

from msgspec import Meta

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.model.items import DOD, PENDING, Item, clip
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.results import Result, ShortItem, session_filter, short_items
from agent_mem_daemon.operations.scope import presence_in, view_of
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import items, metrics, sessions, timeline, turns
from agent_mem_daemon.views.view import View
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal

# For each type: the lists for what opened and for what closed.
_CHANGE_LISTS = {
    **dict.fromkeys(PENDING, ("new_pending_items", "resolved_pending_items")),
    "blocker": ("new_blockers", "cleared_blockers"),
    **dict.fromkeys(DOD, ("new_dod_gaps", "cleared_dod_gaps")),
    "failed_check": ("new_failed_checks", "cleared_failed_checks"),
    "constraint": ("new_constraints", "cleared_constraints"),
    "decision": ("new_decisions", "reversed_decisions"),
}


def _baseline(call: Call, view: View, since: str) -> tuple[int, str]:
    if re.fullmatch("[0-9a-f]{16}", since):
        key = (view.project.id, since)
        if at := call.context.pack_baselines.get(key) or metrics.pack_baseline(call.store, *key):
            return at, "pack_hash"
        raise Refusal(f"no pack of {view.project.key} is known by that hash; give a time instead")
    if since:
        return clock.parse(since), "time"
    # Require an ended turn, to skip the session that has only just begun.
    previous = sessions.latest_with_ended_turn(call.store, view.project.id)
    session_id = view.session_id or (previous and previous.id)
    began = sessions.began_at(call.store, session_id) if session_id else 0
    has_earlier = began and timeline.last_seq_before(call.store, view.project.id, began)
    return began or 0, "previous_session" if has_earlier else "project_start"


class RecentChanges(Result):
    project_key: str
    since: str
    baseline_source: str
    has_changes: bool
    objective_changed: bool
    latest_user_request: str | None
    new_pending_items: list[ShortItem]
    resolved_pending_items: list[ShortItem]
    new_blockers: list[ShortItem]
    cleared_blockers: list[ShortItem]
    new_dod_gaps: list[ShortItem]
    cleared_dod_gaps: list[ShortItem]
    new_failed_checks: list[ShortItem]
    cleared_failed_checks: list[ShortItem]
    new_constraints: list[ShortItem]
    cleared_constraints: list[ShortItem]
    new_decisions: list[ShortItem]
    reversed_decisions: list[ShortItem]
    reworded: list[ShortItem] = []
    session_filter: dict[str, int] = {}


@operation()
def mem_recent_changes(call: Call, arguments: tool.RecentChanges) -> RecentChanges:
    store, view = (
        call.store,
        view_of(call, call.project(arguments.project_key), arguments.session_id),
    )
    since, source = _baseline(call, view, arguments.since.strip())
    seq = timeline.last_seq_before(store, view.project.id, since)
    changed: dict[str, list[Item]] = defaultdict(list)
    objective_changed, presence = False, presence_in(call, view.project)
    reworded: list[Item] = []
    for item, then in items.states_at(store, view.project.id, seq):
        is_open = item.state.status == "open"
        if is_open == (then is not None and then.status == "open"):
            continue
        if view.session_id and is_open and item.session_id != view.session_id:
            continue
        if item.rule == CUT_OFF_RULE and presence.is_running(item.state.asked_in):
            continue
        if is_open and tool.REWORDED in item.tags:
            reworded.append(item)
        elif not is_open and _is_reworded(store, item):
            continue
        objective_changed |= item.type == "objective"
        if item.type in _CHANGE_LISTS:
            changed[_CHANGE_LISTS[item.type][not is_open]].append(item)
    names = dict.fromkeys(name for pair in _CHANGE_LISTS.values() for name in pair)
    return RecentChanges(
        project_key=view.project.key,
        since=clock.iso(since),
        baseline_source=source,
        has_changes=objective_changed or bool(changed),
        objective_changed=objective_changed,
        latest_user_request=latest_request(view),
        **{name: short_items(changed.get(name, [])) for name in names},
        reworded=short_items(reworded),
        session_filter=session_filter(view.session_id),
    )


def _is_reworded(store: Store, item: Item) -> bool:
    replacement = items.get(store, item.state.replaced_by) if item.state.replaced_by else None
    return replacement is not None and tool.REWORDED in replacement.item.tags


def latest_request(view: View) -> str | None:
    newest = [session.id for session in sessions.latest(view.store, view.project.id, 1)]
    chosen = [view.session_id] if view.session_id else newest
    latest = (stored.turn for each in chosen for stored in turns.backwards(view.store, each))
    return next((clip(turn.user) for turn in latest if turn.user), None)


class StatsWanted(tool.InProject, kw_only=True):
    limit: Annotated[int, Meta(ge=0, le=1000)] = 10  # How many single measurements to list.


class PackFigures(Result):
    pack_count: int
    approx_source_tokens: int
    approx_pack_tokens: int
    compression_ratio: float | None
    recent: list[Json]


class CheckFigures(Result):
    check_count: int
    passed_count: int
    refused_count: int
    mismatch_count: int
    recent: list[Json]


class Stats(Result):
    project_key: str
    context_metrics: PackFigures
    closure_metrics: CheckFigures


@operation()
def stats(call: Call, arguments: StatsWanted) -> Stats:
    store, project = call.store, call.project(arguments.project_key)
    packs, source, sent = metrics.totals(
        store, project.id, "pack", "approx_source_tokens", "approx_pack_tokens"
    )
    checks, passed, mismatches = metrics.totals(
        store, project.id, "check", "done", "closure_mismatch"
    )
    latest = partial(metrics.latest, store, project.id, limit=arguments.limit)
    ratio = round(sent / source, 4) if source else None
    return Stats(
        project.key,
        PackFigures(packs, source, sent, ratio, latest("pack")),
        CheckFigures(checks, passed, checks - passed, mismatches, latest("check")),
    )
