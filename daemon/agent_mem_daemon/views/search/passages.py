"""Finding the part of a text that answers a query. Pure."""

import re
from typing import NamedTuple

from agent_mem_daemon.model.items import SUMMARY_CHARS, clip

_OCCURRENCES = 6
_LEAD = 80
_SENTENCE_END = re.compile(r"[.!?] |[\n。！？]")


class Passage(NamedTuple):
    weight: float
    excerpt: str

    @property
    def text(self) -> str:
        return clip(self.excerpt)


def stem_prefix(term: str) -> str:
    """What the words with this stem start with: "retri" stands for "retry" too."""
    term = term.replace("plusplus", "++")
    return term[:-1] if len(term) > 3 and term[-1] in "ie" else term


def weight_in(text: str, weights: dict[str, float]) -> float:
    lowered = text.lower()
    return sum(weight for prefix, weight in weights.items() if prefix in lowered)


def best_passage(text: str, weights: dict[str, float]) -> Passage:
    """`weights` is by `stem_prefix`."""
    if len(text) <= SUMMARY_CHARS:
        return Passage(weight_in(text, weights), text)
    lowered = text.lower()
    present = {prefix: weight for prefix, weight in weights.items() if prefix in lowered}
    best_weight, best_at, most = 0.0, 0, sum(present.values())
    for prefix in sorted(present, key=lambda prefix: -present[prefix])[:3]:
        at = -1
        for _ in range(_OCCURRENCES):
            if best_weight == most or (at := lowered.find(prefix, at + 1)) < 0:
                break
            window = lowered[max(0, at - _LEAD) : at + SUMMARY_CHARS - _LEAD]
            weight = sum(weight for other, weight in present.items() if other in window)
            if weight > best_weight:
                best_weight, best_at = weight, at
    start = max(0, best_at - _LEAD)
    boundaries = [end.end() for end in _SENTENCE_END.finditer(text, start, best_at)]
    if boundaries or not start:
        start = boundaries[-1] if boundaries else 0
        return Passage(best_weight, text[start : start + 2 * SUMMARY_CHARS])
    start = text.find(" ", start, best_at) + 1 or start
    return Passage(best_weight, "…" + text[start : start + 2 * SUMMARY_CHARS])
