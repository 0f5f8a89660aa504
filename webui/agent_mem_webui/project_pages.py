"""Pages about a project's present state, and the settings that shape it."""

import shlex
from pathlib import Path

from starlette.requests import Request

from agent_mem_webui import wording
from agent_mem_webui.backend import Json, read
from agent_mem_webui.inputs import offset_of
from agent_mem_webui.rendering import PAGE_SIZE, PROJECT, page, within

_LISTED = 8  # Of each kind on the handoff page; the items page has the rest.


async def projects(request: Request) -> Json:
    found = (await read(request, "list_projects"))["items"]
    runtime = {} if found else await read(request, "mem_health_runtime")
    board = (await read(request, "board"))["items"] if found else []
    groups: dict[str, list[Json]] = {name: [] for name in wording.BOARD}
    for line in board:
        is_red = line["state"] == "finished" and line["failed_checks"]
        groups["red" if is_red else line["state"]].append(line)
    return {
        "projects": found,
        "board": {name: lines for name, lines in groups.items() if lines},
        "offset": within(offset_of(request), len(found)),
        "runtime": runtime,
    }


def _typed(folder: Path) -> str:
    if folder.is_relative_to(Path.home()):
        return f"~/{shlex.quote(folder.relative_to(Path.home()).as_posix())}"
    return shlex.quote(str(folder))


def _continue_command(stop: Json) -> str | None:
    git = stop["git"]
    if not (stop["story"] and (folder := git["folder"] or stop["root_path"])):
        return None
    switch = (
        [f"git switch {shlex.quote(git['branch'])}"] if git["branch"] and not git["folder"] else []
    )
    return " && ".join([f"cd {_typed(Path(folder))}", *switch, "agent-mem continue"])


async def handoff(request: Request) -> Json:
    budget = request.query_params.get("budget") or "auto"
    task = request.query_params.get("task", "").strip()
    stop = await read(request, "explain_stop")
    return {
        "stop": stop,
        "command": _continue_command(stop),
        "budget": budget,
        "task": task,
        "listed": _LISTED,
        "pack": await read(request, "explain_pack", budget=budget, focus=task),
        "check": await read(request, "mem_completion_check"),
        "guard": await read(request, "mem_scope_guard"),
        "changes": await read(request, "mem_recent_changes"),
        "decisions": await read(request, "list_items", types=["decision"], limit=_LISTED),
        "notes": await read(request, "list_items", types=["note"], limit=_LISTED),
    }


async def items(request: Request) -> Json:
    query, offset = request.query_params, offset_of(request)
    status, types = query.get("status") or "open", query.get("type", "").split()
    wanted = {"status": status, "types": types, "limit": PAGE_SIZE}
    found = await read(request, "list_items", **wanted, offset=offset)
    if offset and not found["items"]:
        offset = within(offset, found["total"])
        found = await read(request, "list_items", **wanted, offset=offset)
    return {"status": status, "found": found, "offset": offset}


async def rules(request: Request) -> Json:
    return {
        "rules": (await read(request, "list_rules"))["items"],
        "wishes": (await read(request, "list_wishes"))["items"],
    }


async def health(request: Request) -> Json:
    return {
        "offset": offset_of(request),
        "health": await read(request, "mem_health"),
        "proposals": (await read(request, "mem_repair_propose"))["items"],
        "repairs": (await read(request, "list_repairs"))["items"],
    }


async def snapshots(request: Request) -> Json:
    offset = offset_of(request)
    found = await read(request, "mem_snapshot_list", limit=PAGE_SIZE + 1, offset=offset)
    return {"snapshots": found["items"], "offset": offset}


async def snapshot(request: Request) -> Json:
    return {"diff": await read(request, "snapshot_diff"), "offset": offset_of(request)}


async def policies(request: Request) -> Json:
    keys = (await read(request, "project_keys"))["project_keys"]
    return {
        "policies": (await read(request, "explain_policies"))["items"],
        "links": await read(request, "mem_inheritance_list"),
        "others": [key for key in keys if key != request.path_params["project_key"]],
    }


ROUTES = [
    page("/ui", projects),
    page(PROJECT, handoff),
    page(f"{PROJECT}/items", items),
    page(f"{PROJECT}/rules", rules),
    page(f"{PROJECT}/health", health),
    page(f"{PROJECT}/snapshots", snapshots),
    page(f"{PROJECT}/snapshots/{{snapshot_id:int}}", snapshot),
    page(f"{PROJECT}/policies", policies),
]
