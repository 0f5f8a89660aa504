"""Turning what a page function gathered into HTML."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from agent_mem_protocol import VERSION
from agent_mem_protocol.errors import Unavailable
from agent_mem_webui import highlighting, markdown, wording
from agent_mem_webui.backend import Json, read

PAGE_SIZE = 25
PROJECT = "/ui/projects/{project_key}"
_NOTICES_KEPT = 64


class Notice(NamedTuple):
    """What a change did. It quotes no stored text, which may since have been forgotten."""

    message: str
    undo_url: str | None = None
    next_page: str | None = None  # If not the page that the form was on.


class Notices:
    """Carries a notice across the redirect that follows a change, so no URL can forge one."""

    def __init__(self) -> None:
        self._latest: dict[str, Notice] = {}

    def keep(self, notice: Notice) -> str:
        self._latest[key := secrets.token_hex(8)] = notice
        if len(self._latest) > _NOTICES_KEPT:
            del self._latest[next(iter(self._latest))]
        return key

    def get(self, key: str) -> Notice | None:
        return self._latest.get(key)


def within(offset: int, total: int) -> int:
    """The last page stands in for one that has emptied."""
    return offset if offset < total else max(total - 1, 0) // PAGE_SIZE * PAGE_SIZE


def project_url(key: str) -> str:
    return f"/ui/projects/{quote(key, safe='')}"


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("agent_mem_webui"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(version=VERSION, words=wording, page_size=PAGE_SIZE)
_templates.filters.update(
    project_url=project_url,
    ago=wording.ago,
    local_time=wording.local_time,
    number=wording.number,
    counted=wording.counted,
    label=wording.label,
    tone=wording.tone,
    markdown=markdown.to_html,
    plain=markdown.to_plain,
    pack_html=highlighting.pack_html,
    mark_code=highlighting.mark_code,
    mark_words=highlighting.mark_words,
)


def render(request: Request, template: str, context: Json, status: int = 200) -> Response:
    def here(**changes: Any) -> str:
        """This page's URL, with some of its query changed."""
        fields = {**request.query_params, "notice": None, **changes}
        query = urlencode({name: value for name, value in fields.items() if value})
        return quote(request.scope["path"]) + (query and f"?{query}")

    html = _templates.get_template(f"{template}.html").render(
        context,
        here=here,
        query=request.query_params,
        notice=request.app.state.notices.get(request.query_params.get("notice", "")),
    )
    return HTMLResponse(html, status)


async def revision(request: Request) -> str:
    try:
        return str((await read(request, "revision"))["revision"])
    except Unavailable:  # The runtime page is most needed when the database is unusable.
        return "unavailable"


def page(path: str, gather: Callable[[Request], Awaitable[Json | Response]]) -> Route:
    """The template is named after the function that gathers its context."""

    async def endpoint(request: Request) -> Response:
        # Read first, so that a change in mid-page brings a refresh.
        context = {"revision": await revision(request), **request.path_params}
        found = await gather(request)
        if isinstance(found, Response):
            return found
        return await run_in_threadpool(render, request, gather.__name__, context | found)

    return Route(path, endpoint)
