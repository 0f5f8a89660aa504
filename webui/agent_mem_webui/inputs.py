"""Reading what a request sends, within limits."""

from urllib.parse import parse_qsl

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request

from agent_mem_protocol import jsontext
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.limits import MAX_MESSAGE_BYTES
from agent_mem_webui.backend import Json

MAX_FORM_BYTES = 1024 * 1024


async def _body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"the body is over the limit of {limit:,} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():  # A chunked body declares no length.
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


async def json_body(request: Request) -> Json:
    try:
        fields = jsontext.decode(await _body(request, MAX_MESSAGE_BYTES) or b"{}")
    except ValueError as error:
        raise Refusal(f"the body is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise Refusal("the body must be a JSON object")
    return fields


async def form_body(request: Request) -> QueryParams:
    """Blank fields are left out. Browsers send each line break as CRLF."""
    text = (await _body(request, MAX_FORM_BYTES)).decode(errors="replace")
    return QueryParams([(name, value.replace("\r\n", "\n")) for name, value in parse_qsl(text)])


def offset_of(request: Request) -> int:
    text = request.query_params.get("offset") or "0"
    if not (text.isdecimal() and len(text) < 10):
        raise Refusal("`offset` must be a whole number below a billion")
    return int(text)


def is_page(path: str) -> bool:
    return path == "/ui" or path.startswith("/ui/")
