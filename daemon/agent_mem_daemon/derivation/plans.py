"""Steps of the host's plan tool. Each plan event holds the whole plan."""

from agent_mem_daemon import words
from agent_mem_daemon.derivation.text import cue_tables
from agent_mem_daemon.derivation.text.wording import ERASED, normalized, wording_key
from agent_mem_daemon.derivation.turn_context import TurnContext
from agent_mem_daemon.model.items import LEFT_BY_SESSION, Item, Span, Status, clip
from agent_mem_daemon.model.turns import Plan, Step, StepStatus, activity_lines

_STATUS: dict[StepStatus, Status] = {
    "pending": "open",
    "in_progress": "open",
    "completed": "done",
    "cancelled": "dropped",
}


def track(context: TurnContext) -> None:
    ledger, turn = context.ledger, context.turn
    plans = [event for event in turn.events if isinstance(event, Plan)]
    if not plans:
        return
    last_seen: dict[str, tuple[Step, Span]] = {}
    for entry, line, offset in activity_lines(turn.events):
        if isinstance(entry, Step) and ERASED not in line and (key := step_key(line)):
            span = Span(ledger.event.id, "activity", offset, offset + len(line))
            # The first mention is the span, so that it holds still while the turn is in progress.
            last_seen[key] = entry, last_seen[key][1] if key in last_seen else span
    current = {step_key(step.step) for step in plans[-1].steps}
    left = [step for step in plans[-1].steps if _STATUS[step.status] == "open"]
    is_only_to_report = all(
        cue_tables.has(normalized(step.step), "reporting_step") for step in left
    )
    for key, (step, span) in last_seen.items():
        is_the_reply = is_only_to_report and step in left  # Replying completes a "report" step.
        if is_the_reply and turn.how_it_ended == "reply":
            step = Step(step.step, "completed")
        if key in current or step.status == "completed":
            _track_step(context, step, span, is_the_reply)
    for item in ledger.marked(LEFT_BY_SESSION):
        is_own_step = item.basis == "planned" and context.is_own(item)
        if is_own_step and item.state.status == "open" and key_of(item) not in current:
            ledger.update(item, "plan_rewritten", status="dropped")


def step_key(text: str) -> str:
    return wording_key(clip(text))


def key_of(item: Item) -> str:
    return step_key(item.reworded_from or item.summary)


def _track_step(context: TurnContext, step: Step, span: Span, is_the_reply: bool) -> None:
    status = _STATUS[step.status]
    known = [twin for twin in context.twins(step.step, "pending_item") if twin.basis != "inferred"]
    # Ignore other sessions' closed steps: their "Run the tests" was a different step.
    known = [twin for twin in known if twin.state.status == "open" or context.is_own(twin)]
    known = [twin for twin in known if twin.state.status == "open"] or known
    if not known:
        context.ledger.add(
            "pending_item",
            step.step,
            span,
            author="agent",
            basis="planned",
            rule="plan_step",
            terms={*words.content_terms(clip(step.step)), LEFT_BY_SESSION},
            status=status,
            asked=is_the_reply,
        )
    elif known[-1].state.status != "dismissed" and known[-1].state.settled_by is None:
        asked_in = context.ledger.event.id if is_the_reply else known[-1].state.asked_in
        context.ledger.update(
            known[-1],
            "plan_step",
            span,
            status=status,
            asked_in=asked_in,
            later_sessions=(),
            later_sessions_anywhere=(),
        )
