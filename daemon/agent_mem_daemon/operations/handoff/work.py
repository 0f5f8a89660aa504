"""Open work, the completion check and the scope guard."""

from operator import attrgetter

from msgspec.structs import asdict, replace

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.model.items import DOD, PENDING, Item
from agent_mem_daemon.model.markup import one_line
from agent_mem_daemon.model.paths import edited_files
from agent_mem_daemon.operations.call import Call
from agent_mem_daemon.operations.results import (
    Result,
    ShortItem,
    session_filter,
    short_item,
    short_items,
)
from agent_mem_daemon.operations.scope import Scope, scope_of
from agent_mem_daemon.operations.table import FOR_A_VERDICT, URGENT, operation
from agent_mem_daemon.store.tables import turns
from agent_mem_daemon.views import mended
from agent_mem_daemon.views.handoff.memory_lines import how_it_was_mended
from agent_mem_daemon.views.handoff.story_lines import request_of
from agent_mem_daemon.views.masking import Mask
from agent_mem_daemon.views.state import WorkState
from agent_mem_daemon.views.verdict import Verdict
from agent_mem_daemon.views.view import View
from agent_mem_protocol import arguments as tool

_EVIDENCE = ("completed_item", *PENDING, *DOD, "blocker", "failed_check")
_EXAMPLES = 3
_RUNS_LISTED = 4


class VerdictSummary(Result):
    done: bool
    primary_reason: str
    reasons: list[str]  # docs/completion.md explains each.
    closure_mismatch: bool  # An agent claimed "done" after an item that still blocks was made.


class WorkLists(Result, kw_only=True):
    has_open_work: bool
    pending_items: list[ShortItem]
    blockers: list[ShortItem]
    dod_missing: list[ShortItem]
    failed_checks: list[ShortItem]
    to_confirm: list[ShortItem]  # Guesses, and what the running turn asked for. They do not block.
    dormant_count: int
    other_branch_count: int
    warnings: list[str] = []
    session_filter: dict[str, int] = {}


class MendedBefore(Result):
    """An earlier turn that mended a failure like one of today's."""

    failed_check_id: int | None  # Null if the failing command is not a check.
    turn_id: int
    created_at: str
    request: str
    summary: str
    files: list[str]


class CompletionCheck(WorkLists, kw_only=True):
    done: bool
    primary_reason: str
    reasons: list[str]
    closure_mismatch: bool
    next_steps: list[str]
    mended_before: list[MendedBefore]
    pending_count: int
    blocker_count: int
    dod_missing_count: int
    evidence_count: int
    completion_claim_count: int
    waived_checks: list[ShortItem]  # Failures that an agent settled, and that no pass has ended.
    failing_elsewhere: list[ShortItem]  # On a branch or in a clone whose code is not here.
    unverified_changes: list[ShortItem]
    passed_checks: list[ShortItem]
    outdated_checks: list[ShortItem]  # They passed before the last edit.
    unread_checks: list[ShortItem]  # They could not start, or their result could not be told.
    evidence_items: list[ShortItem]
    completion_claims: list[ShortItem]


class Work(WorkLists, kw_only=True):
    project_key: str
    objective: ShortItem | None
    constraints: list[ShortItem]  # The user's rules.
    guardrails: list[str]
    completion_check: VerdictSummary


class OpenWork(Work, kw_only=True):
    dod: dict[str, list[ShortItem]]  # The definition of done, by layer.


class ScopeGuard(Work, kw_only=True):
    must_not_drop: list[str]
    conflict_flags: list[str]


def _claims(view: View) -> list[Item]:
    return view.items("done", "completion_claim", most=_EXAMPLES)[:_EXAMPLES]


def claimed_too_early(view: View, verdict: Verdict) -> tuple[Item, Item] | None:
    """The oldest item that stands in the way, and a claim of "done" that came after it."""
    obstacles = [item for items in verdict.obstacles.values() for item in items]
    if not (obstacles and (claims := _claims(view))):
        return None
    age = attrgetter("created_seq")
    oldest, claim = min(obstacles, key=age), max(claims, key=age)
    return (oldest, claim) if age(oldest) <= age(claim) else None


def verdict_summary(view: View, verdict: Verdict) -> VerdictSummary:
    is_mismatch = bool(claimed_too_early(view, verdict))
    return VerdictSummary(verdict.done, verdict.primary_reason, [*verdict.obstacles], is_mismatch)


def _lists(scope: Scope, state: WorkState, verdict: Verdict, offset: int = 0) -> WorkLists:
    return WorkLists(
        has_open_work=bool(state.work),
        pending_items=short_items(state.pending[offset:]),
        blockers=short_items(state.blockers[offset:]),
        dod_missing=short_items(state.dod_missing[offset:]),
        failed_checks=short_items(state.failed_checks[offset:]),
        to_confirm=short_items(verdict.to_confirm[offset:]),
        dormant_count=scope.view.dormant_count,
        other_branch_count=state.other_branch_count,
        warnings=scope.warnings,
        session_filter=session_filter(scope.view.session_id),
    )


def _mended_before(scope: Scope) -> list[MendedBefore]:
    view, failed = scope.view, scope.state.failed_checks
    latest = scope.presence.own or next(iter(turns.latest(view.store, view.project.id, 1, 0)), None)
    failures = [
        *map(mended.of_check, failed),
        *(mended.left_failing(latest.turn) if latest else ()),
    ]
    found = mended.mended_before(view, failures)
    mask = Mask(view.policies, view.withdrawn if found else ())
    return [
        MendedBefore(
            failed_check_id=each.failure.item_id,
            turn_id=each.by.id,
            created_at=clock.iso(each.by.turn.started_at),
            request=request_of(each.by, 120, mask),
            summary=how_it_was_mended(each, mask),
            files=[
                one_line(p) for p in edited_files(each.between)[:_EXAMPLES] if not mask.hides(p)
            ],
        )
        for each in found
        if not mask.hides_turn(each.by.id)
    ]


@operation(patience=FOR_A_VERDICT)
def mem_completion_check(call: Call, arguments: tool.InSession) -> CompletionCheck:
    scope = scope_of(call, arguments)
    view, checks, verdict = scope.view, scope.state.checks, scope.verdict
    blocking = replace(
        scope.state,
        pending=verdict.obstacles.get("pending_items_open", []),
        blockers=verdict.obstacles.get("blockers_open", []),
        dod_missing=verdict.obstacles.get("dod_incomplete", []),
    )
    summary = asdict(verdict_summary(view, verdict))
    call.measure(view.project, "check", summary)
    return CompletionCheck(
        **summary | asdict(_lists(scope, blocking, verdict)),
        next_steps=verdict.next_steps,
        mended_before=_mended_before(scope),
        pending_count=len(blocking.pending),
        blocker_count=len(blocking.blockers),
        dod_missing_count=len(blocking.dod_missing),
        evidence_count=view.count("done", _EVIDENCE),
        completion_claim_count=view.count("done", ["completion_claim"]),
        waived_checks=short_items(checks.waived),
        failing_elsewhere=short_items(checks.elsewhere[:_EXAMPLES]),
        unverified_changes=short_items(verdict.obstacles.get("unverified_changes", [])),
        passed_checks=short_items(checks.passing[:_RUNS_LISTED]),
        outdated_checks=short_items(checks.outdated[:_RUNS_LISTED]),
        unread_checks=short_items(checks.unread[:_RUNS_LISTED]),
        evidence_items=short_items(view.items("done", *_EVIDENCE, most=_EXAMPLES)[:_EXAMPLES]),
        completion_claims=short_items(_claims(view)),
    )


def _work(scope: Scope, offset: int = 0) -> Work:
    view, state, verdict = scope.view, scope.state, scope.verdict
    # A turn that is still running has not been cut off.
    blocking = verdict.obstacles.get("pending_items_open", [])
    pending = [item for item in state.pending if item.rule != CUT_OFF_RULE or item in blocking]
    rules = [rule for rule in view.items("open", "constraint") if rule.is_rule]
    inherited = [short_item(*each) for each in scope.inherited[offset:] if each.item.is_rule]
    return Work(
        **asdict(_lists(scope, replace(state, pending=pending), verdict, offset)),
        project_key=view.project.key,
        objective=short_item(state.objective) if state.objective else None,
        constraints=short_items(rules[offset:]) + inherited,
        guardrails=verdict.next_steps,
        completion_check=verdict_summary(view, verdict),
    )


@operation(patience=URGENT)
def mem_open_work(call: Call, arguments: tool.OpenWork) -> OpenWork:
    scope = scope_of(call, arguments)
    criteria = short_items([*scope.state.dod_missing, *scope.view.items("done", *DOD, most=10)])
    layers = {
        f"{kind.removesuffix('_dod')}_items": [entry for entry in criteria if entry.type == kind]
        for kind in DOD
    }
    return OpenWork(**asdict(_work(scope, arguments.offset)), dod={**layers, "all_items": criteria})


@operation(patience=URGENT)
def mem_scope_guard(call: Call, arguments: tool.InSession) -> ScopeGuard:
    scope = scope_of(call, arguments)
    work = _work(scope)
    flags = ["closure_mismatch"] if work.completion_check.closure_mismatch else []
    for reason, items in scope.verdict.obstacles.items():
        if items:  # codex-agent-mem's scope guard has its own name for open pending items.
            flags.append("pending_work_open" if reason == "pending_items_open" else reason)
    must_not_drop = [item.summary for item in scope.state.work]
    return ScopeGuard(**asdict(work), must_not_drop=must_not_drop, conflict_flags=flags)
