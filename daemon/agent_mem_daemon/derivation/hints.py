"""Guesses that never block: work that may be left, and a claim that all is done."""

from collections.abc import Iterator

from agent_mem_daemon import words
from agent_mem_daemon.derivation.text import cue_tables
from agent_mem_daemon.derivation.text.labels import heading_kind, is_empty
from agent_mem_daemon.derivation.text.layout import Line
from agent_mem_daemon.derivation.text.sentences import Sentence, sentences
from agent_mem_daemon.derivation.text.wording import ERASED, normalized, plain
from agent_mem_daemon.derivation.turn_context import TurnContext
from agent_mem_daemon.model.items import MOST_HINTS, PENDING, Author, clip

_HINTED = "hint:work"
_LINES_AT_EACH_END = 6  # A reply states the work's status in its first or last lines.


def track(context: TurnContext) -> None:
    _track_work(context)
    _track_claim(context)


def _track_work(context: TurnContext) -> None:
    ledger, turn = context.ledger, context.turn
    if turn.has_work and not turn.is_cut_off:  # This work may have dealt with earlier hints.
        for item in ledger.marked(_HINTED):
            if item.state.status == "open" and not item.state.settled_by and context.is_here(item):
                ledger.update(item, "lapsed", status="dropped")
    room = MOST_HINTS
    for author, lines in context.prose.items():
        if author == "user" and not turn.is_cut_off:
            continue  # The turn finished, so the prompt's checklist is taken as done.
        for rule, found in _left(lines, author):
            text = plain(found.text)
            twins = context.twins(text, *PENDING, "blocker")
            is_known = any(twin.state.status in ("open", "dismissed") for twin in twins)
            if room and not (is_known or ERASED in text or is_empty(text)):
                room -= 1
                ledger.add(
                    "pending_item",
                    text,
                    context.span(author, found.start, found.end),
                    author=context.author(author),
                    basis="inferred",
                    rule=rule,
                    terms={*words.content_terms(clip(text)), _HINTED},
                )


def _left(lines: list[Line], author: Author) -> Iterator[tuple[str, Sentence]]:
    for line in lines:
        if line.ticked is False:
            yield "checkbox", Sentence(line.text, line.start)
        elif line.shape == "entry" and not line.ticked and line.lead and _heads_work(line.lead):
            yield "heading", Sentence(line.text, line.start)
    for sentence in sentences(_ends(lines)) if author == "agent" else ():
        if cue_tables.has(normalized(sentence.text), "admission"):
            yield "admission", sentence


def _heads_work(line: Line) -> bool:
    if not line.introduces or len(line.text) > 60:
        return False
    is_labelled = heading_kind(line, "agent") in ("pending_item", "blocker")
    return is_labelled or cue_tables.has(normalized(line.text), "left_heading")


def _ends(lines: list[Line]) -> list[Line]:
    return lines[:_LINES_AT_EACH_END] + lines[_LINES_AT_EACH_END:][-_LINES_AT_EACH_END:]


def claim_in(reply: list[Line]) -> Sentence | None:
    """The sentence in which a reply says that the work is done."""
    for sentence in sentences([line for line in _ends(reply) if not heading_kind(line, "agent")]):
        text = normalized(sentence.text)
        is_label = text.partition(":")[0] in cue_tables.labels("labels")
        if is_label or sentence.is_question or ERASED in text:
            continue
        if cue_tables.has(text, "claim") and not cue_tables.has(text, "hedge"):
            return sentence
    return None


def _track_claim(context: TurnContext) -> None:
    if claim := claim_in(context.prose["agent"]):
        context.ledger.add(
            "completion_claim",
            plain(claim.text),
            context.span("agent", claim.start, claim.end),
            author="agent",
            basis="inferred",
            rule="claim",
            status="done",
        )
