"""Folds one turn into the ledger."""

from agent_mem_daemon.derivation.evidence import track_evidence
from agent_mem_daemon.extraction.asks import Ask, track_prompt
from agent_mem_daemon.extraction.closing import Closing
from agent_mem_daemon.extraction.decisions import track_decisions
from agent_mem_daemon.extraction.declared import track_declared_work
from agent_mem_daemon.extraction.exchange import Exchange
from agent_mem_daemon.extraction.leftovers import track_leftovers
from agent_mem_daemon.extraction.objective import set_objective, track_objective
from agent_mem_daemon.extraction.plans import track_plan
from agent_mem_daemon.extraction.prompt import Prompt, read_prompt
from agent_mem_daemon.extraction.recorder import Recorder
from agent_mem_daemon.extraction.remarks import (
    record_claim,
    record_offers,
    record_result,
    record_unanswered,
)
from agent_mem_daemon.extraction.reply import Reply, read_reply
from agent_mem_daemon.extraction.rules import track_rules, track_user_rules
from agent_mem_daemon.model.ledger import Ledger
from agent_mem_daemon.model.turns import Turn

EXTRACTOR_VERSION = 1


def track(ledger: Ledger, turn: Turn) -> None:
    """Call once for each turn, after `ledger.begin`."""
    recorder = Recorder(ledger)
    # A sub-agent's prompt was written by its parent, and its report is not the last word.
    prompt = Prompt() if turn.delegated else read_prompt(turn.user, turn.reply)
    reply = read_reply(turn.reply, turn.user, prompt.only_asks)
    if turn.delegated:
        reply = Reply([each for each in reply.findings if each.basis == "labelled"])

    track_objective(recorder, prompt)
    track_user_rules(recorder, prompt)
    track_declared_work(recorder, prompt.findings, "user")
    asks = track_prompt(recorder, prompt)
    track_plan(ledger, turn)

    for found in reply.of("objective")[-1:]:
        set_objective(recorder, found, "agent")
    track_rules(recorder, reply.of("constraint"), "agent")
    exchange = Exchange(turn, prompt, reply)
    track_decisions(recorder, exchange)
    track_declared_work(recorder, reply.findings, "agent")
    if turn.reply.strip() and not turn.delegated:
        _track_reply(recorder, exchange, asks)
    elif turn.ended:
        record_unanswered(recorder, asks, "interrupted")
    track_evidence(ledger, turn)


def _track_reply(recorder: Recorder, exchange: Exchange, asks: list[Ask]) -> None:
    reply = exchange.reply
    closing = Closing(recorder, exchange, asks, track_leftovers(recorder, reply, asks))
    closing.settle()
    if exchange.worked and not closing.closed_something:
        record_result(recorder, reply)
    if not (exchange.worked or exchange.held_back):
        record_unanswered(recorder, asks, "asked_back")
    record_claim(recorder, reply)
    record_offers(recorder, reply)
