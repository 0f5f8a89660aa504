"""Two small linear classifiers: does a clause leave work open, and does it state a decision?

Cues alone miss what is only implied ("Replies go nowhere at this point"). These weigh cues
together with a clause's words and its place in the reply. `tests/extraction/training` trains them.
"""

import json
import re
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Literal, NamedTuple

from agent_mem_daemon.extraction.sentences import Sentence

CUE_MARK = "@"
WARNING_MARK = "⚠"
# A clause is worth scoring only if it shows one of these.
EXPLICIT_CUES = ("unfinished", "inability", "obstacle")
TROUBLE_CUES = ("negation", "defect", "makeshift", "needed", "lingering", "noticed", "denial")
DECISION_CUES = ("design", "decision", "contrast", "reason")

_CUES = (
    *("unfinished", "inability", "obstacle", "denial", "needed", "deadline", "lingering"),
    *("noticed", "defect", "negation", "makeshift", "concession", "benign", "conditional"),
    *(
        "persisting",
        "mishap",
        "addition",
        "past",
        "finished",
        "decision",
        "contrast",
        "design",
        "reason",
    ),
)
# A linear model cannot see by itself that these mean more together.
_PAIRS = [
    (one, other)
    for one in ("defect", "negation", "needed", "makeshift")
    for other in ("lingering", "concession", "deadline", "noticed", "closing", "explains", "past")
] + [
    ("design", "reason"),
    ("design", "name"),
    ("contrast", "reason"),
    ("defect", "negation"),
    ("needed", "addition"),
    ("explicit", "conditional"),
    ("explicit", "explains"),
]
_TOKEN = re.compile(r"[^\W\d]+|[,:]")
_NAME = re.compile(r"[^.:] [A-Z][A-Za-z]|[^\x00-\x7f] ?[A-Za-z]{3}")


class Context(NamedTuple):
    """Where a clause stands."""

    section: str
    explains: bool  # The user only asked a question.
    opening: bool  # It begins the reply.
    closing: bool  # It is in the last part of the reply.


@cache
def _weights() -> dict[str, dict[str, float]]:
    loaded: dict[str, dict[str, float]] = json.loads(
        (files(__package__) / "weights.json").read_text("utf-8")
    )
    return loaded


def features(clause: Sentence, context: Context) -> list[str]:
    signs = [cue for cue in _CUES if clause.has(cue)]
    signs += [name for name in ("explains", "opening", "closing") if getattr(context, name)]
    if clause.has(*EXPLICIT_CUES):
        signs = [sign for sign in signs if sign != "opening"] + ["explicit"]
    if clause.end == clause.line.start + len(clause.line.text) and not clause.opens_line:
        signs.append("ends_line")
    if _NAME.search(clause.text, 0, 200):
        signs.append("name")
    if clause.before and clause.before.line is clause.line and clause.before.has("defect"):
        signs.append("after_defect")
    if clause.line.text.startswith(WARNING_MARK):
        signs.append("warning")
    present = set(signs)
    signs += [f"{one}+{other}" for one, other in _PAIRS if one in present and other in present]
    signs += ["bias", clause.line.shape, f"in_{context.section}"]
    return [CUE_MARK + sign for sign in signs] + _words(clause)


def _words(clause: Sentence) -> list[str]:
    spaced = clause.language.spaced
    tokens = _TOKEN.findall(clause.said) if spaced else list(clause.said[-60:].rstrip("。"))
    pairs = [f"{one} {other}" for one, other in pairwise(["^", *tokens, "$"])]
    return list(dict.fromkeys(tokens + pairs))


def log_odds(head: Literal["open", "decision"], clause: Sentence, context: Context) -> float:
    weights = _weights()[head]
    return sum([weights[name] for name in features(clause, context) if name in weights])
