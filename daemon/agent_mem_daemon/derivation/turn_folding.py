"""What a turn does to a project's items: facts, then what was stated, then hints."""

import logging
from collections.abc import Callable

from agent_mem_daemon.derivation import evidence, hints, plans, rules, stated, unfinished, wishes
from agent_mem_daemon.derivation.folding import Folding
from agent_mem_daemon.model.items import Span

# Raise this when the same turn would give other items. All are then derived again.
RULES_VERSION = "3.1"

log = logging.getLogger(__name__)


def fold_turn(folding: Folding) -> None:
    """Runs each rule on the turn. A rule that raises does not stop the others."""
    _run(folding, "checks and edits", evidence.track, is_fact=True)
    if folding.turn.delegated:  # Of a sub-agent's turn only checks and edits count.
        return
    _run(folding, "plan", plans.track, is_fact=True)
    _run(folding, "ending", unfinished.track, is_fact=True)
    _run(folding, "labelled lines", stated.track, is_fact=True)
    _run(folding, "rules and choices", rules.track, is_fact=False)
    _run(folding, "user's words", wishes.track, is_fact=False)
    _run(folding, "hints", hints.track, is_fact=False)


def _run(folding: Folding, what: str, rule: Callable[[Folding], None], is_fact: bool) -> None:
    """Runs one rule. If a rule for facts raises, a blocker is added: a failure may be missed."""
    ledger = folding.ledger
    try:
        rule(folding)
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
