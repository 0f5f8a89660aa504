"""The project brief: many tools' answers in one, as codex-agent-mem gave it."""

import msgspec
from msgspec.structs import asdict

from agent_mem_daemon.model.items import PENDING, TYPES
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.governance import overview, repairs
from agent_mem_daemon.operations.governance.policies import (
    ListedLink,
    ListedPolicy,
    listed_policies,
    mem_inheritance_list,
)
from agent_mem_daemon.operations.governance.projects import ProjectSummary, describe
from agent_mem_daemon.operations.governance.repairs import (
    AppliedRepair,
    HealthFigures,
    ProposedRepair,
)
from agent_mem_daemon.operations.governance.snapshots import ListedSnapshot, mem_snapshot_list
from agent_mem_daemon.operations.handoff import work
from agent_mem_daemon.operations.memory import lookup
from agent_mem_daemon.operations.results import Result, ShortItem, WholeItem, short_items
from agent_mem_daemon.operations.scope import scope_of, view_of
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.views.inheritance import shares_policies
from agent_mem_protocol import arguments as tool


class OperationalState(work.OpenWork, kw_only=True):
    user_requests: list[str]
    completed_items: list[ShortItem]
    completion_claims: list[ShortItem]


@operation()
def operational_state(call: Call, arguments: tool.InSession) -> OperationalState:
    view = view_of(call, call.project(arguments.project_key), arguments.session_id)
    request = overview.latest_request(view)
    return OperationalState(
        **asdict(work.mem_open_work(call, tool.OpenWork(**asdict(arguments)))),
        user_requests=[request] if request else [],
        completed_items=short_items(view.items("done", "completed_item", *PENDING, most=6)[:6]),
        completion_claims=short_items(view.items("done", "completion_claim", most=6)[:6]),
    )


class ProjectBrief(Result):
    project: ProjectSummary
    counts: dict[str, int]
    session_filter: dict[str, int] | None
    operational_state: OperationalState
    open_work: Json  # The lists of `operational_state` that block.
    completion_check: work.VerdictSummary
    scope_guard: dict[str, list[str]]
    recent_observations: list[WholeItem]
    recent_decisions: list[ShortItem]
    recent_changes: overview.RecentChanges
    context_metrics: overview.PackFigures
    closure_metrics: overview.CheckFigures
    health_preview: HealthFigures
    latest_health: HealthFigures
    snapshots: list[ListedSnapshot]
    policies: list[ListedPolicy]
    effective_policies: list[ListedPolicy]  # With the inherited ones.
    policy_effects: dict[str, int]
    inheritances: list[ListedLink]
    repairs: list[AppliedRepair]
    repair_proposals: list[ProposedRepair]


@operation()
def mem_project_brief(call: Call, arguments: tool.InSession) -> ProjectBrief:
    scope, given = scope_of(call, arguments), asdict(arguments)
    view, whole = scope.view, tool.InProject(project_key=arguments.project_key)
    health = msgspec.convert(repairs.mem_health(call, whole), HealthFigures, from_attributes=True)
    guard = work.mem_scope_guard(call, arguments)
    figures = overview.stats(call, overview.StatsWanted(**asdict(whole), limit=0))
    shared = [source.view for source in scope.sources if shares_policies(source.link)]
    in_force = view.items("open", *TYPES) if view.policies.exist else []
    blocking = ("has_open_work", "pending_items", "blockers", "dod_missing")
    return ProjectBrief(
        project=describe(scope_of(call, whole)),
        counts={
            "turns": view.progress.turn_count,
            "open_work": len(scope.state.work),
            "decisions": view.count("open", ["decision"]),
            "constraints": view.count("open", ["constraint"]),
            "dormant": view.dormant_count,
        },
        session_filter=guard.session_filter or None,
        operational_state=operational_state(call, arguments),
        open_work={name: getattr(guard, name) for name in blocking},
        completion_check=guard.completion_check,
        scope_guard={"must_not_drop": guard.must_not_drop, "conflict_flags": guard.conflict_flags},
        recent_observations=lookup.mem_recent(call, tool.Recent(**given, limit=5)).items,
        recent_decisions=short_items(view.items("open", "decision", most=5)[:5]),
        recent_changes=overview.mem_recent_changes(call, tool.RecentChanges(**given)),
        context_metrics=figures.context_metrics,
        closure_metrics=figures.closure_metrics,
        health_preview=health,
        latest_health=health,
        snapshots=mem_snapshot_list(call, tool.SnapshotList(**asdict(whole), limit=5)).items,
        policies=listed_policies(view),
        effective_policies=[p for v in (view, *shared) for p in listed_policies(v) if p.enabled],
        policy_effects={
            "excluded_from_pack": sum(view.policies.excludes(item, "pack") for item in in_force),
            "prioritised": sum(view.policies.favours(item, "pack") for item in in_force),
        },
        inheritances=mem_inheritance_list(call, whole).items,
        repairs=repairs.list_repairs(call, whole).items[:5],
        repair_proposals=repairs.mem_repair_propose(call, whole).items,
    )
