"""JSON-RPC 2.0 messages."""

import json
import re
from typing import Any, NamedTuple

import msgspec

from agent_mem_protocol import jsontext
from agent_mem_protocol.limits import MAX_MESSAGE_BYTES

Json = dict[str, Any]
RequestId = str | int

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
UNSUPPORTED_VERSION = -32022

_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[\w.:-]{0,100}")\s*'
_SCALAR_MEMBER = rb'\s*"\w+"\s*:\s*"[^"]*"\s*'
_LEADING_ID = re.compile(rb"\s*\{(?:%b,)*\s*%b," % (_SCALAR_MEMBER, _ID))
_TRAILING_ID = re.compile(rb"%b(?:,%b)*\}\s*$" % (_ID, _SCALAR_MEMBER))


class RpcError(Exception):
    def __init__(
        self, code: int, message: str, data: Json | None = None, request_id: RequestId | None = None
    ) -> None:
        super().__init__(message)
        self.body = {"code": code, "message": message, **({"data": data} if data else {})}
        self.request_id = request_id

    def reply(self, request_id: RequestId | None = None) -> Json:
        known = self.request_id if request_id is None else request_id
        return {"jsonrpc": "2.0", **({} if known is None else {"id": known}), "error": self.body}


class Request(NamedTuple):
    id: RequestId | None  # None for a notification.
    method: str
    params: Json


def parse(line: bytes) -> Any:
    if len(line) > MAX_MESSAGE_BYTES:
        message = f"the message is over the limit of {MAX_MESSAGE_BYTES >> 20} MB"
        raise RpcError(INVALID_REQUEST, message, request_id=_id_at_either_end(line))
    try:
        return jsontext.decode(line)
    except jsontext.TooDeep as error:
        raise RpcError(INVALID_REQUEST, str(error), request_id=_id_at_either_end(line)) from None
    except ValueError as error:
        raise RpcError(PARSE_ERROR, f"not JSON: {error}") from None


def _id_at_either_end(line: bytes) -> RequestId | None:
    """The id of an unparsable request, without which the caller would never see the refusal."""
    found = _LEADING_ID.match(line[:256]) or _TRAILING_ID.search(line[-256:])
    if not found:
        return None
    return found[1][1:-1].decode() if found[1].startswith(b'"') else int(found[1])


def read_request(message: Any) -> Request | None:
    """None for a response, which a server that sends no requests ignores."""
    if not isinstance(message, dict):
        raise RpcError(INVALID_REQUEST, "a message must be a JSON object")
    if "method" not in message and ("result" in message or "error" in message):
        return None
    request_id, method, params = message.get("id"), message.get("method"), message.get("params")
    if "id" in message and type(request_id) not in (str, int):
        raise RpcError(INVALID_REQUEST, "id must be a string or an integer")
    if message.get("jsonrpc") != "2.0" or not isinstance(method, str):
        raise RpcError(INVALID_REQUEST, 'needs jsonrpc "2.0" and a method', request_id=request_id)
    if not isinstance(params, dict | None):
        if request_id is None:
            return None
        raise RpcError(INVALID_PARAMS, "params must be an object", request_id=request_id)
    return Request(request_id, method, params or {})


def reply(request_id: RequestId, result: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def encode(message: Json | list[Json]) -> bytes:
    try:
        return msgspec.json.encode(message)
    except UnicodeEncodeError:  # The message holds a path that is not UTF-8.
        return json.dumps(message, ensure_ascii=False, default=str).encode(errors="replace")
