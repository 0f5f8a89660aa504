"""What outlasts its session: the person's rules, and limits and choices as dated quotes."""

import re

from agent_mem_daemon import words
from agent_mem_daemon.derivation.folding import Folding
from agent_mem_daemon.derivation.text import cue_tables
from agent_mem_daemon.derivation.text.sentences import Sentence, sentences
from agent_mem_daemon.derivation.text.wording import ERASED, folded, plain
from agent_mem_daemon.model.items import SUMMARY_CHARS, Author, Item, Span

_MOST_QUOTES: dict[Author, int] = {"user": 6, "agent": 2}  # Of one turn.
_MOST_SENTENCES = 60
_MOST_NAMED = 2  # Words that fit more choices than this name none of them.
_CLAUSE_END = re.compile(r"[,;:.!(，、；。]")


def track(folding: Folding) -> None:
    for author, lines in folding.prose.items():
        room = _MOST_QUOTES[author]
        for _, sentence in zip(range(_MOST_SENTENCES), sentences(lines), strict=False):
            if len(sentence.text) > SUMMARY_CHARS or sentence.is_question:
                continue
            text = folded(sentence.text)
            if ERASED in text or not (sort := _sort(text, author)):
                continue
            span = folding.span(author, sentence.start, sentence.end)
            item = _labelled_at(folding, span)
            if not item and (room or sort == "lasting"):
                room -= sort != "lasting"
                item = _keep(folding, sentence, span, author, sort)
            if item:
                _correct(folding, plain(sentence.text), item)


def _sort(text: str, author: Author) -> str | None:
    if author == "agent":
        return "choice" if cue_tables.has(text, "choice") else None
    if cue_tables.has(text, "lasting"):
        return "lasting"
    if cue_tables.has(text, "limit"):
        return "limit"
    return "choice" if cue_tables.has(text, "user_choice", "rejection", "rejection_after") else None


def _labelled_at(folding: Folding, span: Span) -> Item | None:
    """What a label has already made of these words."""
    changes = (c for c in folding.ledger.changes if c.evidence and c.evidence.overlaps(span))
    return next((c.item for c in changes if c.item.basis == "labelled"), None)


def _keep(
    folding: Folding, sentence: Sentence, span: Span, author: Author, sort: str
) -> Item | None:
    text, kind = plain(sentence.text), "constraint" if sort == "lasting" else "quote"
    terms = words.telling(text)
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


def _correct(folding: Folding, text: str, new: Item) -> None:
    """Supersede the choice that this sentence turns down by name."""
    rejected = _rejected(text.lower().replace("’", "'"))
    if not rejected or new.type not in ("quote", "decision", "constraint"):
        return
    named = [
        item
        for item in folding.ledger.matching(rejected)
        if item.state.status == "open" and item.span.source_id != folding.ledger.event.id
        if item is not new and (item.type == "decision" or item.rule == "choice")
        if new.author == "user" or (item.author == "agent" and item.basis != "stated")
        if rejected <= _chosen(item.summary)
    ]
    for item in named if len(named) <= _MOST_NAMED else ():
        folding.ledger.update(item, "corrected", new.span, status="superseded", replaced_by=new.id)


def _rejected(text: str) -> frozenset[str]:
    if before := cue_tables.pattern("rejection_after").search(text):
        return words.telling(
            _CLAUSE_END.split(text[: before.start()])[-1].rpartition("は")[2], strict=True
        )
    if not (after := cue_tables.pattern("rejection").search(text)):
        return frozenset()
    phrase = _CLAUSE_END.split(text[after.end() :])[0]
    end = cue_tables.pattern("next_to_rejected").search(phrase)
    return words.telling(phrase[: end.start() if end else None], strict=True)


def _chosen(summary: str) -> frozenset[str]:
    """The words of a choice, without its reasons and what it turned down itself."""
    text = summary.lower()
    reason = cue_tables.pattern("reason").search(text)
    return words.telling(text[: reason.start() if reason else None]) - _rejected(text)
