"""Turning a result into an MCP tool answer that is small enough for every host."""

from collections.abc import Iterator
from typing import Any

import msgspec

from agent_mem_daemon.views.text_forms import text_form
from agent_mem_protocol import mcp
from agent_mem_protocol.hello import ResponseMode
from agent_mem_protocol.rpc import Json

MAX_ANSWER_BYTES = 20_000  # Beyond 20,480 bytes, one host shows only a preview.
_CUT = "[… cut]"


def _size(value: object) -> int:
    return len(msgspec.json.encode(value))


def _parts(value: Json, path: str = "") -> Iterator[tuple[Json, str, str]]:
    """Each list and text that could be shortened: its holder, its key and its whole name."""
    for key, part in value.items():
        if isinstance(part, dict):
            yield from _parts(part, f"{path}{key}.")
        elif part and isinstance(part, list | str):
            yield value, key, path + key


def _shortened(part: Any, excess: int) -> tuple[Any, int]:
    """The part cut by about `excess`, but by at most half, and how much was removed."""
    if isinstance(part, list) and len(part) == 1 and isinstance(part[0], str):
        text, gone = _shortened(part[0], excess)
        return [text], gone
    share = min(0.5, excess / _size(part))
    kept = min(int(len(part) * (1 - share)), len(part) - 1)
    if isinstance(part, str):
        return part[: max(0, kept - len(_CUT))] + _CUT, len(part) - kept
    return part[:kept], len(part) - kept


def fit(result: Json, limit: int = MAX_ANSWER_BYTES) -> Json:
    """Shorten the largest parts until it fits. `omitted` counts lost entries or characters."""
    if _size(result) <= limit:
        return result
    fitted: Json = msgspec.json.decode(msgspec.json.encode(result))
    omitted = fitted["omitted"] = {}
    while (excess := _size(fitted) - limit) > 0:
        holder, key, name = max(_parts(fitted), key=lambda part: _size(part[0][part[1]]))
        holder[key], gone = _shortened(holder[key], excess)
        omitted[name] = omitted.get(name, 0) + gone
    if "count" in fitted:
        fitted["count"] = len(fitted["items"])
    return fitted


def tool_answer(tool: str, result: Json, mode: ResponseMode) -> Json:
    if mode == "text" and len((text := text_form(tool, result)).encode()) <= MAX_ANSWER_BYTES:
        return mcp.tool_result(text, None)
    limit = MAX_ANSWER_BYTES
    while True:
        fitted = fit(result, limit)
        text = (
            msgspec.json.encode(fitted).decode() if mode == "verbose" else text_form(tool, fitted)
        )
        if len(text.encode()) <= MAX_ANSWER_BYTES:
            return mcp.tool_result(text, None if mode == "text" else fitted)
        limit = limit * 3 // 4
