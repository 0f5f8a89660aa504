"""The generic event, by which any agent can report a turn."""

import os
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.checks.output import bounded, with_output
from agent_mem_daemon.model.turns import Command, ToolEvent, Turn
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.notify import message_text

Name = Annotated[str, Meta(min_length=1, max_length=400)]


class Event(Struct, kw_only=True):
    runtime: Name
    session_id: Name | int
    turn_id: Name | int
    timestamp: str
    cwd: Annotated[str, Meta(max_length=4096)] | None = None
    project_key: Name | None = None
    branch: Name | None = None
    model: Name | None = None
    input_messages: list[str | dict[str, Any]] | str | None = None
    assistant_message: str | dict[str, Any] | None = None
    tool_events: list[dict[str, Any]] | None = None
    metadata: dict[str, Any] | None = None


def _known(tool_events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The events of known types. One without a type is an error, since it may be a failing test."""
    typed = [{**e, "type": str(e.get("type") or "").strip().lower()} for e in tool_events]
    if not all(e["type"] for e in typed):
        raise Refusal("each of `tool_events` needs a `type`, such as command, edit or plan")
    return [e for e in typed if e["type"] in ("command", "edit", "plan")]


def _with_output(event: ToolEvent, output: object) -> ToolEvent:
    if not isinstance(event, Command) or output is None:
        return event
    if not isinstance(output, str):
        raise Refusal("a command's `output` must be a string")
    return with_output(event, bounded(output))


def read_event(fields: object) -> tuple[Event, Turn]:
    try:
        event = msgspec.convert(fields, Event)
        known = _known(event.tool_events or [])
        tool_events = msgspec.convert(known, list[ToolEvent], strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(str(error).replace("`$.", "`").replace("`$[", "`tool_events[")) from None
    if not (event.cwd or event.project_key):
        raise Refusal("an event needs `cwd` or `project_key`")
    if event.cwd and ("\0" in event.cwd or not os.path.isabs(event.cwd)):
        raise Refusal("`cwd` must be an absolute path")
    at = clock.parse(event.timestamp)
    tool_events = [
        _with_output(e, given.get("output")) for e, given in zip(tool_events, known, strict=True)
    ]
    messages = (
        event.input_messages if isinstance(event.input_messages, list) else [event.input_messages]
    )
    reply = message_text(event.assistant_message)
    return event, Turn(
        runtime=event.runtime,
        session=str(event.session_id),
        turn=str(event.turn_id),
        started_at=at,
        active_at=at,
        cwd=event.cwd or None,
        branch=event.branch,
        model=event.model,
        user="\n\n".join(map(message_text, messages)),
        reply=reply,
        events=tool_events,
        ended=bool(reply.strip()),
    )
