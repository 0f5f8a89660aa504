"""A turn that is too long for one answer: abridged with its ending kept, or page by page."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from agent_mem_daemon.model.turns import Command, Edit, ToolEvent, Turn
from agent_mem_daemon.operations.call import Json
from agent_mem_daemon.operations.results import Origin, ShortItem, WholeTurn, origin
from agent_mem_daemon.store.tables.turns import StoredTurn
from agent_mem_protocol.errors import Refusal

_ANSWER_BYTES = 17_000
_PAGE_BYTES = 12_000
_PROMPT_CHARS, _REPLY_CHARS = 3000, 6000
_LISTS = {"remarks": 2000, "tool_events": 6000, "files": 1000, "items": 2000}  # Bytes of each.
_CUT = "\n[… cut; `offset` gives it …]\n"


class ItemInTurn(ShortItem, kw_only=True):
    span: tuple[str, int, int]  # The part of the turn, and where in it.


class OpenedTurn(WholeTurn, kw_only=True):
    project_key: str
    previous_id: int | None
    next_id: int | None
    items: list[ItemInTurn]
    next_offset: int | None = None  # If it was abridged, the `offset` to read on from.
    omitted: dict[str, int] = {}  # How many characters or entries of each key were left out.


class TurnPage(Origin, kw_only=True):
    id: int
    type: str
    project_key: str
    previous_id: int | None
    next_id: int | None
    offset: int
    text: str
    next_offset: int | None


def _size(value: object) -> int:
    return len(msgspec.json.encode(value))


def abridged(whole: OpenedTurn) -> OpenedTurn:
    shown, share, prompt = whole, 1.0, "".join(whole.input_messages)
    while _size(shown) > _ANSWER_BYTES and share > 0.01:
        head, half = int(_PROMPT_CHARS * share), int(_REPLY_CHARS * share / 2)
        shown = replace(
            whole,
            input_messages=[_ends(prompt, head, head // 3)] if prompt else [],
            assistant_message=_ends(whole.assistant_message, half, half),
            session_summary=_ends(whole.session_summary, head // 3, 0),
            next_offset=min(len(prompt), head),
            **{key: _last(getattr(whole, key), int(room * share)) for key, room in _LISTS.items()},
        )
        share *= 0.7
    kept = _lengths(shown)
    return replace(
        shown, omitted={k: n - kept[k] for k, n in _lengths(whole).items() if n > kept[k]}
    )


def _lengths(turn: OpenedTurn) -> dict[str, int]:
    lengths = {k: len(getattr(turn, k)) for k in ("assistant_message", "session_summary", *_LISTS)}
    return {"input_messages": sum(map(len, turn.input_messages)), **lengths}


def _ends(text: str, head: int, tail: int) -> str:
    return text if len(text) <= head + tail else text[:head] + _CUT + text[len(text) - tail :]


def _last(entries: list[object], room: int) -> list[object]:
    kept: list[object] = []
    for entry in reversed(entries):
        if (room := room - _size(entry)) < 0 and kept:
            break
        kept.append(entry)
    return kept[::-1]


def page(stored: StoredTurn, offset: int, around: Json) -> TurnPage:
    text = "\n".join(_in_order(stored.turn))
    if offset > len(text):
        raise Refusal(f"`offset` is past the turn's end, which is at {len(text)}")
    part = text[offset : offset + _PAGE_BYTES]
    while _size(part) > _ANSWER_BYTES:
        part = part[: len(part) * 3 // 4]
    end = offset + len(part)
    following = end if end < len(text) else None
    head = origin(stored) | around
    return TurnPage(
        **head, id=stored.id, type="turn", offset=offset, text=part, next_offset=following
    )


def _in_order(turn: Turn) -> Iterator[str]:
    yield turn.user
    for title, body in (
        ("On the way", turn.text("remarks")),
        ("Activity", "\n".join(map(_told, turn.events))),
        ("Host's summary", turn.summary),
        ("Proposed plan", turn.proposal),
        ("Reply", turn.reply),
    ):
        if body:
            yield f"\n[{title}]\n{body}"


def _told(event: ToolEvent) -> str:
    if isinstance(event, Edit):
        return f"edited {event.path}"
    if not isinstance(event, Command):
        return "plan: " + "; ".join(f"{step.step} ({step.status})" for step in event.steps)
    code = "no result" if event.exit_code is None else f"exit {event.exit_code}"
    said = (" ".join([f"  {r.outcome}:", r.summary, *r.failures]) for r in event.results)
    return "\n".join([f"$ {event.command} ({code})", *said, *(f"  {e}" for e in event.errors)])
