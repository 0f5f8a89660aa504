"""Folds one turn into the ledger."""

from agent_mem_daemon.extraction.labels import Labelled, labelled
from agent_mem_daemon.extraction.layout import prose_lines
from agent_mem_daemon.extraction.plans import track_plan
from agent_mem_daemon.extraction.terms import matching_terms
from agent_mem_daemon.extraction.wording import identity
from agent_mem_daemon.memory.items import WORK, Author, Span, clip
from agent_mem_daemon.memory.ledger import Ledger
from agent_mem_daemon.turns import Turn

EXTRACTOR_VERSION = 1


def track(ledger: Ledger, turn: Turn) -> None:
    for line in prose_lines(turn.user):
        for found in labelled(line) or ():
            _record(ledger, found, "user", Span(ledger.event.id, "user", found.start, found.end))
    track_plan(ledger, turn)
    for line in prose_lines(turn.reply):
        for found in labelled(line) or ():
            _record(ledger, found, "agent", Span(ledger.event.id, "reply", found.start, found.end))


def _record(ledger: Ledger, found: Labelled, author: Author, span: Span) -> None:
    terms, key = matching_terms(found.text), identity(clip(found.text))
    branch = ledger.event.branch
    same = [
        item
        for item in ledger.matching(terms)
        if identity(item.summary) == key and (branch is None or item.branch in (None, branch))
    ]
    finished = found.kind == "completed_item"
    if finished:
        closing = [item for item in same if item.type in WORK and item.state.status == "open"]
        for item in closing:
            ledger.update(item, "label_done", span, status="done")
        if closing:
            return
    for item in same:
        if item.type == found.kind and item.state.status in ("open", "dismissed"):
            ledger.update(item, "restated", span)
            return
    goals = ledger.open("objective") if found.kind == "objective" else []
    new = ledger.add(
        found.kind,
        found.text,
        span,
        author=author,
        basis="labelled",
        rule="label",
        terms=terms,
        status="done" if finished else "open",
    )
    for goal in goals:
        if branch is None or goal.branch in (None, branch):
            ledger.update(goal, "new_objective", span, status="superseded", replaced_by=new.id)
