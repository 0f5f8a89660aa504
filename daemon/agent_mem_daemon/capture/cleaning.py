"""What happens to all text before it is written: echoes out, secrets out, then cut to size."""

import re
from typing import TypeVar, cast

from msgspec.structs import replace

from agent_mem_daemon.capture.condensing import condensed
from agent_mem_daemon.model import policies
from agent_mem_daemon.model.acts import AnyBody, Link, Mark, Note, Policy, Snapshot
from agent_mem_daemon.model.items import TYPES
from agent_mem_daemon.model.markup import without_built_in_commands, without_echoes
from agent_mem_daemon.model.turns import Plan, Remark, ToolEvent, Turn, map_event_text
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.redaction import redact

Body = TypeVar("Body", bound=AnyBody)

MAX_TEXT_CHARS = 64_000
MAX_LINE_CHARS = 2_000
MAX_STEPS = 1_000
MAX_SUMMARY_CHARS = 16_000
MAX_REMARK_CHARS = 4_000
MAX_REMARKS_CHARS = 12_000  # Of one turn's remarks together.
_MARKER_ROOM = 50
# Colour codes, and control characters that could drive the terminal that a memory is shown on.
_CONTROLS = re.compile(r"\x1b\[[0-9;]{0,30}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]")


def clean_text(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """Redacted text within `limit`. It loses its middle, since a reply ends with what is left."""
    if not text:
        return text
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
        user=clean_text(without_built_in_commands(without_echoes(turn.user))),
        reply=clean_text(without_echoes(turn.reply)),
        proposal=clean_text(without_echoes(turn.proposal)),
        remarks=_clean_remarks(turn.remarks),
        summary=clean_text(without_echoes(turn.summary), MAX_SUMMARY_CHARS),
        ending_detail=clean_text(turn.ending_detail, 400),
        events=[*map(_clean_event, condensed(turn))],
        later_prompts=[],
        model=turn.model and clean_text(turn.model, 200),
        branch=turn.branch and clean_text(turn.branch, 400),
    )


def _clean_remarks(remarks: list[Remark]) -> list[Remark]:
    """The latest remarks that fit, cleaned. They say best where the work stood."""
    kept: list[Remark] = []
    room = MAX_REMARKS_CHARS
    for remark in reversed(remarks):
        text = clean_text(without_echoes(remark.text), MAX_REMARK_CHARS)
        if (room := room - len(text)) < 0:
            break
        if text:
            kept.append(Remark(text, remark.at))
    return kept[::-1]


def _clean_line(text: str) -> str:
    return clean_text(text, MAX_LINE_CHARS)


def _clean_event(event: ToolEvent) -> ToolEvent:
    bounded = Plan(event.steps[:MAX_STEPS]) if isinstance(event, Plan) else event
    return map_event_text(bounded, _clean_line)


def clean_act(body: Body) -> Body:
    """The body with its text cleaned. Raises `Refusal` if it could not be folded in."""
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
