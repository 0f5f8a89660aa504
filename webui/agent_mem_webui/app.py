"""The inspector as one ASGI application."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from agent_mem_protocol.errors import NotFound, Refusal, Unavailable
from agent_mem_webui import actions, api, project_pages, record_pages, runtime_page
from agent_mem_webui.backend import MethodTable
from agent_mem_webui.gate import Gate, Keys
from agent_mem_webui.inputs import is_page
from agent_mem_webui.rendering import Notices, render, revision

_STATUSES = ((NotFound, 404), (Unavailable, 503), (Refusal, 400), (ClientDisconnect, 400))
_UNEXPECTED = "agent-mem failed unexpectedly; `agent-mem-daemon logs` shows where."


def create_app(table: MethodTable, keys: Keys, port: int) -> ASGIApp:
    app = Starlette(
        routes=[
            Route("/", RedirectResponse("/ui")),
            Route("/ui/revision", _revision),
            Mount("/ui/static", StaticFiles(packages=[("agent_mem_webui", "static")])),
            *project_pages.ROUTES,
            *record_pages.ROUTES,
            *runtime_page.ROUTES,
            *actions.ROUTES,
            *api.ROUTES,
        ],
        exception_handlers=dict.fromkeys(
            (Refusal, HTTPException, ClientDisconnect, Exception), _explain
        ),
    )
    app.state.table = table
    app.state.notices = Notices()
    return Gate(app, keys, port)


async def _revision(request: Request) -> Response:
    return JSONResponse({"revision": await revision(request)})


async def _explain(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    else:
        status = next((code for kind, code in _STATUSES if isinstance(error, kind)), 500)
        message = _UNEXPECTED if status == 500 else str(error)
    if not is_page(request.scope["path"]):
        return JSONResponse({"detail": message}, status, headers)
    response = render(request, "error", {"status": status, "message": message}, status)
    response.headers.update(headers or {})
    return response
