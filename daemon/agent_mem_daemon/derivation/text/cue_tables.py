"""The cue tables in `cues/`, as patterns. All languages are tried on all text."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from agent_mem_daemon import words

Cue = Literal[
    "empty",
    "left_heading",
    "admission",
    "claim",
    "hedge",
    "lasting",
    "limit",
    "user_choice",
    "choice",
    "rejection",
    "rejection_after",
    "reason",
    "next_to_rejected",
    "carry_on",
    "assent",
    "filler",
    "state_heading",
    "finding",
    "narration",
    "back_reference",
    "explanation",
    "announcing",
    "role",
    "announcement",
    "pointer",
    "program_output",
    "source",
    "reported",
    "own_lead",
    "about_the_above",
    "page_mark",
    "just_once",
    "for_now",
    "new_goal",
    "change_of_plan",
    "changed_course",
    "objection",
    "wish",
    "firm_wish",
    "report",
    "reproach",
    "permission",
    "pointing",
    "polite_request",
    "opener",
    "asks_state",
    "exception",
    "lifting",
    "reporting_step",
    "review",
    "negation",
]

_SPACED = ("en", "es")
_UNSPACED = ("ja", "zh")
_CJK = re.compile("[\u3000-\u9fff\uff00-\uffef]")
# A word boundary, unless the cue itself starts or ends with punctuation.
_EDGE = r"(?:(?<!\w)|(?!\w))"


@cache
def _table(language: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(f"cues/{language}.toml").read_text("utf-8"))


@cache
def labels(section: Literal["labels", "user_labels"]) -> dict[str, str]:
    """Each label's kind of item."""
    tables = (_table(language)[section] for language in (*_SPACED, *_UNSPACED))
    return {name: kind for table in tables for kind, names in table.items() for name in names}


@cache
def terms(name: Literal["chatter", "routine", "about_work", "rule_wording"]) -> frozenset[str]:
    lists = (_table(language)["words"].get(name, "") for language in (*_SPACED, *_UNSPACED))
    return frozenset(words.terms(" ".join(lists)))


def specific(found: frozenset[str]) -> frozenset[str]:
    """The terms, without those that any task would have."""
    return found - terms("chatter") - terms("routine") - terms("about_work")


def _entries(languages: tuple[str, ...], cues: tuple[Cue, ...]) -> list[str]:
    tables = [_table(language)["cues"] for language in languages]
    found = [entry for table in tables for cue in cues for entry in table.get(cue, ())]
    # The first alternative that fits wins, so "go on" must be tried before "go".
    return sorted(found, key=len, reverse=True)


def _either(entries: Iterable[str]) -> str:
    return f"(?:{'|'.join(entries) or '(?!)'})"


@cache
def pattern(*cues: Cue) -> re.Pattern[str]:
    spaced, unspaced = (_either(_entries(group, cues)) for group in (_SPACED, _UNSPACED))
    return re.compile(f"{_EDGE}{spaced}{_EDGE}|{unspaced}")


@cache
def _spaced_pattern(*cues: Cue) -> re.Pattern[str]:
    """Like `pattern`, for text without CJK. It is quicker, as it tries fewer cues and places."""
    entries = _entries(_SPACED, cues)
    opening = _either(entry for entry in entries if entry.startswith("^"))
    anywhere = _either(entry for entry in entries if not entry.startswith("^"))
    return re.compile(rf"(?:{opening}|.*?(?:\b(?=\w)|(?=[^\w ])){anywhere}){_EDGE}", re.DOTALL)


def has(text: str, *cues: Cue) -> bool:
    """Whether any of the cues occurs in the text, which must come from `wording.normalized`."""
    if text.isascii() or not _CJK.search(text):
        return _spaced_pattern(*cues).match(text) is not None
    return pattern(*cues).search(text) is not None
