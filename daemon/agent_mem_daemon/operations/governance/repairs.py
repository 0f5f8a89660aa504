"""A project's health, and repairing it."""

from typing import NamedTuple

from msgspec import Struct

from agent_mem_daemon import clock
from agent_mem_daemon.model.acts import Act, AnyBody, Repair
from agent_mem_daemon.model.items import DOD, Item
from agent_mem_daemon.operations.acting import record_act
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.handoff.work import claimed_too_early
from agent_mem_daemon.operations.results import (
    Listing,
    Result,
    ShortItem,
    listing,
    short_item,
    short_items,
)
from agent_mem_daemon.operations.scope import scope_of, wait_for_fold
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import acts, items
from agent_mem_daemon.views import health
from agent_mem_daemon.views.state import WorkState
from agent_mem_daemon.views.view import View
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal

_COMPARED = 500  # Only the latest this many of each kind of item are compared.


class Findings(NamedTuple):
    duplicates: list[health.Pair]
    contradictions: list[health.Pair]
    stale: list[Item]
    dod_gaps: list[Item]


class Proposal(NamedTuple):
    repair_kind: str
    suggestion: str
    reason: str
    items: list[Item]


def _findings(view: View, state: WorkState) -> Findings:
    remarks = view.items("open", "constraint", "decision", "note", most=_COMPARED)
    duplicates, opposites = health.duplicates_and_opposites([*state.work, *remarks])
    completed = view.items("done", "completed_item", most=_COMPARED)
    contradictions = opposites + health.open_yet_completed(state.work, completed)
    stale = [
        item
        for item in state.work
        if health.is_stale(item, clock.now()) or view.policies.archives(item, "repair", view.now)
    ]
    return Findings(duplicates, contradictions, stale, state.dod_missing)


def _proposals(view: View, found: Findings) -> list[Proposal]:
    def repairable(item: Item) -> bool:
        return not (
            view.policies.protects(item, "repair") or view.policies.excludes(item, "repair")
        )

    proposals = [
        Proposal(
            "archive_duplicate_observations",
            "dedupe_stateful_items",
            "Each repeats another open item.",
            [pair.item for pair in found.duplicates if repairable(pair.item)],
        ),
        Proposal(
            "archive_stale_open_items",
            "review_stale_open_items",
            "Nobody has touched these for 30 days, or for as long as a policy allows.",
            [item for item in found.stale if repairable(item)],
        ),
        Proposal(
            "review_contradictions",
            "review_conflicting_open_and_completed_items",
            "Each conflicts with another item. Settle the wrong one.",
            [pair.item for pair in found.contradictions],
        ),
        Proposal(
            "review_dod_gaps",
            "close_definition_of_done_gaps",
            "These parts of the definition of done are not met.",
            found.dod_gaps,
        ),
    ]
    return [proposal for proposal in proposals if proposal.items]


class Conflict(Result):
    kind: str
    item: ShortItem
    other: ShortItem


class HealthFigures(Result, kw_only=True):
    project_key: str
    score: int
    duplicate_count: int
    contradiction_count: int
    stale_item_count: int
    dod_total_count: int
    dod_missing_count: int
    dod_coverage_ratio: float
    open_work_count: int
    closure_mismatch: bool
    generated_at: str


class Health(HealthFigures, kw_only=True):
    duplicates: list[Conflict]
    contradictions: list[Conflict]
    stale_items: list[ShortItem]
    suggestions: list[str]


@operation()
def mem_health(call: Call, arguments: tool.InProject) -> Health:
    scope = scope_of(call, arguments)
    view, state = scope.view, scope.state
    found, mismatch = _findings(view, state), claimed_too_early(view, scope.verdict)

    def pairs(entries: list[health.Pair]) -> list[Conflict]:
        return [Conflict(p.kind, short_item(p.item), short_item(p.other)) for p in entries]

    early = [health.Pair("closure_mismatch", *mismatch)] if mismatch else []
    contradictions = pairs(found.contradictions + early)
    gaps = len(found.dod_gaps)
    criteria = gaps + view.count("done", DOD)
    return Health(
        project_key=view.project.key,
        score=health.score(len(found.duplicates), len(contradictions), len(found.stale), gaps),
        duplicate_count=len(found.duplicates),
        contradiction_count=len(contradictions),
        stale_item_count=len(found.stale),
        dod_total_count=criteria,
        dod_missing_count=gaps,
        dod_coverage_ratio=round(1 - gaps / criteria, 3) if criteria else 1.0,
        open_work_count=len(state.work),
        closure_mismatch=bool(mismatch),
        duplicates=pairs(found.duplicates),
        contradictions=contradictions,
        stale_items=short_items(found.stale),
        suggestions=[proposal.suggestion for proposal in _proposals(view, found)],
        generated_at=clock.iso(clock.now()),
    )


class ProposedRepair(Struct):
    repair_kind: str
    supported_apply: bool
    observation_ids: list[int]
    items: list[ShortItem]
    reason: str
    health_report_id: None = None  # Proposals come from the present, not from a stored report.


@operation()
def mem_repair_propose(call: Call, arguments: tool.InProject) -> Listing[ProposedRepair]:
    view, state, *_ = scope_of(call, arguments)
    return listing(
        ProposedRepair(
            kind, kind in health.REPAIR_STATUS, [i.id for i in found], short_items(found), reason
        )
        for kind, _, reason, found in _proposals(view, _findings(view, state))
    )


class AppliedRepair(Struct, kw_only=True):
    id: int  # What `undo` takes.
    project_id: int
    repair_kind: str
    before_ref: Json
    after_ref: Json
    created_at: str
    undone: bool
    approved: bool = True
    health_report_id: None = None


def _applied(act: Act, is_undone: bool = False) -> AppliedRepair:
    assert isinstance(act.body, Repair)
    return AppliedRepair(
        id=act.id,
        project_id=act.project_id,
        repair_kind=act.body.repair_kind,
        before_ref={"observation_ids": act.body.ids, "status": "open"},
        after_ref={"exclude_observation_ids": act.body.ids, "status": act.body.status},
        created_at=clock.iso(act.at),
        undone=is_undone,
    )


@operation()
def mem_repair_apply(call: Call, arguments: tool.RepairApply) -> AppliedRepair:
    project, kind = call.project(arguments.project_key, to_write=True), arguments.repair_kind
    view, state, *_ = scope_of(call, arguments)
    proposals = _proposals(view, _findings(view, state))
    ids = [
        item.id for proposal in proposals if proposal.repair_kind == kind for item in proposal.items
    ]
    if arguments.observation_ids is not None:
        ids = [item_id for item_id in ids if item_id in arguments.observation_ids]
    if not ids:
        raise Refusal(f"{kind} has nothing to do; mem_repair_propose lists what does")
    return _applied(
        record_act(
            call, project, Repair(repair_kind=kind, ids=ids, status=health.REPAIR_STATUS[kind])
        )
    )


@operation()
def list_repairs(call: Call, arguments: tool.InProject) -> Listing[AppliedRepair]:
    project = call.project(arguments.project_key)
    wait_for_fold(call, project)

    def is_undone(repair: AnyBody) -> bool:
        """Whether no item has the repair's status any more, for whatever reason."""
        assert isinstance(repair, Repair)
        found = filter(None, (items.get(call.store, item_id) for item_id in repair.ids))
        return all(each.item.state.status != repair.status for each in found)

    applied = acts.latest(call.store, project.id, "repair", 50)
    return listing(_applied(act, is_undone(act.body)) for act in applied)
