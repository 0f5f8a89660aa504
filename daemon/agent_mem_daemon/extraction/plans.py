"""Steps of the host's plan tool. Each plan event holds the whole plan."""

from agent_mem_daemon.extraction.terms import matching_terms
from agent_mem_daemon.extraction.wording import ERASED, identity
from agent_mem_daemon.model.items import Item, Span, Status, clip
from agent_mem_daemon.model.ledger import Ledger
from agent_mem_daemon.model.turns import Plan, Step, StepStatus, Turn, activity_lines

_STATUS: dict[StepStatus, Status] = {
    "pending": "open",
    "in_progress": "open",
    "completed": "done",
    "cancelled": "dropped",
}


def track_plan(ledger: Ledger, turn: Turn) -> None:
    plans = [event for event in turn.events if isinstance(event, Plan)]
    if not plans or turn.delegated:
        return
    last_seen: dict[str, tuple[Step, Span]] = {}
    for entry, line, offset in activity_lines(turn.events):
        if isinstance(entry, Step) and ERASED not in line and (key := identity(clip(line))):
            span = Span(ledger.event.id, "activity", offset, offset + len(line))
            # The first mention is the span, so that it holds still while the turn is in progress.
            last_seen[key] = entry, last_seen[key][1] if key in last_seen else span
    current = {identity(clip(step.step)) for step in plans[-1].steps}
    for key, (step, span) in last_seen.items():
        if key in current or step.status == "completed":
            _track_step(ledger, key, step, span)
    for item in ledger.matching([_plan_term(ledger)]):
        if item.state.status == "open" and identity(item.summary) not in current:
            ledger.update(item, "plan_rewritten", status="dropped")


def _plan_term(ledger: Ledger) -> str:
    """A term that only this session's steps hold, since each session has a plan of its own."""
    return f"plan:{ledger.event.session_id}"


def _track_step(ledger: Ledger, key: str, step: Step, span: Span) -> None:
    status, terms = _STATUS[step.status], matching_terms(step.step)
    known = [item for item in ledger.matching(terms) if _is_step(ledger, item, key)]
    if not known:
        ledger.add(
            "pending_item",
            step.step,
            span,
            author="agent",
            basis="planned",
            rule="plan_step",
            terms=terms | {_plan_term(ledger)},
            status=status,
        )
    elif known[-1].state.status != "dismissed" and known[-1].state.settled_by is None:
        ledger.update(known[-1], "plan_step", span, status=status)


def _is_step(ledger: Ledger, item: Item, key: str) -> bool:
    branch = ledger.event.branch
    here = branch is None or item.branch in (None, branch)
    return here and item.type == "pending_item" and identity(item.summary) == key
