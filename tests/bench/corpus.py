"""Seeded coding conversations of any length, as generic events."""

from __future__ import annotations

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from vocabulary import vocabulary

Event = dict[str, Any]

HOSTS = ("codex", "claude-code", "gemini-cli", "qwen-code")
# A longer history is an older one, not a busier one, so as much work is recent at every size.
TURNS_PER_DAY = 300

# A plain slot keeps its word for the whole turn; one that ends in "_" is drawn anew each time.
TASKS = (
    (
        "Fix the {noun} {noun2} in {path}. It breaks for {name} when the {noun3} is {quality}.",
        "Fixed the {noun} {noun2}: `{function}` now handles the {quality} {noun3} from {name}.",
    ),
    (
        "Add a {noun} {noun2} for {name}, so that we can {verb} each {quality} {noun3}.",
        "I added the {noun} {noun2} for {name} in {path}, built around `{function}`.",
    ),
    (
        "Can you refactor `{function}`? The {noun} {noun2} logic for {name} is hard to follow.",
        "Refactored `{function}` and moved the {noun} {noun2} logic for {name} into `{type}`.",
    ),
    (
        "{name} reports that the {noun} {noun2} takes {number} ms. Please speed up `{function}`.",
        "I sped up `{function}`. The {noun} {noun2} for {name} was reading every {noun3} twice.",
    ),
    (
        "Write tests for the {name} {noun} {noun2}, including the {quality} {noun3} case.",
        "I wrote tests for the {name} {noun} {noun2}; they cover the {quality} {noun3} too.",
    ),
    (
        "Remove the {quality} {noun} {noun2} from {path} now that {name} has its own {noun3}.",
        "Removed the {quality} {noun} {noun2} from {path}, along with the {name} {noun3} shim.",
    ),
)
QUESTIONS = (
    (
        "Why does the {noun} {noun2} for {name} go through `{function}`?",
        "The {noun} {noun2} for {name} goes through `{function}` because it owns the {noun3}.",
    ),
    (
        "Where do we {verb} the {noun} {noun2} that comes from {name}?",
        "That happens in {path}, where `{function}` receives the {noun} {noun2} from {name}.",
    ),
)
CONTEXT = (
    "I saw it on staging with {number_} {noun_} entries.",
    "The log mentions `{type_}` right before the {noun_} step.",
    "It started after the {name_} {noun_} went live.",
    "There is a similar {noun_} in {path_}, if that helps.",
    "Support has had {number_} complaints about the {noun_} this week.",
)
DETAILS = (
    "The cause was that `{function_}` ran before the {noun_} had been written to the {noun_}.",
    "`{type_}` keeps one {noun_} per {noun_}, which explains the {quality_} {noun_} in the log.",
    "Callers in {path_} pass the {noun_} explicitly, so their behaviour is the same as before.",
    "On a sample of {number_} rows the {noun_} {noun_} matches what {name_} returns.",
    "The {quality_} {noun_} takes a different route, through `{function_}` and the {noun_}.",
    "I compared it with the {name_} {noun_}, which uses the same {noun_} format.",
    "Each {noun_} carries its {noun_} id, so a {quality_} {noun_} is easy to trace.",
    "When the {noun_} is {quality_}, `{type_}` falls back to the previous {noun_}.",
    "That code dates from the {name_} integration, when a {noun_} had a single {noun_}.",
    "The {noun_} is read once at start-up and then shared between the {noun_} and the {noun_}.",
    "It takes about {number_} ms, most of it spent waiting for the {noun_} {noun_}.",
    "Line {number_} of {path_} is where the {noun_} becomes a `{type_}`.",
    "Both `{function_}` and `{function_}` rely on that ordering.",
    "A {quality_} {noun_} raises `{type_}Error`, with the {noun_} name in the message.",
)
LEFTOVERS = (
    "I haven't updated the {noun_} {noun_} in {path_} yet.",
    "The {quality_} {noun_} for {name_} still needs a migration.",
    "I couldn't test the {name_} {noun_} because the sandbox credentials are missing.",
)
DECISIONS = (
    "We decided to keep the {noun_} {noun_} in `{type_}` rather than in the {noun_}.",
    "Let's go with {name_} for the {noun_} {noun_} instead of {name_}.",
)
OFFERS = (
    "Want me to {verb_} the {quality_} {noun_} as well?",
    "If you like, I can also add a {noun_} for the {name_} {noun_}.",
)
RULES = (
    "Never change the {noun_} {noun_} in {path_} without asking me.",
    "From now on, always {verb_} the {noun_} before you touch the {name_} {noun_}.",
)


class _Words(dict[str, str]):
    """The words of one turn, drawn as its sentences ask for them."""

    def __init__(self, chance: random.Random) -> None:
        self._chance = chance

    def __missing__(self, slot: str) -> str:
        kind = slot.rstrip("_23")
        if kind == "number":
            word = str(self._chance.randrange(12, 900))
        else:
            word = vocabulary()[kind].draw(self._chance)
        if not slot.endswith("_"):
            self[slot] = word
        return word


def events(count: int, cwd: str | Path, seed: int = 0) -> Iterator[Event]:
    """Yield `count` turns, oldest first, the last a few minutes ago.

    The text depends on the seed alone, so a short history is the start of a longer one.
    """
    return (event for event, _ in events_with_topics(count, cwd, seed))


def events_with_topics(
    count: int, cwd: str | Path, seed: int = 0, length: str = "full"
) -> Iterator[tuple[Event, str]]:
    """Each event with a phrase by which a person might later ask about it."""
    chance = random.Random(seed)
    step = timedelta(days=1) / TURNS_PER_DAY
    start = datetime.now(UTC).replace(microsecond=0) - step * count
    host, session, turn, last_turn = HOSTS[0], 0, 0, 0
    for index in range(count):
        if turn == last_turn:
            host, session, turn = chance.choice(HOSTS), session + 1, 0
            last_turn = 1 + int(chance.lognormvariate(2, 0.9))
        turn += 1
        words = _Words(chance)
        event = {
            "runtime": host,
            "session_id": f"bench-{seed}-{session}",
            "turn_id": str(turn),
            "timestamp": (start + step * index).isoformat(),
            "cwd": str(cwd),
            **TURN_LENGTHS[length](chance, words),
        }
        yield event, "the {noun} {noun2} for {name}".format_map(words)


def prose(event: Event) -> str:
    return "\n".join([*event["input_messages"], event["assistant_message"]])


def _exchange(chance: random.Random, words: _Words) -> Event:
    def sometimes(share: float, sentences: tuple[str, ...]) -> list[str]:
        return [chance.choice(sentences)] if chance.random() < share else []

    is_task = chance.random() < 0.8
    request, outcome = chance.choice(TASKS if is_task else QUESTIONS)
    prompt = [request, *sometimes(0.6, CONTEXT), *sometimes(0.03, DECISIONS)]
    prompt += sometimes(0.002, RULES)
    reply = [outcome, *chance.sample(DETAILS, chance.randint(5, 7))]
    if is_task:
        reply += ["All {number_} tests pass.", *sometimes(0.06, LEFTOVERS)]
    reply += sometimes(0.12, OFFERS)
    return {
        "input_messages": [" ".join(prompt).format_map(words)],
        "assistant_message": " ".join(reply).format_map(words),
        "tool_events": _work(chance, words) if is_task else [],
    }


def _short_exchange(chance: random.Random, words: _Words) -> Event:
    """One sentence from each side, and no tool calls."""
    request, outcome = chance.choice(TASKS if chance.random() < 0.8 else QUESTIONS)
    return {
        "input_messages": [request.format_map(words)],
        "assistant_message": outcome.format_map(words),
        "tool_events": [],
    }


TURN_LENGTHS = {"full": _exchange, "short": _short_exchange}


def _work(chance: random.Random, words: _Words) -> list[Event]:
    edit = {"type": "edit", "path": words["path"]}
    look = {"type": "command", "command": f"rg -n {words['function']} src", "exit_code": 0}
    test = {"type": "command", "command": "pytest -q", "exit_code": 0}
    first_try = [edit, {**test, "exit_code": 1}] if chance.random() < 0.2 else []
    return [look, *first_try, edit, test]
