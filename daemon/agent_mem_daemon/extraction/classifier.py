"""Small linear models, one for each question that wording alone cannot settle.

`tests/extraction/training/train.py` trains them, and writes `weights.json`.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Literal

Head = Literal[
    "open",  # A clause of a reply leaves work open.
    "blocked",  # That work waits for somebody else.
    "decision",  # A clause of a reply states a decision.
    "split",  # A comma or an "and" of the user's stands between two requests.
    "request",  # A clause of the user's asks for work.
    "rule",  # It states a standing rule.
    "choice",  # It states a decision.
    "same",  # Work that a reply leaves open is an item that is already known.
    "closed",  # This turn ends an open item.
    "reversed",  # This turn reverses a decision.
]


@cache
def weights() -> dict[str, dict[str, float]]:
    """By head; and under "rarity", how little each common term says, from 0 to 1."""
    loaded: dict[str, dict[str, float]] = json.loads(
        (files(__package__) / "weights.json").read_bytes()
    )
    return loaded


def log_odds(head: Head, features: list[str], about: object = None) -> float:
    """`about` is what is being judged. Only training looks at it, to find the right answer."""
    known = weights()[head]
    return sum([known[name] for name in features if name in known])


def level(name: str, value: float, *steps: float) -> list[str]:
    """A number as features: one for each step that it reaches."""
    return [f"{name}>={step}" for step in steps if value >= step]


def facts(**holds: object) -> list[str]:
    return [name for name, value in holds.items() if value]


def crossed(signs: list[str], *groups: str) -> list[str]:
    """Lets each sign also weigh differently within each group."""
    return [f"@{group}{sign}" for group in ("", *(f"{each}+" for each in groups)) for sign in signs]
