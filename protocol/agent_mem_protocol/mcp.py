"""What differs between MCP's two eras. No I/O.

A legacy client shakes hands once with `initialize`. A modern one sends its version in each
request's `_meta`. Both are served on one connection.
"""

from agent_mem_protocol import VERSION
from agent_mem_protocol.rpc import INVALID_PARAMS, UNSUPPORTED_VERSION, Json, Request, RpcError
from agent_mem_protocol.tools import CONTINUE_PROMPT, INSTRUCTIONS, LEARN_PROMPT

LEGACY_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
MODERN_VERSION = "2026-07-28"
BATCHING_VERSION = "2025-03-26"
MAX_BATCH = 1000

_META = "io.modelcontextprotocol/"
_SERVER = {"name": "agent-mem", "version": VERSION}
_OFFER = {"capabilities": {"tools": {}, "prompts": {}}, "instructions": INSTRUCTIONS}
_PROMPTS = {
    "continue": ("Carry on where any agent stopped.", CONTINUE_PROMPT),
    "learn": ("Learn from your own past words how you want work done.", LEARN_PROMPT),
}
PROMPTS = [{"name": name, "description": about} for name, (about, _) in _PROMPTS.items()]
CACHING = {"ttlMs": 0, "cacheScope": "private"}


def _meta(request: Request) -> Json:
    meta = request.params.get("_meta")
    return meta if isinstance(meta, dict) else {}


def is_modern(request: Request) -> bool:
    """Raises if the request is modern but not one that can be served."""
    meta = _meta(request)
    version = meta.get(f"{_META}protocolVersion")
    is_legacy = version is None or version in LEGACY_VERSIONS
    if request.method == "initialize" or (is_legacy and request.method != "server/discover"):
        return False
    if not is_legacy and version != MODERN_VERSION:
        data = {"supported": [MODERN_VERSION, *LEGACY_VERSIONS], "requested": version}
        raise RpcError(UNSUPPORTED_VERSION, "unsupported protocol version", data)
    if version is None or not isinstance(meta.get(f"{_META}clientCapabilities"), dict):
        raise RpcError(INVALID_PARAMS, f"_meta needs {_META}protocolVersion and clientCapabilities")
    return True


def client_name(request: Request) -> str | None:
    info = request.params.get("clientInfo") or _meta(request).get(f"{_META}clientInfo")
    name = info.get("name") if isinstance(info, dict) else None
    return "".join(filter(str.isprintable, name[:60])) if isinstance(name, str) else None


def initialize(params: Json) -> Json:
    asked = params.get("protocolVersion")
    version = asked if asked in LEGACY_VERSIONS else LEGACY_VERSIONS[0]
    return {"protocolVersion": version, "serverInfo": _SERVER, **_OFFER}


def discover() -> Json:
    return {"supportedVersions": [MODERN_VERSION, *LEGACY_VERSIONS], **_OFFER, **CACHING}


def prompt(name: object) -> Json:
    if not isinstance(name, str) or name not in _PROMPTS:
        raise RpcError(INVALID_PARAMS, f"unknown prompt: {str(name)[:100]}")
    return {"messages": [{"role": "user", "content": {"type": "text", "text": _PROMPTS[name][1]}}]}


def modern_result(result: Json) -> Json:
    return {**result, "resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}}


def tool_result(text: str, structure: Json | None, is_error: bool = False) -> Json:
    result: Json = {"content": [{"type": "text", "text": text}], "isError": is_error}
    return result if structure is None else {**result, "structuredContent": structure}
