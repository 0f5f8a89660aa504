"""Calling the method table directly, as the person. The command line and `notify` use it."""

import json
from queue import Empty, SimpleQueue
from typing import Any

from agent_mem_bridge.link import Link
from agent_mem_protocol.errors import UNAVAILABLE_CODE, Refusal, Unavailable


class Client(Link):
    """One call at a time. After a timeout it must not be used again."""

    def __init__(self, home: str, may_start: bool = True, timeout: float | None = None) -> None:
        super().__init__(home, '"kind":"cli"', may_start)
        self._timeout = timeout
        self._replies: SimpleQueue[dict[str, Any]] = SimpleQueue()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, method: str, /, **arguments: Any) -> dict[str, Any]:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": arguments}
        self.send(json.dumps(request).encode())
        try:
            reply = self._replies.get(timeout=self._timeout)
        except Empty:
            raise Unavailable(
                f"the daemon did not answer in {self._timeout} s; run `agent-mem-daemon restart`"
            ) from None
        if error := reply.get("error"):
            raise (Unavailable if error["code"] == UNAVAILABLE_CODE else Refusal)(error["message"])
        result: dict[str, Any] = reply["result"]
        return result

    def on_reply(self, reply: bytes) -> None:
        self._replies.put(json.loads(reply))

    def on_failure(self, request: bytes, reason: str) -> None:
        self._replies.put({"error": {"code": UNAVAILABLE_CODE, "message": reason}})
