"""Open work, the completion check and the scope guard."""

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.model.items import DOD, PENDING, Item
from agent_mem_daemon.model.markup import one_line
from agent_mem_daemon.model.paths import edited_files
from agent_mem_daemon.operations import results, shapes
from agent_mem_daemon.operations.call import Call
from agent_mem_daemon.operations.table import FOR_A_VERDICT, URGENT, operation
from agent_mem_daemon.store.tables import turns
from agent_mem_daemon.views import mended
from agent_mem_daemon.views.handoff.memory_lines import how_it_was_mended
from agent_mem_daemon.views.handoff.story_lines import request_of
from agent_mem_daemon.views.masking import Mask
from agent_mem_daemon.views.state import WorkState
from agent_mem_daemon.views.verdict import Verdict, judge
from agent_mem_daemon.views.view import View
from agent_mem_protocol import arguments as tool

_EVIDENCE = ("completed_item", *PENDING, *DOD, "blocker", "failed_check")
_EXAMPLES = 3
_RUNS_LISTED = 4
_CONFLICTS = {
    "pending_items_open": "pending_work_open",
    "blockers_open": "blockers_open",
    "dod_incomplete": "dod_incomplete",
    "verification_failed": "verification_failed",
    "unverified_changes": "unverified_changes",
}


def verdict_of(call: Call, view: View, state: WorkState) -> Verdict:
    is_behind = view.is_behind or view.is_importing or call.setting.has_unread
    return judge(state, call.presence(view.project), view.progress.head_seq > 0, is_behind)


def _claims(view: View) -> list[Item]:
    return view.items("done", "completion_claim", most=_EXAMPLES)[:_EXAMPLES]


def is_mismatch(view: View, verdict: Verdict) -> bool:
    """Whether someone said "done" while something that is still open already was."""
    claims = _claims(view) if not verdict.done else []
    opened = [item.created_seq for items in verdict.obstacles.values() for item in items]
    return bool(claims and opened) and min(opened) <= max(claim.created_seq for claim in claims)


def verdict_summary(view: View, verdict: Verdict) -> results.VerdictSummary:
    return {
        "done": verdict.done,
        "primary_reason": verdict.primary_reason,
        "reasons": list(verdict.obstacles),
        "closure_mismatch": is_mismatch(view, verdict),
    }


def _circumstances(call: Call, view: View, state: WorkState) -> results.Circumstances:
    found = shapes.session_filter(view.session_id)
    if warnings := call.warnings(view, state):
        found["warnings"] = warnings
    return found


def _mended_before(call: Call, view: View, failed: list[Item]) -> list[results.MendedBefore]:
    latest = call.presence(view.project).own or next(
        iter(turns.latest(call.store, view.project.id, 1, 0)), None
    )
    failures = [
        *map(mended.of_check, failed),
        *(mended.left_failing(latest.turn) if latest else ()),
    ]
    found = mended.mended_before(view, failures)
    mask = Mask(view.policies, view.withdrawn if found else ())
    return [
        {
            "failed_check_id": each.failure.item_id,
            "turn_id": each.by.id,
            "created_at": clock.iso(each.by.turn.started_at),
            "request": request_of(each.by, 120, mask),
            "summary": how_it_was_mended(each, mask),
            "files": [
                one_line(p) for p in edited_files(each.between)[:_EXAMPLES] if not mask.hides(p)
            ],
        }
        for each in found
        if not mask.hides_turn(each.by.id)
    ]


@operation(patience=FOR_A_VERDICT)
def mem_completion_check(call: Call, arguments: tool.InSession) -> results.CompletionCheck:
    view, state = call.open(arguments)
    verdict = verdict_of(call, view, state)
    listed = shapes.briefs
    pending, blockers, dod_missing, _, unverified = (
        verdict.obstacles.get(reason, []) for reason in _CONFLICTS
    )
    failed = state.failed_checks
    summary = verdict_summary(view, verdict)
    call.measure(view.project, "check", dict(summary))
    return {
        **summary,
        "next_steps": verdict.next_steps,
        "mended_before": _mended_before(call, view, failed),
        "pending_count": len(pending),
        "blocker_count": len(blockers),
        "dod_missing_count": len(dod_missing),
        "evidence_count": view.count("done", _EVIDENCE),
        "completion_claim_count": view.count("done", ["completion_claim"]),
        "dormant_count": view.dormant_count,
        "other_branch_count": state.other_branch_count,
        "has_open_work": bool(pending or blockers or dod_missing or failed),
        "pending_items": listed(pending),
        "blockers": listed(blockers),
        "dod_missing": listed(dod_missing),
        "failed_checks": listed(failed),
        "waived_checks": listed(state.checks.waived),
        "failing_elsewhere": listed(state.checks.elsewhere[:_EXAMPLES]),
        "unverified_changes": listed(unverified),
        "passed_checks": listed(state.checks.passing[:_RUNS_LISTED]),
        "outdated_checks": listed(state.checks.outdated[:_RUNS_LISTED]),
        "unread_checks": listed(state.checks.unread[:_RUNS_LISTED]),
        "to_confirm": listed(verdict.to_confirm),
        "evidence_items": listed(view.items("done", *_EVIDENCE, most=_EXAMPLES)[:_EXAMPLES]),
        "completion_claims": listed(_claims(view)),
        **_circumstances(call, view, state),
    }


def _work(
    call: Call, view: View, state: WorkState, verdict: Verdict, offset: int = 0
) -> results.Work:
    def listed(items: list[Item]) -> list[results.Brief]:
        return shapes.briefs(items[offset:])

    # A turn that is still running has not been cut off.
    blocking = verdict.obstacles.get("pending_items_open", [])
    pending = [item for item in state.pending if item.rule != CUT_OFF_RULE or item in blocking]
    rules = listed([rule for rule in view.items("open", "constraint") if rule.is_rule])
    inherited: list[results.Brief] = [
        {**shapes.brief(item), "inherited_from_project_key": source}
        for item, source in call.inherited(view)[offset:]
        if item.is_rule
    ]
    return {
        "project_key": view.project.key,
        "objective": shapes.brief(state.objective) if state.objective else None,
        "constraints": rules + inherited,
        "pending_items": listed(pending),
        "blockers": listed(state.blockers),
        "dod_missing": listed(state.dod_missing),
        "failed_checks": listed(state.failed_checks),
        "to_confirm": listed(verdict.to_confirm),
        "guardrails": verdict.next_steps,
        "has_open_work": bool(
            pending or state.blockers or state.dod_missing or state.failed_checks
        ),
        "dormant_count": view.dormant_count,
        "other_branch_count": state.other_branch_count,
        "completion_check": verdict_summary(view, verdict),
        **_circumstances(call, view, state),
    }


@operation(patience=URGENT)
def mem_open_work(call: Call, arguments: tool.OpenWork) -> results.OpenWork:
    view, state = call.open(arguments)
    criteria = shapes.briefs([*state.dod_missing, *view.items("done", *DOD, most=10)])
    layers = {
        f"{kind.removesuffix('_dod')}_items": [entry for entry in criteria if entry["type"] == kind]
        for kind in DOD
    }
    work = _work(call, view, state, verdict_of(call, view, state), arguments.offset)
    return {**work, "dod": {**layers, "all_items": criteria}}


@operation(patience=URGENT)
def mem_scope_guard(call: Call, arguments: tool.InSession) -> results.ScopeGuard:
    view, state = call.open(arguments)
    verdict = verdict_of(call, view, state)
    work = _work(call, view, state, verdict)
    flags = ["closure_mismatch"] if work["completion_check"]["closure_mismatch"] else []
    return {
        **work,
        "must_not_drop": [item.summary for item in state.work],
        "conflict_flags": flags
        + [flag for why, flag in _CONFLICTS.items() if why in verdict.obstacles],
    }
