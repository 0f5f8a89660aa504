"""Pages about the record: sessions, turns, where an item came from, search, and forgetting."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from agent_mem_protocol.errors import NotFound, Refusal
from agent_mem_webui.backend import Json, read
from agent_mem_webui.highlighting import mark_spans
from agent_mem_webui.inputs import offset_of
from agent_mem_webui.rendering import PAGE_SIZE, PROJECT, page

_CONTEXT_CHARS = 600
_LAST_SEARCH_OFFSET = 450  # The most that mem_search takes.


async def sessions(request: Request) -> Json:
    offset, text = offset_of(request), request.query_params.get("filter")
    found = await read(request, "mem_session_list", query=text, limit=PAGE_SIZE + 1, offset=offset)
    return {"sessions": found["items"], "offset": offset}


async def _session(request: Request) -> Json:
    first = (await read(request, "list_turns", limit=1))["items"]
    if not first:
        raise NotFound("this session has no turns")
    origin = await read(request, "mem_provenance", observation_id=first[0]["id"])
    return {"session": origin["source_session"]}


async def session(request: Request) -> Json:
    offset = offset_of(request)
    found = await read(request, "list_turns", limit=PAGE_SIZE, offset=offset)
    return {**await _session(request), "turns": _with_activity(found), "offset": offset}


async def timeline(request: Request) -> Json:
    """Of the project in the path, or of all."""
    offset, query = offset_of(request), request.query_params
    found = await read(
        request,
        "timeline_turns",
        path=query.get("file", "").strip(),
        until=_end_of_day(query.get("date", "").strip()),
        limit=PAGE_SIZE + 1,
        offset=offset,
    )
    return {"turns": _with_activity(found), "offset": offset}


def _end_of_day(day: str) -> str:
    """In the reader's time zone, which is the server's."""
    try:
        return day and (datetime.fromisoformat(day) + timedelta(days=1)).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise Refusal("give a date like 2026-03-01") from None


def _with_activity(found: Json) -> list[tuple[Json, list[Json]]]:
    return [(turn, list(_activity_lines(turn))) for turn in found["items"]]


class _Activity(NamedTuple):
    sign: str
    tone: str
    state: str
    text: str
    results: Sequence[Json] = ()


def _activities(event: Json) -> list[_Activity]:
    if event["type"] == "plan":
        return [_Activity("›", "muted", step["status"], step["step"]) for step in event["steps"]]
    if event["type"] == "edit":
        return [_Activity("±", "muted", "edited", event["path"])]
    if results := event.get("results"):
        outcomes = dict.fromkeys(result["outcome"].replace("_", " ") for result in results)
        tone = "good" if [*outcomes] == ["passed"] else "bad"
        return [_Activity("$", tone, ", ".join(outcomes), event["command"], results)]
    if (code := event.get("exit_code")) is None:
        return [_Activity("$", "muted", "no exit code", event["command"])]
    return [_Activity("$", "bad" if code else "good", f"exit {code}", event["command"])]


def _activity_lines(turn: Json) -> Iterator[Json]:
    """Spans count through these lines as one text."""
    offset, spans = 0, turn.get("items", [])
    for line in chain.from_iterable(map(_activities, turn["tool_events"])):
        yield {**line._asdict(), "html": mark_spans(line.text, "activity", spans, offset)}
        offset += len(line.text) + 1


def _around(before: str, after: str) -> Json:
    return {
        "before": "…" * (len(before) > _CONTEXT_CHARS) + before[-_CONTEXT_CHARS:],
        "after": after[:_CONTEXT_CHARS] + "…" * (len(after) > _CONTEXT_CHARS),
    }


async def turn(request: Request) -> Json:
    found = await read(request, "mem_get")
    said = request.query_params.get("said") or "user"
    place = dict(zip(("part", "start", "end"), said.split("."), strict=False))
    explained = await read(request, "explain_turn", **place)
    if sentence := explained["sentence"]:
        sentence |= _around(sentence["before"], sentence["after"])
    return {
        "project_key": found["project_key"],
        "turn": found,
        **explained,
        "prompt": mark_spans("".join(found["input_messages"]), "user", found["items"]),
        "activity_lines": list(_activity_lines(found)),
        "reply": mark_spans(found["assistant_message"], "reply", found["items"]),
    }


async def item(request: Request) -> Json | Response:
    found = await read(request, "mem_get")
    if found["type"] == "turn":  # A pack's ids are of both kinds.
        return RedirectResponse(f"/ui/turns/{found['id']}")
    origin = await read(request, "mem_provenance")
    span, source = origin["source_span"], origin["source_turn"]
    before = after = ""
    if source and span["part"] != "activity":
        is_prompt = span["part"] == "user"
        text = "".join(source["input_messages"]) if is_prompt else source["assistant_message"]
        before, after = text[: span["start"]], text[span["end"] :]
    return {
        "project_key": found["project_key"],
        "item": found,
        "origin": origin,
        "wording": _whole_wording(found, origin),
        **_around(before, after),
    }


def _whole_wording(item: Json, origin: Json) -> str:
    """An item's summary may have been cut short."""
    if not item["turn_id"]:
        return str(item["detail"])
    if not item["summary"].endswith("…"):
        return str(item["summary"])
    prompt = "".join(origin["source_turn"]["input_messages"])
    return str(prompt if "cut_off_by" in item else origin["source_span"]["text"])


async def search(request: Request) -> Json:
    query, offset = request.query_params, offset_of(request)
    text, key = query.get("q", "").strip(), query.get("project") or None
    hits = []
    if text:
        found = await read(
            request,
            "mem_search",
            query=text,
            project_key=key,
            types=query.get("type", "").split(),
            statuses=query.get("status", "").split(),
            runtime=query.get("host", "").strip(),
            limit=PAGE_SIZE + 1,
            offset=offset,
        )
        hits = found["items"]
    return {
        **await read(request, "project_keys"),
        **await read(request, "query_prefixes", query=text),
        "project_key": key,
        "text": text,
        "hits": hits[:PAGE_SIZE],
        "offset": offset,
        "has_more": len(hits) > PAGE_SIZE and offset + PAGE_SIZE <= _LAST_SEARCH_OFFSET,
    }


async def forget(request: Request) -> Json:
    """Asks first. The path says whether about an item or a turn, a session, or a project."""
    if "observation_id" in request.path_params:
        found = await read(request, "mem_get")
        return {"project_key": found["project_key"], "entry": found}
    if "session_id" in request.path_params:
        return await _session(request)
    await read(request, "mem_session_list", limit=1)  # Refuses an unknown project.
    return {}


ROUTES = [
    page("/ui/search", search),
    page("/ui/timeline", timeline),
    page("/ui/turns/{observation_id:int}", turn),
    page("/ui/observations/{observation_id:int}", item),
    page("/ui/observations/{observation_id:int}/forget", forget),
    page(f"{PROJECT}/forget", forget),
    page(f"{PROJECT}/timeline", timeline),
    page(f"{PROJECT}/sessions", sessions),
    page(f"{PROJECT}/sessions/{{session_id:int}}", session),
    page(f"{PROJECT}/sessions/{{session_id:int}}/forget", forget),
]
