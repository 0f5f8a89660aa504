"""What the classifiers see of a clause: its cues, its words and its place."""

import re
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from agent_mem_daemon.extraction.classifier import crossed, facts, level
from agent_mem_daemon.extraction.language import cue_file
from agent_mem_daemon.extraction.sentences import Sentence

EXPLICIT_CUES = ("unfinished", "inability", "obstacle")

_REPLY_CUES = (
    *EXPLICIT_CUES,
    *("denial", "needed", "deadline", "lingering", "noticed", "defect", "negation", "makeshift"),
    *("concession", "addition", "benign", "conditional", "past", "finished", "hypothetical"),
    *("decision", "contrast", "design", "reason", "nothing_left", "optional", "offer"),
)
_PROMPT_CUES = ("request", "rule", "limit", "lasting", "choice", "reversal", "complaint", "chore")
_TOKEN = re.compile(r"[^\W\d]+|\d+|[,:¤?]")
_NAME = re.compile(r"[^.:] [A-Z][A-Za-z]|[^\x00-\x7f] ?[A-Za-z]{3}")
_ENDING = re.compile(r"(?:ed|ing|ly|s|ad[oa]|ar)$")
_LOAN_WORD = re.compile("[\\u30a1-\\u30fca-z0-9]")
_MOST_TOKENS = 45


class Place(NamedTuple):
    """Where a clause of a reply stands."""

    section: str
    lead: Sentence | None
    explains: bool  # The user only asked a question.
    asked: frozenset[str]  # The terms of the user's message.
    prose: int  # Characters in the whole reply.
    prose_after: int
    follows_work: bool  # The clause before it left work open.


@cache
def _function_words(code: str) -> frozenset[str]:
    return frozenset(cue_file(code)["stop_words"].split())


def tokens(clause: Sentence) -> list[str]:
    if clause.language.spaced:
        return _TOKEN.findall(clause.said)[:_MOST_TOKENS]
    return list(clause.said[-_MOST_TOKENS:].rstrip("。"))


def wording(clause: Sentence) -> list[str]:
    """Words, pairs of words, and runs of three with the subject matter blanked out."""
    words = tokens(clause)
    padded = ["^", *words, "$"]
    if clause.language.spaced:
        grammar = _function_words(clause.language.code)
        padded_shapes = [w if w in grammar or not w.isalpha() else _shape(w) for w in padded]
    else:
        padded_shapes = ["_" if _LOAN_WORD.match(w) else w for w in padded]
    runs = zip(padded_shapes, padded_shapes[1:], padded_shapes[2:], strict=False)
    return list(dict.fromkeys([*words, *map(" ".join, pairwise(padded)), *map(" ".join, runs)]))


def _shape(word: str) -> str:
    ending = _ENDING.search(word, max(3, len(word) - 3))
    return f"_{ending[0]}" if ending else "_"


def of_reply(clause: Sentence, place: Place) -> list[str]:
    line, before = clause.line, clause.before
    beside = before if before and before.line is line else None
    rest_of_line = line.text[clause.end - line.start :]
    signs = [cue for cue in _REPLY_CUES if clause.has(cue)]
    is_explicit = clause.has(*EXPLICIT_CUES)
    is_closing = before is not None and place.prose_after < place.prose / 2
    groups = facts(
        explicit=is_explicit, closing=is_closing, explains=place.explains, long=place.prose > 800
    )
    signs += ["bias", line.shape, f"in_{place.section}"]
    signs += facts(
        opens_reply=before is None,
        opens_paragraph=before and not beside and line.shape == "paragraph",
        ends_line=not rest_of_line.strip(),
        ends_reply=place.prose_after < 3,
        continues=clause.continues,
        follows_work=place.follows_work,
        follows_defect=beside and beside.has("defect"),
        name=_NAME.search(clause.text, 0, 200),
        warning=line.text.startswith("⚠"),
        introduces=clause.text.endswith((":", "：")),
    )
    signs += level("after", place.prose_after, 100, 250, 600)
    signs += level("before", place.prose - place.prose_after - len(clause.text), 60, 200)
    signs += level("asked", len(clause.terms & place.asked), 1, 2)
    signs += level("terms", len(clause.terms), 2, 4, 8, 14)
    signs += level("code", clause.said.count("¤"), 1, 3)
    following = _TOKEN.findall(rest_of_line[:90].lower()) if clause.language.spaced else []
    return [
        *crossed(signs, *groups),
        *wording(clause),
        *(f"next:{word}" for word in dict.fromkeys(following)),
        *(f"lead:{word}" for word in (tokens(place.lead)[:6] if place.lead else ())),
    ]


def of_prompt(
    clause: Sentence, verdicts: list[str], is_first: bool, reply: frozenset[str]
) -> list[str]:
    """`verdicts` is what the cues alone made of the clause."""
    signs = [
        *verdicts,
        *(cue for cue in _PROMPT_CUES if clause.has(cue)),
        "bias",
        clause.line.shape,
    ]
    signs += facts(
        question=clause.is_question,
        continues=clause.continues,
        name=_NAME.search(clause.text, 0, 200),
    )
    signs += facts(follows_request=clause.before and clause.before.has("request"))
    signs += level("terms", len(clause.terms), 1, 2, 4, 8, 14)
    signs += level("answered", len(clause.terms & reply), 1, 2)
    return [*crossed(signs, "first" if is_first else "later"), *wording(clause)]


def of_break(left: Sentence, right: Sentence, pieces: int, is_first: bool) -> list[str]:
    joint = left.line.text[left.end - left.line.start : right.start - left.line.start].strip()
    signs = ["bias", left.line.shape, *level("pieces", pieces, 3, 4, 6), *facts(first=is_first)]
    features = []
    for side, piece in (("left", left), ("right", right)):
        signs += [f"{side}_{cue}" for cue in ("request", "rule", "complaint") if piece.has(cue)]
        signs += level(f"{side}_terms", len(piece.terms), 1, 2, 3, 5)
        words = tokens(piece)
        edges = (
            "^" + " ".join(words[:1]),
            "^" + " ".join(words[:2]),
            " ".join(words[-1:]) + "$",
            " ".join(words[-2:]) + "$",
        )
        features += [f"{side}:{word}" for word in dict.fromkeys([*edges, *words[:8]])]
    return [*crossed(signs, joint[:8]), *features]
