"""What a turn does to a project's items: facts, then what was stated, then hints."""

import logging
from collections.abc import Callable

from agent_mem_daemon.derivation import evidence, hints, plans, rules, stated, unfinished, wishes
from agent_mem_daemon.derivation.turn_context import TurnContext
from agent_mem_daemon.model.items import Span

# Raise this when the same turn would give other items. All are then derived again.
RULES_VERSION = "3.1"

log = logging.getLogger(__name__)


def fold_turn(context: TurnContext) -> None:
    """Runs each rule on the turn. A rule that raises does not stop the others."""
    _run(context, "checks and edits", evidence.track, is_fact=True)
    if context.turn.delegated:  # Of a sub-agent's turn only checks and edits count.
        return
    _run(context, "plan", plans.track, is_fact=True)
    _run(context, "ending", unfinished.track, is_fact=True)
    _run(context, "labelled lines", stated.track, is_fact=True)
    _run(context, "rules and choices", rules.track, is_fact=False)
    _run(context, "user's words", wishes.track, is_fact=False)
    _run(context, "hints", hints.track, is_fact=False)


def _run(
    context: TurnContext, what: str, rule: Callable[[TurnContext], None], is_fact: bool
) -> None:
    """Runs one rule. If a rule for facts raises, a blocker is added: a failure may be missed."""
    ledger = context.ledger
    try:
        rule(context)
    except Exception:
        log.exception("could not read the %s of turn %d", what, ledger.event.id)
        ledger.add(
            "blocker" if is_fact else "fault",
            f"agent-mem could not read the {what} of turn #{ledger.event.id}",
            Span(ledger.event.id, "activity", 0, 0),
            author="agent",
            basis="observed",
            rule="fault",
        )
