"""Ending a choice that was reversed."""

import re
from itertools import islice

from agent_mem_daemon import words
from agent_mem_daemon.derivation.text import cue_tables
from agent_mem_daemon.derivation.text.sentences import sentences
from agent_mem_daemon.derivation.text.statements import Statement
from agent_mem_daemon.derivation.text.wording import normalized
from agent_mem_daemon.derivation.turn_context import TurnContext
from agent_mem_daemon.model.items import Item

_MOST_NAMED = 2  # If the words match more choices than this, none is superseded.
_CLAUSE_END = re.compile(r"[,;:.!(，、；。]")
_OPENING_SENTENCES = 4
_FRESH_FOR = 3  # For this many events, a change of course can end a choice.


def correct(context: TurnContext, text: str, new: Item) -> None:
    """Supersede the choice that this sentence turns down by name."""
    rejected = rejected_in(text) - words.content_terms("decision choice")
    if not rejected or new.type not in ("quote", "decision", "constraint"):
        return
    named = [
        item
        for item in context.ledger.matching(rejected)
        if item.state.status == "open" and item.span.source_id != context.ledger.event.id
        if item is not new and (item.type == "decision" or item.rule == "choice")
        if new.author == "user" or (item.author == "agent" and item.basis != "stated")
        if rejected <= _chosen(item.summary)
    ]
    for item in named if len(named) <= _MOST_NAMED else ():
        context.ledger.update(item, "corrected", new.span, status="superseded", replaced_by=new.id)


def lift_rules(context: TurnContext, statement: Statement) -> None:
    """End the user's earlier rule that this sentence of theirs allows, reverses or turns down."""
    text = normalized(statement.text)
    is_lifting = cue_tables.has(text, "lifting")
    rejected = rejected_in(statement.text)
    if not (statement.may_last and (is_lifting or rejected or cue_tables.has(text, "lasting"))):
        return
    said, forbids = _subject(statement.text), cue_tables.has(text, "negation")
    for rule in context.ledger.matching(said):
        is_earlier = rule.span.source_id != context.ledger.event.id
        if (rule.type, rule.author, rule.state.status) != ("constraint", "user", "open") or not (
            is_earlier and rule.basis != "stated" and (own := _subject(rule.summary))
        ):
            continue
        forbade = cue_tables.has(normalized(rule.summary), "negation")
        is_allowed = is_lifting and said <= own and (said == own or "rule" in text)
        is_turned_down = not forbade and rejected - cue_tables.terms("rule_wording") == own
        if is_allowed or is_turned_down or (said == own and forbids != forbade):
            span = context.span("user", statement.start, statement.end)
            context.ledger.update(rule, "reversed", span, status="superseded")


def _subject(text: str) -> frozenset[str]:
    return words.content_terms(text, strict=True) - cue_tables.terms("rule_wording")


def rejected_in(sentence: str) -> frozenset[str]:
    """The terms of whatever the sentence turns down by name."""
    text = sentence.lower().replace("’", "'")
    if before := cue_tables.pattern("rejection_after").search(text):
        return words.content_terms(
            _CLAUSE_END.split(text[: before.start()])[-1].rpartition("は")[2], strict=True
        )
    if not (after := cue_tables.pattern("rejection").search(text)):
        return frozenset()
    phrase = _CLAUSE_END.split(text[after.end() :])[0]
    end = cue_tables.pattern("next_to_rejected").search(phrase)
    return words.content_terms(phrase[: end.start() if end else None], strict=True)


def _chosen(summary: str) -> frozenset[str]:
    """The words of a choice, without its reasons and what it turned down itself."""
    text = summary.lower()
    reason = cue_tables.pattern("reason").search(text)
    return words.content_terms(text[: reason.start() if reason else None]) - rejected_in(text)


def follow_change_of_course(context: TurnContext) -> None:
    """Supersedes a recent choice if the reply opens by changing course on its subject.

    Few reversals name what they reverse, so this is a guess, and it ends only quotes.
    """
    ledger = context.ledger
    fresh = [
        item
        for item in ledger.recent(_FRESH_FOR)
        if (item.type, item.rule, item.state.status) == ("quote", "choice", "open")
        and context.is_own(item)
        and not item.state.settled_by
    ]
    opening = islice(sentences(context.prose["agent"]), _OPENING_SENTENCES) if fresh else ()
    change = next(
        (s for s in opening if cue_tables.has(normalized(s.text), "changed_course")), None
    )
    if not change:
        return
    asked = " ".join(statement.text for statement in context.statements)
    topic = cue_tables.specific(words.content_terms(f"{asked} {change.text}"))
    kept = words.content_terms(change.text)
    # Spare a choice that the sentence mostly repeats: that is the new course, not the old.
    fresh = [i for i in fresh if 2 * len((own := _chosen(i.summary)) & kept) <= len(own)]
    about = [item for item in fresh if item.words & topic]
    is_demanded = cue_tables.has(normalized(asked), "objection", "user_choice")
    if not about and is_demanded and len(fresh) == 1:
        about = fresh
    if about:
        ended = max(about, key=lambda item: len(item.words & topic))
        span = context.span("agent", change.start, change.end)
        ledger.update(ended, "changed_course", span, status="superseded")
