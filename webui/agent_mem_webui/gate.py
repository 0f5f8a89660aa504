"""Who gets in. Every request passes through here, whatever its path."""

import hashlib
import secrets
from base64 import b64encode
from collections import deque
from urllib.parse import quote

from starlette.datastructures import URL, MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agent_mem_webui.highlighting import mark_code
from agent_mem_webui.inputs import is_page

_READS = ("GET", "HEAD")
# The stylesheets need the token too, so the page that asks for it brings its own style.
_REFUSAL_STYLE = (
    ":root{color-scheme:light dark;font:14px/1.5 system-ui,sans-serif}h1{font-size:20px}"
    "main{max-width:600px;margin:12vh auto;padding:4px 20px;border:1px solid #8884;"
    "border-radius:10px}code{padding:1px 4px;border-radius:4px;background:#8882}"
)
_STYLE_HASH = b64encode(hashlib.sha256(_REFUSAL_STYLE.encode()).digest()).decode()
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; "
    f"style-src 'self' 'sha256-{_STYLE_HASH}'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    # Under `no-referrer`, a browser would send our own forms with `Origin: null`.
    "referrer-policy": "same-origin",
    "cache-control": "no-store",  # What was forgotten must not live on in the browser's cache.
}


def _matches(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


class Keys:
    """The secrets of one run of the daemon. None of them is written anywhere."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        self.cookie = secrets.token_urlsafe(32)
        self._tickets: deque[str] = deque(maxlen=16)

    def new_ticket(self) -> str:
        """Stands for the token in one URL, once: other users can read a browser's command line."""
        self._tickets.append(secrets.token_urlsafe(32))
        return self._tickets[-1]

    def redeem(self, given: str) -> bool:
        for ticket in self._tickets:
            if _matches(given, ticket):
                self._tickets.remove(ticket)
                return True
        return _matches(given, self.token)


class Gate:
    def __init__(self, app: ASGIApp, keys: Keys, port: int) -> None:
        self._app = app
        self._keys = keys
        self._hosts = (f"127.0.0.1:{port}", f"localhost:{port}")
        self._cookie_name = f"agent-mem-{port}"  # Browsers keep one jar for all of a host's ports.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        respond = self._intercept(Request(scope)) or self._app
        await respond(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """None lets the request through."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if host not in self._hosts:
            return _refuse(request, 403, f"Foreign Host. Use http://{self._hosts[0]}/ui")
        if origin not in (None, f"http://{host}"):
            return _refuse(request, 403, "Requests from another origin are refused.")
        is_read, path = request.method in _READS, request.scope["path"]
        if is_read and self._keys.redeem(request.query_params.get("token", "")):
            return self._sign_in(request) if path == "/" or is_page(path) else None
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _matches(bearer.strip(), self._keys.token):
            return None
        if _matches(request.cookies.get(self._cookie_name, ""), self._keys.cookie):
            # SameSite does not tell this port from another on the same host. Origin does.
            if is_read or origin:
                return None
            return _refuse(request, 403, "A change must come from the inspector's own pages.")
        if is_read and path == "/" and "text/html" in request.headers.get("accept", ""):
            return RedirectResponse("/ui")  # Where the browser does send its cookie.
        return _refuse(
            request,
            401,
            "This needs the current token. `agent-mem ui` opens the inspector with it, and "
            "`agent-mem ui --json` prints it.",
        )

    def _sign_in(self, request: Request) -> Response:
        path = request.scope["path"]
        target = URL(quote(path) if is_page(path) else "/ui").replace(
            query=str(request.query_params)
        )
        response = RedirectResponse(target.remove_query_params("token"), 303)
        # The narrow path keeps it out of ordinary requests to other local servers.
        response.set_cookie(
            self._cookie_name, self._keys.cookie, path="/ui", httponly=True, samesite="strict"
        )
        return response


def _refuse(request: Request, status: int, message: str) -> Response:
    headers = {"www-authenticate": "Bearer"} if status == 401 else None
    if is_page(request.scope["path"]):
        page = (
            '<!doctype html><html lang="en"><meta charset="utf-8"><title>agent-mem</title>'
            f"<style>{_REFUSAL_STYLE}</style><main><h1>{'Not signed in' if headers else 'Refused'}"
            f'</h1><p id="problem">{mark_code(message)}</p></main></html>'
        )
        return HTMLResponse(page, status, headers)
    return JSONResponse({"detail": message}, status, headers)
