"""What happens to all text before it is written: echoes out, secrets out, then cut to size."""

import re
from typing import TypeVar, cast

from msgspec.structs import replace

from agent_mem_daemon.memory import policies
from agent_mem_daemon.memory.acts import AnyBody, Link, Mark, Note, Policy, Snapshot
from agent_mem_daemon.memory.items import TYPES
from agent_mem_daemon.memory.markup import without_echoes
from agent_mem_daemon.turns import Command, Edit, Plan, Step, ToolEvent, Turn
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.redaction import redact

Body = TypeVar("Body", bound=AnyBody)

MAX_TEXT_CHARS = 64_000
MAX_LINE_CHARS = 2_000
MAX_EVENTS = 1_000
_MARKER_ROOM = 50
# Colour codes, and control characters that could drive the terminal that a memory is shown on.
_CONTROLS = re.compile(r"\x1b\[[0-9;]{0,30}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]")


def clean_text(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """The end is kept as well as the start: that is where a reply says what is left."""
    text = _CONTROLS.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    text = redact(text).strip()
    if len(text) <= limit:
        return text
    tail = limit // 4
    head = limit - tail - _MARKER_ROOM
    return f"{text[:head]}\n[… {len(text) - head - tail:,} characters cut …]\n{text[-tail:]}"


def clean_turn(turn: Turn) -> Turn:
    return replace(
        turn,
        user=clean_text(without_echoes(turn.user)),
        reply=clean_text(without_echoes(turn.reply)),
        events=[_clean_event(event) for event in turn.events[-MAX_EVENTS:]],
        model=turn.model and clean_text(turn.model, 200),
        branch=turn.branch and clean_text(turn.branch, 400),
    )


def _clean_event(event: ToolEvent) -> ToolEvent:
    if isinstance(event, Plan):
        steps = event.steps[:MAX_EVENTS]
        return Plan([Step(clean_text(step.step, MAX_LINE_CHARS), step.status) for step in steps])
    if isinstance(event, Edit):
        return Edit(clean_text(event.path, MAX_LINE_CHARS), event.at)
    return Command(clean_text(event.command, MAX_LINE_CHARS), event.exit_code, event.at)


def clean_act(body: Body) -> Body:
    """Also refuses one that could not be folded in."""
    return cast(Body, _clean_act(body))


def _clean_act(body: AnyBody) -> AnyBody:
    match body:
        case Note():
            if body.type not in TYPES:
                raise Refusal(f"a note cannot be of type {body.type!r}")
            tags = list(dict.fromkeys(clean_text(tag).lower() for tag in body.tags))
            return replace(
                body, text=clean_text(body.text), title=clean_text(body.title), tags=tags
            )
        case Mark():
            return replace(body, reason=clean_text(body.reason))
        case Snapshot():
            return replace(body, label=clean_text(body.label))
        case Policy():
            errors, _, rule = policies.validate(body.policy_kind, body.rule)
            if rule is None:
                raise Refusal("; ".join(errors))
            return replace(body, rule=rule)
        case Link():
            return replace(body, selector=policies.link_selector(body.selector))
    return body
