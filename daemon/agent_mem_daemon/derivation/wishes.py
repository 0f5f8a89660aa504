"""Every sentence that the user typed, with how much it sounds like a wish about how to work.

Few wishes say "always". Most are corrections, and requests that come again and again. Repetition
is counted when a pack is built; what one sentence shows alone is worked out here.
"""

import re
from typing import NamedTuple

from agent_mem_daemon import words
from agent_mem_daemon.derivation.text import cue_tables, prompts
from agent_mem_daemon.derivation.text.statements import Statement
from agent_mem_daemon.derivation.text.wording import ERASED, normalized
from agent_mem_daemon.derivation.turn_context import TurnContext

_LONGEST = 260
_MOST_OF_A_TURN = 12
_SHORT_PROMPT, _LONG_PROMPT = 400, 1000  # Long prompts mostly describe a task, not a wish.
_NO_WORDS = re.compile(r"^/\S+|https?://\S+|\b\d+\b")  # A slash command, links and numbers.
_PARTICULAR = re.compile(r"https?://|\d|/\w+/")
_FRAGMENT = re.compile(r"^[@\[/]|[:：]$|^[!-~]+$")


class Merit(NamedTuple):
    wording: float  # The score for its wording. Repetition adds to it.
    confidence: float  # A factor from 0 to 1 on the score. Lower means more doubt.
    is_wish: bool  # Whether its wording alone makes it a wish.
    terms: frozenset[str]

    @classmethod
    def decode(cls, text: str) -> "Merit":
        """The text is empty for a sentence that became an item only because an act names it."""
        wording, confidence, is_wish, *terms = (text or "0 0 0 -").split()
        return cls(float(wording), float(confidence), is_wish == "1", frozenset(terms))

    def encode(self) -> str:
        head = f"{self.wording:.2f} {self.confidence:.2f} {self.is_wish:d}"
        return " ".join([head, *sorted(self.terms)])


def track(context: TurnContext) -> None:
    """Adds a `said` item for each typed sentence, without terms, which would crowd out lookups."""
    for statement in context.statements[:_MOST_OF_A_TURN]:
        text = statement.text
        terms = words.content_terms(_NO_WORDS.sub(" ", text), strict=True) - cue_tables.terms(
            "chatter"
        )
        if terms and len(text) <= _LONGEST and ERASED not in text and not prompts.is_nudge(text):
            context.ledger.add(
                "said",
                text,
                context.span("user", statement.start, statement.end),
                author="user",
                basis="inferred",
                rule="said",
                merit=_merit(statement, terms, len(context.turn.user)).encode(),
            )


def _merit(statement: Statement, terms: frozenset[str], prompt_size: int) -> Merit:
    text = normalized(without_opener(statement.text))
    is_firm = cue_tables.has(text, "firm_wish")
    is_worded = is_firm or cue_tables.has(text, "wish")
    about_work = min(len(terms & cue_tables.terms("about_work")), 2)
    is_particular = bool(_PARTICULAR.search(text)) or cue_tables.has(text, "pointing")
    # "It should be blue" is about its task, and most questions only ask.
    is_asked = statement.is_question and not cue_tables.has(text, "reproach")
    is_wish = (
        statement.is_meant
        and not is_asked
        and (is_firm or (is_worded and about_work > 0 and not is_particular))
    )
    wording = 0.2 + 0.9 * is_worded + 1.2 * is_firm + 1.5 * about_work**0.5
    doubts = (
        (0.2, not statement.is_meant),
        (0.4, cue_tables.has(normalized(statement.context), "for_now")),
        (0.3, len(terms) < 2 or _FRAGMENT.search(statement.text)),
        # "Commit and push" gives permission for one occasion, however often it is said.
        (0.3, terms <= cue_tables.terms("routine") and not is_firm),
        (0.5, not is_worded and cue_tables.has(text, "permission")),
        (0.45, not is_firm and cue_tables.has(text, "report")),
        (0.8, is_particular),
        (0.6, statement.is_question and not (is_firm or cue_tables.has(text, "polite_request"))),
        (0.7 if is_firm else 0.5, _PARTICULAR.search(statement.text)),
        (0.6, prompt_size > _SHORT_PROMPT),
        (0.6, prompt_size > _LONG_PROMPT),
    )
    confidence = 1.0
    for factor, applies in doubts:
        confidence *= factor if applies else 1
    return Merit(wording, confidence, is_wish, terms)


def without_opener(text: str) -> str:
    """The text without opening filler: "ok, so please ..." becomes "please ..."."""
    while (found := cue_tables.pattern("opener").match(text.lower())) and text[
        found.end() :
    ].strip():
        text = text[found.end() :].lstrip()
    return text
