"""Two small linear classifiers: does a clause leave work open, and does it state a decision?

Cues alone miss what is only implied ("Replies go nowhere at this point"). These weigh cues
together with a clause's words and its place in the reply. `tests/extraction/training` trains them.
"""

import json
import re
from functools import cache
from importlib.resources import files
from itertools import pairwise, product
from typing import Literal, NamedTuple

from agent_mem_daemon.extraction.sentences import Sentence

CUE_MARK = "@"
WARNING_MARK = "⚠"
EXPLICIT_CUES = ("unfinished", "inability", "obstacle")

_CUES = (
    *EXPLICIT_CUES,
    *("denial", "needed", "deadline", "lingering", "persisting", "noticed", "defect", "mishap"),
    *("negation", "makeshift", "concession", "addition", "benign", "conditional", "past"),
    *("finished", "decision", "contrast", "design", "reason"),
)
# A linear model cannot see by itself that these mean more together.
_PAIRS = (
    *product(
        ("defect", "negation", "needed", "makeshift"),
        ("lingering", "concession", "deadline", "noticed", "closing", "explains", "past"),
    ),
    *product(("explicit",), ("conditional", "explains")),
    *(("defect", "negation"), ("needed", "addition")),
    *(("design", "reason"), ("design", "name"), ("contrast", "reason")),
)
_TOKEN = re.compile(r"[^\W\d]+|[,:]")
_NAME = re.compile(r"[^.:] [A-Z][A-Za-z]|[^\x00-\x7f] ?[A-Za-z]{3}")


class Context(NamedTuple):
    """Where a clause stands."""

    section: str
    explains: bool  # The user only asked a question.
    prose: int  # Characters in the whole reply.
    prose_after: int


@cache
def _weights() -> dict[str, dict[str, float]]:
    loaded: dict[str, dict[str, float]] = json.loads(
        (files(__package__) / "weights.json").read_text("utf-8")
    )
    return loaded


def features(clause: Sentence, context: Context) -> list[str]:
    line, before = clause.line, clause.before
    explicit = clause.has(*EXPLICIT_CUES)
    circumstances = {
        "explicit": explicit,
        "explains": context.explains,
        "opening": before is None and not explicit,
        "closing": before is not None and context.prose_after < context.prose / 2,
        "ends_line": clause.end == line.start + len(line.text) and not clause.opens_line,
        "after_defect": before is not None and before.line is line and before.has("defect"),
        "name": bool(_NAME.search(clause.text, 0, 200)),
        "warning": line.text.startswith(WARNING_MARK),
    }
    signs = [cue for cue in _CUES if clause.has(cue)]
    signs += [name for name, holds in circumstances.items() if holds]
    present = set(signs)
    signs += [f"{one}+{other}" for one, other in _PAIRS if one in present and other in present]
    signs += ["bias", line.shape, f"in_{context.section}"]
    return [CUE_MARK + sign for sign in signs] + _words(clause)


def _words(clause: Sentence) -> list[str]:
    spaced = clause.language.spaced
    tokens = _TOKEN.findall(clause.said) if spaced else list(clause.said[-60:].rstrip("。"))
    pairs = [f"{one} {other}" for one, other in pairwise(["^", *tokens, "$"])]
    return list(dict.fromkeys(tokens + pairs))


def log_odds(head: Literal["open", "decision"], clause: Sentence, context: Context) -> float:
    weights = _weights()[head]
    return sum([weights[name] for name in features(clause, context) if name in weights])
