"""A small MCP client on a server's stdio."""

import itertools
import json
import subprocess


class Agent:
    def __init__(self, argv, cwd, env, *, version="2025-11-25", name="test"):
        """With `version=None` it sends no handshake."""
        self.process = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._ids = itertools.count(1)
        if version:
            self.greeting = self.request(
                "initialize",
                protocolVersion=version,
                capabilities={},
                clientInfo={"name": name, "version": "1"},
            )
            self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.process.communicate(timeout=10)
        finally:
            self.process.kill()

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self):
        line = self.process.stdout.readline()
        assert line, "the server exited"
        return json.loads(line)

    def start(self, method, /, **params):
        """Send a request without waiting; return its id."""
        request_id = next(self._ids)
        self.send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        return request_id

    def request(self, method, /, **params):
        """The whole JSON-RPC reply."""
        request_id = self.start(method, **params)
        reply = self.receive()
        assert reply.get("id") == request_id, reply
        return reply

    def result(self, tool, /, **arguments):
        reply = self.request("tools/call", name=tool, arguments=arguments)
        assert "result" in reply, reply
        return reply["result"]

    def call(self, tool, /, **arguments):
        """The structured answer of a call that must succeed."""
        result = self.result(tool, **arguments)
        assert not result.get("isError"), result
        return result["structuredContent"]

    def refusal(self, tool, /, **arguments):
        """The message of a call that must fail."""
        result = self.result(tool, **arguments)
        assert result.get("isError"), result
        return result["content"][0]["text"]

    def open_summaries(self, **arguments):
        work = self.call("mem_open_work", **arguments)
        return [
            i["summary"] for key in ("pending_items", "blockers", "dod_missing") for i in work[key]
        ]
