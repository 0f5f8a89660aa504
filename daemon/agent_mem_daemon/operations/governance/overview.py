"""What changed, the project brief, and metrics."""

import re
from collections import defaultdict
from typing import Annotated

from msgspec import Meta

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.model.items import DOD, PENDING, TYPES, Item, clip
from agent_mem_daemon.operations import shapes
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.governance import policies, repairs, snapshots
from agent_mem_daemon.operations.governance.projects import describe
from agent_mem_daemon.operations.handoff import work
from agent_mem_daemon.operations.memory import lookup
from agent_mem_daemon.operations.results import Brief
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import items, metrics, sessions, timeline, turns
from agent_mem_daemon.views.inheritance import shares_policies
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
        if at := call.setting.pack_baselines.get(key) or metrics.pack_baseline(call.store, *key):
            return at, "pack_hash"
        raise Refusal(f"no pack of {view.project.key} is known by that hash; give a time instead")
    if since:
        return clock.parse(since), "time"
    # Not the session that has only just begun.
    previous = sessions.latest_with_ended_turn(call.store, view.project.id)
    session_id = view.session_id or (previous and previous.id)
    began = sessions.began_at(call.store, session_id) if session_id else 0
    has_earlier = began and timeline.last_seq_before(call.store, view.project.id, began)
    return began or 0, "previous_session" if has_earlier else "project_start"


@operation()
def mem_recent_changes(call: Call, arguments: tool.RecentChanges) -> Json:
    store, (view, _) = call.store, call.open(arguments)
    since, source = _baseline(call, view, arguments.since.strip())
    seq = timeline.last_seq_before(store, view.project.id, since)
    changed: dict[str, list[Item]] = defaultdict(list)
    objective_changed, presence = False, call.presence(view.project)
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
    return {
        "project_key": view.project.key,
        "since": clock.iso(since),
        "baseline_source": source,
        "has_changes": objective_changed or bool(changed),
        "objective_changed": objective_changed,
        "latest_user_request": _latest_request(view),
        **{name: shapes.briefs(changed.get(name, [])) for name in names},
        **({"reworded": shapes.briefs(reworded)} if reworded else {}),
        **shapes.session_filter(view.session_id),
    }


def _is_reworded(store: Store, item: Item) -> bool:
    replacement = items.get(store, item.state.replaced_by) if item.state.replaced_by else None
    return replacement is not None and tool.REWORDED in replacement.item.tags


def _latest_request(view: View) -> str | None:
    newest = [session.id for session in sessions.latest(view.store, view.project.id, 1)]
    chosen = [view.session_id] if view.session_id else newest
    latest = (stored.turn for each in chosen for stored in turns.backwards(view.store, each))
    return next((clip(turn.user) for turn in latest if turn.user), None)


class Stats(tool.InProject, kw_only=True):
    limit: Annotated[int, Meta(ge=0, le=1000)] = 10  # How many single measurements to list.


@operation()
def stats(call: Call, arguments: Stats) -> Json:
    store, project = call.store, call.project(arguments.project_key)
    packs, source, sent = metrics.totals(
        store, project.id, "pack", "approx_source_tokens", "approx_pack_tokens"
    )
    checks, passed, mismatches = metrics.totals(
        store, project.id, "check", "done", "closure_mismatch"
    )
    return {
        "project_key": project.key,
        "context_metrics": {
            "pack_count": packs,
            "approx_source_tokens": source,
            "approx_pack_tokens": sent,
            "compression_ratio": round(sent / source, 4) if source else None,
            "recent": metrics.latest(store, project.id, "pack", arguments.limit),
        },
        "closure_metrics": {
            "check_count": checks,
            "passed_count": passed,
            "refused_count": checks - passed,
            "mismatch_count": mismatches,
            "recent": metrics.latest(store, project.id, "check", arguments.limit),
        },
    }


@operation()
def operational_state(call: Call, arguments: tool.InSession) -> Json:
    view, _ = call.open(arguments)
    state = work.mem_open_work(
        call, tool.OpenWork(project_key=arguments.project_key, session_id=view.session_id)
    )
    request = _latest_request(view)
    return {
        **{name: value for name, value in state.items() if name != "completion_check"},
        "user_requests": [request] if request else [],
        "completed_items": _latest(view, "completed_item", *PENDING),
        "completion_claims": _latest(view, "completion_claim"),
    }


def _latest(view: View, *types: str) -> list[Brief]:
    return shapes.briefs(view.items("done", *types, most=6)[:6])


@operation()
def mem_project_brief(call: Call, arguments: tool.InSession) -> Json:
    view, state = call.open(arguments)
    key, session_id = arguments.project_key, arguments.session_id
    whole = tool.InProject(project_key=key)
    health = repairs.mem_health(call, whole)
    health_figures = {name: value for name, value in health.items() if not isinstance(value, list)}
    guard = work.mem_scope_guard(call, arguments)
    own_policies = policies.mem_policy_list(call, whole)["items"]
    inherited_policies = [
        policy
        for link, source in call.sources(view)
        if shares_policies(link)
        for policy in policies.listed_policies(source)
    ]
    in_force = view.items("open", *TYPES) if view.policies.exist else []
    return {
        "project": describe(call, view.project),
        "counts": {
            "turns": view.progress.turn_count,
            "open_work": len(state.work),
            "decisions": view.count("open", ["decision"]),
            "constraints": view.count("open", ["constraint"]),
            "dormant": view.dormant_count,
        },
        "session_filter": shapes.session_filter(session_id).get("session_filter"),
        "operational_state": operational_state(call, arguments),
        "open_work": {
            name: guard[name]
            for name in ("has_open_work", "pending_items", "blockers", "dod_missing")
        },
        "completion_check": guard["completion_check"],
        "scope_guard": {name: guard[name] for name in ("must_not_drop", "conflict_flags")},
        "recent_observations": lookup.mem_recent(
            call, tool.Recent(project_key=key, session_id=session_id, limit=5)
        )["items"],
        "recent_decisions": shapes.briefs(view.items("open", "decision", most=5)[:5]),
        "recent_changes": mem_recent_changes(
            call, tool.RecentChanges(project_key=key, session_id=session_id)
        ),
        **{
            k: v
            for k, v in stats(call, Stats(project_key=key, limit=0)).items()
            if k != "project_key"
        },
        "health_preview": health_figures,
        "latest_health": health_figures,
        "snapshots": snapshots.mem_snapshot_list(call, tool.SnapshotList(project_key=key, limit=5))[
            "items"
        ],
        "policies": own_policies,
        "effective_policies": [p for p in own_policies + inherited_policies if p["enabled"]],
        "policy_effects": {
            "excluded_from_pack": sum(view.policies.excludes(item, "pack") for item in in_force),
            "prioritised": sum(view.policies.favours(item, "pack") for item in in_force),
        },
        "inheritances": policies.mem_inheritance_list(call, whole)["items"],
        "repairs": repairs.list_repairs(call, whole)["items"][:5],
        "repair_proposals": repairs.mem_repair_propose(call, whole)["items"],
    }
