"""What a sentence was judged to say, before it is compared with the ledger."""

from dataclasses import dataclass

from agent_mem_daemon.extraction.labels import Labelled
from agent_mem_daemon.extraction.sentences import Message, Sentence
from agent_mem_daemon.extraction.terms import matching_terms
from agent_mem_daemon.model.items import SUMMARY_CHARS, Basis, clip

_SELF_CONTAINED_TERMS = 8
_TRAILING = " .,;:。，、；："


@dataclass(slots=True, eq=False)
class Finding:
    kind: str  # An item type, or an act such as "drop" or "confirmation".
    rule: str
    sentence: Sentence
    summary: str
    terms: frozenset[str]
    start: int  # Of all the text on its line that the summary was made from.
    end: int
    basis: Basis = "inferred"
    score: float = 0.0  # Ranks findings of one kind where only a few are kept.

    @property
    def number(self) -> int | None:
        """Its number in a list, by which the user may refer to it."""
        return self.sentence.line.number


def finding(kind: str, rule: str, sentence: Sentence, context: Sentence | None = None) -> Finding:
    """`context` is put in front of a sentence that would not read whole alone."""
    summary = trimmed(sentence)
    if context is not None:
        room = max(SUMMARY_CHARS // 2, SUMMARY_CHARS - len(summary) - 2)
        joint = ": " if context.line.introduces and context.line is not sentence.line else "; "
        summary = clip(trimmed(context), room) + joint + summary
    summary = clip(summary)
    first = context if context is not None and context.line is sentence.line else sentence
    return Finding(
        kind, rule, sentence, summary, matching_terms(summary), first.start, sentence.end
    )


def from_label(message: Message, label: Labelled) -> Finding:
    sentence = message.piece(label.line, label.start, label.end)
    summary = clip(label.text)
    return Finding(
        label.kind,
        "label",
        sentence,
        summary,
        matching_terms(summary),
        label.start,
        label.end,
        "labelled",
    )


def antecedent(sentence: Sentence) -> Sentence | None:
    """The earlier sentence that this one leans on, if it says "that" or names nothing."""
    before = sentence.before
    if before is None or (before.line is not sentence.line and sentence.line.shape != "paragraph"):
        return None
    named = len(sentence.terms)
    if before.line is not sentence.line:
        return before if named == 0 else None
    leans = named <= 1 or (named <= _SELF_CONTAINED_TERMS and sentence.has("anaphor"))
    leans_too = len(before.terms) <= 1 or before.said.startswith(("it ", "that ", "they "))
    if leans and leans_too and before.before and before.before.line is before.line:
        return before.before
    return before if leans else None


def trimmed(sentence: Sentence) -> str:
    text = sentence.text[: SUMMARY_CHARS * 2]
    if sentence.line.shape == "row":
        text = " – ".join(filter(None, (cell.strip() for cell in text.split("|"))))
    text = text.lstrip("⚠️❌⏳🚧✅ ")
    for _ in range(2):
        filler = sentence.language.cutter("lead_filler").match(text)
        if filler and filler.end() < len(text):
            text = text[filler.end() :]
    return text.rstrip(_TRAILING) or text
