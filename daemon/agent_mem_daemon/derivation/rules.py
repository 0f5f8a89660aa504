"""What outlasts its session: the person's rules, and limits and choices as dated quotes."""

from itertools import islice

from agent_mem_daemon import words
from agent_mem_daemon.derivation import choices
from agent_mem_daemon.derivation.folding import Folding
from agent_mem_daemon.derivation.text import cue_tables
from agent_mem_daemon.derivation.text.sentences import sentences
from agent_mem_daemon.derivation.text.statements import Statement
from agent_mem_daemon.derivation.text.wording import ERASED, folded, plain
from agent_mem_daemon.model.items import SUMMARY_CHARS, Item, Span

_MOST_USER_QUOTES, _MOST_AGENT_QUOTES = 6, 2  # Of one turn.
_MOST_SENTENCES = 60


def track(folding: Folding) -> None:
    choices.follow_change_of_course(folding)
    for statement in folding.statements:
        choices.lift_rules(folding, statement)
    typed = [
        (statement.text, folding.span("user", statement.start, statement.end), sort)
        for statement in folding.statements
        if (sort := _sort(statement))
    ]
    _keep_all(folding, typed, _MOST_USER_QUOTES)
    chosen = [
        (plain(sentence.text), folding.span("agent", sentence.start, sentence.end), "choice")
        for sentence in islice(sentences(folding.prose["agent"]), _MOST_SENTENCES)
        if len(sentence.text) <= SUMMARY_CHARS and not sentence.is_question
        if cue_tables.has(folded(sentence.text), "choice")
    ]
    _keep_all(folding, chosen, _MOST_AGENT_QUOTES)


def _sort(statement: Statement) -> str | None:
    if statement.end - statement.start > SUMMARY_CHARS or statement.is_question:
        return None
    text = folded(statement.text)
    own = folded(statement.own_text)
    is_lasting = statement.is_listed_as_rule or any(
        cue_tables.has(t, "lasting") for t in {text, own}
    )
    if is_lasting and statement.may_last:
        return "lasting"
    if not statement.is_meant:
        return None
    if cue_tables.has(text, "limit"):
        return "limit"
    return "choice" if cue_tables.has(own, "user_choice", "rejection", "rejection_after") else None


def _keep_all(folding: Folding, found: list[tuple[str, Span, str]], room: int) -> None:
    for text, span, sort in found:
        if ERASED in text:
            continue
        item = _labelled_at(folding, span)
        if not item and (room or sort == "lasting"):
            room -= sort != "lasting"
            item = _keep(folding, text, span, sort)
        if item:
            choices.correct(folding, text, item)


def _labelled_at(folding: Folding, span: Span) -> Item | None:
    """The item that a labelled line, such as "Rule: …", has already made from this span."""
    changes = (c for c in folding.ledger.changes if c.evidence and c.evidence.overlaps(span))
    return next((c.item for c in changes if c.item.basis == "labelled"), None)


def _keep(folding: Folding, text: str, span: Span, sort: str) -> Item | None:
    kind, terms = "constraint" if sort == "lasting" else "quote", words.telling(text)
    author = folding.author("user" if span.part == "user" else "agent")
    if len(terms) < 2:  # "Don't do that" means nothing once its conversation is gone.
        return None
    for twin in reversed(folding.twins(text, "constraint", "quote")):
        if twin.state.status == "dismissed":
            return None
        if twin.state.status == "open" and twin.author in (author, "user"):
            folding.ledger.update(twin, "repeated", span, repeats=twin.state.repeats + 1)
            return twin
    return folding.ledger.add(
        kind, text, span, author=author, basis="inferred", rule=sort, terms=terms
    )
