"""What a turn does to a project's items: facts, then what was stated, then hints."""

import logging
from collections.abc import Callable

from agent_mem_daemon.derivation import evidence, hints, plans, rules, stated, unfinished, wishes
from agent_mem_daemon.derivation.folding import Folding
from agent_mem_daemon.model.items import Span

# Raised whenever the same turn would give other items, which are then all derived again.
RULES_VERSION = "3.1"

log = logging.getLogger(__name__)


def fold_turn(folding: Folding) -> None:
    """Each rule runs apart, so that one that fails hides nothing of the others."""
    _run(folding, "checks and edits", evidence.track, is_fact=True)
    if folding.turn.delegated:  # A sub-agent speaks to its parent, which reports what matters.
        return
    _run(folding, "plan", plans.track, is_fact=True)
    _run(folding, "ending", unfinished.track, is_fact=True)
    _run(folding, "labelled lines", stated.track, is_fact=True)
    _run(folding, "rules and choices", rules.track, is_fact=False)
    _run(folding, "user's words", wishes.track, is_fact=False)
    _run(folding, "hints", hints.track, is_fact=False)


def _run(folding: Folding, what: str, rule: Callable[[Folding], None], is_fact: bool) -> None:
    """A fact that was missed may be a failing test, so that blocks "done" until it is dismissed."""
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
