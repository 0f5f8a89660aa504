"""Just enough of an MCP client to try a bridge the way a host would."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

from agent_mem_protocol import VERSION
from agent_mem_protocol.errors import Refusal

_SESSION_SECONDS = 30


class McpClient:
    def __init__(self, requests: IO[bytes], replies: IO[bytes], errors: IO[bytes]) -> None:
        self._requests, self._replies, self._errors = requests, replies, errors
        self._ids = count(1)

    def send(self, **message: Any) -> None:
        with suppress(OSError):  # A server that has exited is reported when its reply is missed.
            self._requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self._requests.flush()

    def request(self, method: str, /, **params: Any) -> Any:
        request_id = next(self._ids)
        self.send(id=request_id, method=method, params=params)
        for line in self._replies:
            match _message(line):
                case {"id": answered, "result": result} if answered == request_id:
                    return result
                case {"error": {"message": message}}:
                    raise Refusal(f"{method} failed: {message}")
        self._errors.seek(0)
        said = self._errors.read().decode(errors="replace").strip()
        cause = said.splitlines()[-1:] if said.startswith("Traceback") else said.splitlines()[:1]
        raise Refusal(": ".join([f"no answer to {method}", *cause]))

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """The structured answer of a tool."""
        result = self.request("tools/call", name=tool, arguments=arguments)
        if result.get("isError"):
            raise Refusal(f"{tool} failed: {result['content'][0]['text']}")
        return result["structuredContent"]


@contextmanager
def mcp_session(
    name: str, command: Sequence[str], folder: Path, environment: Mapping[str, str]
) -> Iterator[McpClient]:
    """Start the server and shake hands as the client `name`. A server that hangs is killed."""
    pipe = subprocess.PIPE
    with tempfile.TemporaryFile() as errors:
        server = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=pipe, stdout=pipe, stderr=errors
        )
        watchdog = threading.Timer(_SESSION_SECONDS, server.kill)
        watchdog.start()
        try:
            assert server.stdin and server.stdout
            client = McpClient(server.stdin, server.stdout, errors)
            client.request(
                "initialize",
                protocolVersion="2025-11-25",
                capabilities={},
                clientInfo={"name": name, "version": VERSION},
            )
            client.send(method="notifications/initialized")
            yield client
        finally:
            server.communicate()
            watchdog.cancel()


def _message(line: bytes) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        raise Refusal(f"the server printed {line[:80]!r}, which is not JSON-RPC") from None
