"""Answering one client's JSON-RPC messages: MCP for a bridge, the method table for a command."""

import logging
import os
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import anyio

from agent_mem_daemon.operations.activity import Activity, Peer
from agent_mem_protocol import mcp, rpc, tools
from agent_mem_protocol.errors import REFUSED_CODE, UNAVAILABLE_CODE, Refusal, Unavailable
from agent_mem_protocol.rpc import Json, Request, RequestId, RpcError

if TYPE_CHECKING:
    from agent_mem_daemon.operations.service import Service

log = logging.getLogger(__name__)


class Session:
    def __init__(
        self,
        peer: Peer,
        activity: Activity,
        service: Callable[[], Awaitable["Service"]],
        stop: Callable[[], None],
    ) -> None:
        self._peer = peer
        self._activity = activity
        self._service = service
        self._stop = stop
        self._in_order = anyio.Lock(fast_acquire=True)  # A search sent after a note must find it.
        self._cancelled: dict[RequestId, bool] = {}  # For each call in flight.

    async def answer(self, line: bytes, request_key: str) -> Json | list[Json] | None:
        try:
            message = rpc.parse(line)
        except RpcError as error:
            return error.reply()
        if not (
            isinstance(message, list)
            and message
            and self._peer.handshake.protocol_version == mcp.BATCHING_VERSION
        ):
            return await self._answer(message, request_key)
        if len(message) > mcp.MAX_BATCH:
            limit = f"the batch is over the limit of {mcp.MAX_BATCH} messages"
            return RpcError(rpc.INVALID_REQUEST, limit).reply()
        replies = [
            await self._answer(entry, f"{request_key}.{n}", in_batch=True)
            for n, entry in enumerate(message)
        ]
        return [reply for reply in replies if reply] or None

    async def _answer(self, message: Any, request_key: str, in_batch: bool = False) -> Json | None:
        request = None
        try:
            request = rpc.read_request(message)
            if not request or request.id is None:
                self._notified(request)
                return None
            if in_batch and request.method == "initialize":
                raise RpcError(rpc.INVALID_REQUEST, "initialize may not be in a batch")
            serve = self._serve_mcp if self._peer.hello.kind == "mcp" else self._serve_command
            result = await serve(request, request_key)
            return None if result is None else rpc.reply(request.id, result)
        except RpcError as error:
            return error.reply(request.id if request else None)
        except Exception:
            log.exception("a request failed")
            failure = RpcError(rpc.INTERNAL_ERROR, "internal error; see `agent-mem-daemon logs`")
            return failure.reply(request.id if request else None)

    def _notified(self, notification: Request | None) -> None:
        if notification and notification.method == "notifications/cancelled":
            named = notification.params.get("requestId")
            if isinstance(named, str | int) and named in self._cancelled:
                self._cancelled[named] = True

    async def _serve_command(self, request: Request, request_key: str) -> Json:
        if request.method == "stop":
            self._stop()
            return {"pid": os.getpid()}
        try:
            return await self._call(request.method, request.params, request_key)
        except Refusal as error:
            raise RpcError(
                UNAVAILABLE_CODE if isinstance(error, Unavailable) else REFUSED_CODE, str(error)
            ) from None

    async def _serve_mcp(self, request: Request, request_key: str) -> Json | None:
        hello, handshake = self._peer.hello, self._peer.handshake
        is_modern = mcp.is_modern(request)
        handshake.client = mcp.client_name(request) or handshake.client
        self._activity.requested(self._peer, request.method)
        result: Json | None
        match request.method:
            case "initialize":
                result = mcp.initialize(request.params)
                handshake.protocol_version = result["protocolVersion"]
            case "server/discover":
                result = mcp.discover()
            case "ping" if not is_modern:
                result = {}
            case "tools/list" | "prompts/list" if request.params.get("cursor") is not None:
                raise RpcError(rpc.INVALID_PARAMS, "unknown cursor: the list has only one page")
            case "tools/list":
                result = {"tools": tools.listing(hello.profile, hello.read_only)}
                result |= mcp.CACHING if is_modern else {}
            case "prompts/list":
                result = {"prompts": mcp.PROMPTS} | (mcp.CACHING if is_modern else {})
            case "prompts/get":
                result = mcp.prompt(request.params.get("name"))
            case "tools/call":
                result = await self._call_tool(request, request_key)
            case _:
                raise RpcError(rpc.METHOD_NOT_FOUND, f"method not found: {request.method[:100]}")
        return mcp.modern_result(result) if is_modern and result is not None else result

    async def _call_tool(self, request: Request, request_key: str) -> Json | None:
        """The tool's answer, or None if it was cancelled. A call that has begun still completes."""
        name, arguments = request.params.get("name"), request.params.get("arguments")
        if not isinstance(name, str) or name not in tools.TOOLS:
            raise RpcError(rpc.INVALID_PARAMS, f"unknown tool: {str(name)[:100]}")
        if not isinstance(arguments, dict | None):
            raise RpcError(rpc.INVALID_PARAMS, "arguments must be an object")
        assert request.id is not None
        self._cancelled[request.id] = False
        try:
            async with self._in_order:
                if self._cancelled.get(request.id):
                    return None
                started = time.perf_counter()
                result = await self._run_tool(
                    name, arguments or {}, request_key, request.params.get("_meta")
                )
                self._activity.called(self._peer, name, started, result["isError"])
            return None if self._cancelled.get(request.id) else result
        finally:
            self._cancelled.pop(request.id, None)

    async def _run_tool(self, name: str, arguments: Json, request_key: str, meta: object) -> Json:
        from agent_mem_daemon.server.answers import tool_answer

        hello = self._peer.hello
        try:
            if name not in tools.in_profile(hello.profile):
                raise Refusal(
                    f"{name} is not in the {hello.profile} profile; the bridge needs --profile full"
                )
            result = await self._call(name, arguments, request_key, meta)
        except Refusal as error:
            reason = str(error)[:2000]
            structure = None if hello.response_mode == "text" else {"error": reason}
            return mcp.tool_result(reason, structure, is_error=True)
        if name == "mem_health_runtime":
            result |= {
                key: getattr(hello, key) for key in ("profile", "read_only", "response_mode")
            }
        return tool_answer(name, result, hello.response_mode)

    async def _call(
        self, name: str, arguments: Json, request_key: str, meta: object = None
    ) -> Json:
        service, hello = await self._service(), self._peer.hello
        from agent_mem_daemon.operations.call import Caller

        if hello.kind == "cli":
            caller = Caller("agent" if arguments.get("by_agent") else "user", hello.cwd, True)
        else:
            caller = Caller(
                "agent", hello.cwd, hello.all_projects, hello.read_only, self._peer.host
            )
        if isinstance(meta, dict):  # Codex sends its session's id, and Claude Code the call's.
            named = (meta.get("threadId"), meta.get("claudecode/toolUseId"))
            session, call_id = (each if isinstance(each, str) else None for each in named)
            caller = caller._replace(session=session, call_id=call_id)
        return await service.call(name, arguments, caller, request_key)
