"""Open work, the completion check and the scope guard."""

from functools import partial

from agent_mem_daemon.model.items import DOD, PENDING, Item
from agent_mem_daemon.operations import shapes
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store import turns
from agent_mem_daemon.views.state import WorkState
from agent_mem_daemon.views.verdict import Verdict, judge
from agent_mem_daemon.views.view import View
from agent_mem_protocol import arguments as tool

_EVIDENCE = ("completed_item", *PENDING, *DOD, "blocker", "failed_check")
_EXAMPLES = 3
_CONFLICTS = {
    "pending_items_open": "pending_work_open",
    "blockers_open": "blockers_open",
    "dod_incomplete": "dod_incomplete",
    "verification_failed": "verification_failed",
    "unverified_changes": "unverified_changes",
}


def verdict_of(view: View, state: WorkState) -> Verdict:
    asked_in = {item.state.asked_in for item in state.work}
    in_progress = {turn for turn in asked_in if turn and turns.is_in_progress(view.store, turn)}
    return judge(state, in_progress, has_record=view.progress.head_seq > 0)


def _claims(view: View) -> list[Item]:
    return view.items("done", "completion_claim", most=_EXAMPLES)[:_EXAMPLES]


def is_mismatch(view: View, verdict: Verdict) -> bool:
    """Whether someone said "done" while something that is still open already was."""
    claims = _claims(view) if not verdict.done else []
    opened = [item.created_seq for items in verdict.obstacles.values() for item in items]
    return bool(claims and opened) and min(opened) <= max(claim.created_seq for claim in claims)


def verdict_summary(view: View, verdict: Verdict) -> Json:
    return {
        "done": verdict.done,
        "primary_reason": verdict.primary_reason,
        "reasons": list(verdict.obstacles),
        "closure_mismatch": is_mismatch(view, verdict),
    }


@operation()
def mem_completion_check(call: Call, arguments: tool.InSession) -> Json:
    view, state = call.open(arguments)
    verdict = verdict_of(view, state)
    listed = partial(shapes.briefs, call.store)
    pending, blockers, dod_missing, failed, unverified = (
        verdict.obstacles.get(reason, []) for reason in _CONFLICTS
    )
    summary = verdict_summary(view, verdict)
    call.measure(view.project, "check", summary)
    return {
        **summary,
        "next_steps": verdict.next_steps,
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
        "unverified_changes": listed(unverified),
        "to_confirm": listed(verdict.to_confirm),
        "evidence_items": listed(view.items("done", *_EVIDENCE, most=_EXAMPLES)[:_EXAMPLES]),
        "completion_claims": listed(_claims(view)),
        **({"warnings": call.notices} if call.notices else {}),
        **shapes.session_filter(view.session_id),
    }


def _work(call: Call, view: View, state: WorkState, verdict: Verdict, offset: int = 0) -> Json:
    def listed(items: list[Item]) -> list[Json]:
        return shapes.briefs(call.store, items[offset:])

    rules = listed([rule for rule in view.items("open", "constraint") if rule.author == "user"])
    inherited = [
        {**shapes.brief(call.store, item), "inherited_from_project_key": source}
        for item, source in call.inherited(view)[offset:]
        if (item.type, item.author) == ("constraint", "user")
    ]
    return {
        "project_key": view.project.key,
        "objective": state.objective and shapes.brief(call.store, state.objective),
        "constraints": rules + inherited,
        "pending_items": listed(state.pending),
        "blockers": listed(state.blockers),
        "dod_missing": listed(state.dod_missing),
        "failed_checks": listed(state.failed_checks),
        "guardrails": verdict.next_steps,
        "has_open_work": bool(state.work),
        "dormant_count": view.dormant_count,
        "other_branch_count": state.other_branch_count,
        "completion_check": verdict_summary(view, verdict),
        **({"warnings": call.notices} if call.notices else {}),
        **shapes.session_filter(view.session_id),
    }


@operation()
def mem_open_work(call: Call, arguments: tool.OpenWork) -> Json:
    view, state = call.open(arguments)
    criteria = shapes.briefs(call.store, [*state.dod_missing, *view.items("done", *DOD, most=10)])
    layers = {
        f"{kind.removesuffix('_dod')}_items": [entry for entry in criteria if entry["type"] == kind]
        for kind in DOD
    }
    work = _work(call, view, state, verdict_of(view, state), arguments.offset)
    return {**work, "dod": {**layers, "all_items": criteria}}


@operation()
def mem_scope_guard(call: Call, arguments: tool.InSession) -> Json:
    view, state = call.open(arguments)
    verdict = verdict_of(view, state)
    work = _work(call, view, state, verdict)
    flags = ["closure_mismatch"] if work["completion_check"]["closure_mismatch"] else []
    return {
        **work,
        "must_not_drop": [item.summary for item in state.work],
        "conflict_flags": flags
        + [flag for why, flag in _CONFLICTS.items() if why in verdict.obstacles],
    }
