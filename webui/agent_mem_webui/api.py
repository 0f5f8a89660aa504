"""The JSON routes. Each is a thin view of one method."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.notify import notify_event
from agent_mem_webui.backend import Json, call, read, write
from agent_mem_webui.inputs import json_body

_PROJECT = "/projects/{project_key}"
_RECENT_LIMIT = 10


def _query(request: Request) -> Json:
    return {name: value for name, value in request.query_params.items() if value}


def _route(verb: str, path: str, method: str, part: str | None = None) -> Route:
    """Arguments come from the query of a GET, else from the body; the path's override them."""

    async def endpoint(request: Request) -> Response:
        if verb == "GET":
            result = await read(request, method, **_query(request))
        else:
            result = await write(request, method, **await json_body(request))
        return JSONResponse(result[part] if part else result)

    return Route(path, endpoint, methods=[verb])


def _results(items: list[Json]) -> Response:
    return JSONResponse({"results": items, "count": len(items)})


async def _health(request: Request) -> Response:
    return JSONResponse({"ok": True, **await read(request, "mem_health_runtime")})


async def _search(request: Request) -> Response:
    lists = {name: request.query_params.getlist(name) for name in ("types", "statuses")}
    arguments = {**_query(request), **lists, "query": request.query_params.get("q", "")}
    if not arguments["query"].strip():
        return await _recent(request)
    return _results((await read(request, "mem_search", **arguments))["items"])


async def _recent(request: Request) -> Response:
    arguments = _query(request)
    if "project_key" in arguments:
        return _results((await read(request, "mem_recent", **arguments))["items"])
    found: list[Json] = []
    for project in (await read(request, "list_projects"))["items"]:
        key = project["project_key"]
        found += (await read(request, "mem_recent", **arguments, project_key=key))["items"]
    found.sort(key=lambda item: item["updated_at"], reverse=True)
    # With anything found, the method has vouched for the limit.
    return _results(found and found[: int(float(arguments.get("limit", _RECENT_LIMIT)))])


async def _completion_check(request: Request) -> Response:
    arguments = _query(request) | request.path_params
    records = arguments.get("record", "").lower() in ("1", "true", "yes", "on")
    return JSONResponse(
        await call(request, "mem_completion_check", arguments, read_only=not records)
    )


def _payload(body: Json) -> Json:
    payload = body.get("payload")
    if not isinstance(payload, dict):
        raise Refusal("the body needs `payload`, a JSON object")
    return payload


async def _ingest_generic(request: Request) -> Response:
    event = _payload(await json_body(request))
    return JSONResponse(await write(request, "ingest_event", event=event))


async def _ingest_notify(request: Request) -> Response:
    body = await json_body(request)
    event = notify_event(_payload(body))
    if not event:
        return JSONResponse({"ok": True, "inserted_turn": False, "ignored": True})
    event["project_key"] = body.get("project_key") or event["project_key"]
    return JSONResponse(
        await write(request, "notify", event=event, sync_project_doc=body.get("sync_project_doc"))
    )


ROUTES = [
    Route("/health", _health),
    Route("/search", _search),
    Route("/recent", _recent),
    Route("/ingest/generic", _ingest_generic, methods=["POST"]),
    Route("/ingest/codex-notify", _ingest_notify, methods=["POST"]),
    Route(f"{_PROJECT}/completion-check", _completion_check),
    _route("GET", "/projects", "list_projects"),
    _route("GET", "/observations/{observation_id}", "mem_get"),
    _route("GET", "/observations/{observation_id}/provenance", "mem_provenance"),
    _route("POST", "/observations/status", "mem_item_update"),
    _route("GET", f"{_PROJECT}/brief", "mem_project_brief"),
    _route("GET", f"{_PROJECT}/context-pack", "mem_context_pack"),
    _route("GET", f"{_PROJECT}/operational-state", "operational_state"),
    _route("GET", f"{_PROJECT}/open-work", "mem_open_work"),
    _route("GET", f"{_PROJECT}/recent-changes", "mem_recent_changes"),
    _route("GET", f"{_PROJECT}/scope-guard", "mem_scope_guard"),
    _route("GET", f"{_PROJECT}/context-metrics", "stats", "context_metrics"),
    _route("GET", f"{_PROJECT}/closure-metrics", "stats", "closure_metrics"),
    _route("GET", f"{_PROJECT}/health", "mem_health"),
    _route("GET", f"{_PROJECT}/health/latest", "mem_health"),
    _route("GET", f"{_PROJECT}/snapshots", "mem_snapshot_list"),
    _route("GET", f"{_PROJECT}/policies", "mem_policy_list"),
    _route("GET", f"{_PROJECT}/inheritances", "mem_inheritance_list"),
    _route("GET", f"{_PROJECT}/repairs", "list_repairs"),
    _route("POST", f"{_PROJECT}/notes", "mem_note_create"),
    _route("POST", f"{_PROJECT}/snapshots", "mem_snapshot_create"),
    _route("POST", f"{_PROJECT}/snapshots/{{snapshot_id}}/restore", "mem_snapshot_restore"),
    _route("POST", f"{_PROJECT}/policies", "mem_policy_add"),
    _route("POST", f"{_PROJECT}/policies/validate", "mem_policy_validate"),
    _route("POST", f"{_PROJECT}/inheritances", "mem_inheritance_add"),
    _route("POST", f"{_PROJECT}/repairs/apply", "mem_repair_apply"),
    _route("DELETE", f"{_PROJECT}/policies/{{policy_id}}", "mem_policy_remove"),
    _route("DELETE", f"{_PROJECT}/inheritances/{{inheritance_id}}", "mem_inheritance_remove"),
]
