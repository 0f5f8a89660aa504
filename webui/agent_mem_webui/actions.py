"""The pages' forms. Each makes its change, then sends the browser back with a notice."""

from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

from starlette.datastructures import URL, QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from agent_mem_protocol.arguments import REWORDED
from agent_mem_protocol.errors import Refusal
from agent_mem_webui.backend import Json, call, write
from agent_mem_webui.inputs import form_body, is_page
from agent_mem_webui.rendering import PROJECT, Notice, project_url
from agent_mem_webui.wording import counted, in_plain_words

Form = QueryParams
_QUOTE_CHARS = 2000  # The most that mem_item_update takes.


def _action(path: str, act: Callable[[Request, Form], Awaitable[Notice]]) -> Route:
    async def endpoint(request: Request) -> Response:
        form = await form_body(request)
        try:
            notice = await act(request, form)
        except Refusal as error:
            raise type(error)(in_plain_words(str(error))) from None
        target = notice.next_page or form.get("back", "")
        back = URL(target if is_page(target.partition("?")[0]) else "/ui")
        key = request.app.state.notices.keep(notice)
        return RedirectResponse(back.include_query_params(notice=key), 303)

    return Route(path, endpoint, methods=["POST"])


def _undo_url(act_id: int, *more: int) -> str:
    return f"/ui/acts/{act_id}/undo" + (f"?{urlencode({'also': more}, True)}" if more else "")


def _listed(form: Form, name: str) -> list[str]:
    return [part.strip() for part in form.get(name, "").split(",") if part.strip()]


def _lines(form: Form, name: str) -> list[str]:
    return [line for line in form.get(name, "").split("\n") if line.strip()]


async def _mark(request: Request, form: Form) -> Notice:
    item_id = request.path_params["item_id"]
    result = await write(
        request,
        "mem_item_update",
        ids=[item_id, *form.getlist("alike")],
        status=form.get("status"),
        reason=form.get("reason"),
        quote=form.get("quote", "")[:_QUOTE_CHARS],
    )
    what = "That sentence" if "quote" in form else f"#{item_id}"
    return Notice(f"{what} is now {result['status']}.", _undo_url(*result["act_ids"]))


async def _undo(request: Request, form: Form) -> Notice:
    await write(request, "undo")
    for act_id in request.query_params.getlist("also"):
        await call(request, "undo", {"act_id": act_id}, read_only=False)
    return Notice("Undone.")


async def _retire_alike(request: Request, form: Form) -> list[int]:
    """Once a sentence is a rule, those like it would only repeat it. Returns what undoes this."""
    if not (ids := form.getlist("alike")):
        return []
    result = await write(request, "mem_item_update", ids=ids, status="superseded")
    return list(result["act_ids"])


async def _confirm(request: Request, form: Form) -> Notice:
    ids, everywhere = [request.path_params["item_id"]], "everywhere" in form
    [rule] = (await write(request, "confirm_rules", ids=ids, everywhere=everywhere))["items"]
    act_ids = rule["act_ids"] + await _retire_alike(request, form)
    where = "everywhere" if rule["everywhere"] else "here"
    return Notice(f"#{rule['id']} is your rule {where}.", _undo_url(*act_ids) if act_ids else None)


async def _reword(request: Request, form: Form) -> Notice:
    note = await write(
        request,
        "mem_note_create",
        text=form.get("text", " "),
        type=form.get("type"),
        supersedes=request.path_params["item_id"],
        tags=[REWORDED],
    )
    if not note["created"]:
        return Notice(f"#{note['id']} says so already.")
    undo_url = _undo_url(note["id"], *await _retire_alike(request, form))
    own_page = None if "back" in form else f"/ui/observations/{note['id']}"
    return Notice(f"Reworded as #{note['id']}.", undo_url, own_page)


async def _note(request: Request, form: Form) -> Notice:
    note = await write(
        request, "mem_note_create", text=form.get("text", " "), type=form.get("type")
    )
    if not note["created"]:
        return Notice(f"#{note['id']} says so already.")
    return Notice(f"Saved as #{note['id']}.", _undo_url(note["id"]))


def _require_confirmation(form: Form, expected: str) -> None:
    if form.get("confirm", "").strip() != expected:
        raise Refusal(f"nothing was forgotten: confirm with “{expected}”")


def _caveats(result: Json) -> str:
    return f"{result['note']} {result.get('warning', '')}".strip()


async def _forget_entry(request: Request, form: Form) -> Notice:
    _require_confirmation(form, "yes")
    result = await write(request, "mem_forget", ids=[request.path_params["entry_id"]])
    return Notice(f"Forgotten. {_caveats(result)}")


async def _forget_history(request: Request, form: Form) -> Notice:
    is_session = "session_id" in request.path_params
    _require_confirmation(form, "yes" if is_session else request.path_params["project_key"])
    result = await write(request, "forget_history")
    return Notice(f"Forgot {counted(result['turns_deleted'], 'turn')}. {_caveats(result)}")


async def _repair(request: Request, form: Form) -> Notice:
    if not (ids := form.getlist("ids")):
        raise Refusal("tick at least one item")
    kind = form.get("repair_kind")
    repair = await write(request, "mem_repair_apply", repair_kind=kind, observation_ids=ids)
    count = len(repair["before_ref"]["observation_ids"])
    return Notice(f"Archived {counted(count, 'item')}.", _undo_url(repair["id"]))


async def _take_snapshot(request: Request, form: Form) -> Notice:
    snapshot = await write(request, "mem_snapshot_create", label=form.get("label"))
    return Notice(f"Took snapshot #{snapshot['id']}.")


async def _restore(request: Request, form: Form) -> Notice:
    result = await write(request, "mem_snapshot_restore")
    project = project_url(result["project_key"])
    caveat = "" if result["exact"] else " Other things have changed since, so the match is inexact."
    return Notice(
        f"Restored snapshot #{result['id']}.{caveat}",
        undo_url=f"{project}/snapshots/{result['undo_snapshot_id']}/restore",
        next_page=project,
    )


def _selector(form: Form) -> Json:
    fields = {
        "types": form.getlist("types"),
        "statuses": form.getlist("statuses"),
        "ids": [entry.strip("#~") for entry in _listed(form, "ids")],
        "text_contains": _lines(form, "text_contains"),
        "tags": _listed(form, "tags"),
        "limit": form.get("limit"),
    }
    return {name: value for name, value in fields.items() if value}


async def _save_policy(request: Request, form: Form) -> Notice:
    """The form also sends the fields that it hides for this effect."""
    kind = form.get("policy_kind")
    rule = {
        "selector": _selector(form),
        "apply_to": form.getlist("apply_to"),
        "days": form.get("days") if kind == "auto_archive_after" else None,
        "tags": _listed(form, "new_tags") if kind == "tag_as" else None,
        "note": form.get("note"),
    }
    policy = await write(
        request,
        "mem_policy_add",
        policy_kind=kind,
        rule=rule,
        enabled="enabled" in form,
        replaces=form.get("replaces"),
    )
    return Notice(f"Saved as policy #{policy['id']}.", _undo_url(policy["id"]))


async def _remove_policy(request: Request, form: Form) -> Notice:
    result = await write(request, "mem_policy_remove")
    return Notice(f"Removed policy #{result['policy_id']}.", _undo_url(result["act_id"]))


async def _save_link(request: Request, form: Form) -> Notice:
    link = await write(
        request,
        "mem_inheritance_add",
        source_project_key=form.get("source_project_key"),
        mode=form.get("mode"),
        selector=_selector(form),
        enabled="enabled" in form,
        replaces=form.get("replaces"),
    )
    return Notice(f"Saved as link #{link['id']}.")


async def _remove_link(request: Request, form: Form) -> Notice:
    result = await write(request, "mem_inheritance_remove")
    return Notice(f"Removed link #{result['inheritance_id']}.", _undo_url(result["act_id"]))


ROUTES = [
    _action("/ui/observations/{item_id:int}/mark", _mark),
    _action("/ui/observations/{item_id:int}/confirm", _confirm),
    _action("/ui/observations/{item_id:int}/reword", _reword),
    _action("/ui/observations/{entry_id:int}/forget", _forget_entry),
    _action("/ui/acts/{act_id:int}/undo", _undo),
    _action(f"{PROJECT}/notes", _note),
    _action(f"{PROJECT}/forget", _forget_history),
    _action(f"{PROJECT}/sessions/{{session_id:int}}/forget", _forget_history),
    _action(f"{PROJECT}/repairs", _repair),
    _action(f"{PROJECT}/snapshots", _take_snapshot),
    _action(f"{PROJECT}/snapshots/{{snapshot_id:int}}/restore", _restore),
    _action(f"{PROJECT}/policies", _save_policy),
    _action(f"{PROJECT}/policies/{{policy_id:int}}/remove", _remove_policy),
    _action(f"{PROJECT}/inheritances", _save_link),
    _action(f"{PROJECT}/inheritances/{{inheritance_id:int}}/remove", _remove_link),
]
