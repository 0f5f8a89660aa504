"""What outlasts its session: the person's rules, and limits and choices as dated quotes."""

from itertools import islice

from agent_mem_daemon import words
from agent_mem_daemon.derivation import choices
from agent_mem_daemon.derivation.text import cue_tables
from agent_mem_daemon.derivation.text.sentences import sentences
from agent_mem_daemon.derivation.text.statements import Statement
from agent_mem_daemon.derivation.text.wording import ERASED, normalized, plain
from agent_mem_daemon.derivation.turn_context import TurnContext
from agent_mem_daemon.model.items import SUMMARY_CHARS, Item, Span

_MOST_USER_QUOTES, _MOST_AGENT_QUOTES = 6, 2  # Of one turn.
_MOST_SENTENCES = 60


def track(context: TurnContext) -> None:
    choices.follow_change_of_course(context)
    for statement in context.statements:
        choices.lift_rules(context, statement)
    typed = [
        (statement.text, context.span("user", statement.start, statement.end), sort)
        for statement in context.statements
        if (sort := _sort(statement))
    ]
    _keep_all(context, typed, _MOST_USER_QUOTES)
    chosen = [
        (plain(sentence.text), context.span("agent", sentence.start, sentence.end), "choice")
        for sentence in islice(sentences(context.prose["agent"]), _MOST_SENTENCES)
        if len(sentence.text) <= SUMMARY_CHARS and not sentence.is_question
        if cue_tables.has(normalized(sentence.text), "choice")
    ]
    _keep_all(context, chosen, _MOST_AGENT_QUOTES)


def _sort(statement: Statement) -> str | None:
    if statement.end - statement.start > SUMMARY_CHARS or statement.is_question:
        return None
    text = normalized(statement.text)
    own = normalized(statement.own_text)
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


def _keep_all(context: TurnContext, found: list[tuple[str, Span, str]], room: int) -> None:
    for text, span, sort in found:
        if ERASED in text:
            continue
        item = _labelled_at(context, span)
        if not item and (room or sort == "lasting"):
            room -= sort != "lasting"
            item = _keep(context, text, span, sort)
        if item:
            choices.correct(context, text, item)


def _labelled_at(context: TurnContext, span: Span) -> Item | None:
    """The item that a labelled line, such as "Rule: …", has already made from this span."""
    changes = (c for c in context.ledger.changes if c.evidence and c.evidence.overlaps(span))
    return next((c.item for c in changes if c.item.basis == "labelled"), None)


def _keep(context: TurnContext, text: str, span: Span, sort: str) -> Item | None:
    kind, terms = "constraint" if sort == "lasting" else "quote", words.content_terms(text)
    author = context.author("user" if span.part == "user" else "agent")
    if len(terms) < 2:  # "Don't do that" means nothing once its conversation is gone.
        return None
    for twin in reversed(context.twins(text, "constraint", "quote")):
        if twin.state.status == "dismissed":
            return None
        if twin.state.status == "open" and twin.author in (author, "user"):
            context.ledger.update(twin, "repeated", span, repeats=twin.state.repeats + 1)
            return twin
    return context.ledger.add(
        kind, text, span, author=author, basis="inferred", rule=sort, terms=terms
    )
