"""The scripted model: one server on loopback that speaks every protocol in `wires/`."""

import json
import re
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig.script import Call, Say, ScriptError, Shell, UsageLimit, find_tool
from rig.wires import chat, gemini, messages, responses

SIDE_ANSWER = Say("<state_snapshot>The tax is half done.</state_snapshot>")


class Model(ThreadingHTTPServer):
    """Serves `steps` for the length of a `with` block. A step may be a function of the request.

    A request that matches the pattern `aside` is a side job, though it offers tools.
    """

    def __init__(self, host, steps, aside=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps = deque(steps)
        self.requests = []  # The bodies of the agent loop's requests.
        self.results = []  # The tool results in the latest of them.
        self.problems = []
        self._shell, self._aside = host.shell, aside
        self._step = self._searched_for = None
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, wire, body):
        """The status and the content of the response."""
        # Side jobs, such as titles, offer no tool, or just one that carries their answer.
        if len(wire.tools(body)) <= 1 or (self._aside and re.search(self._aside, json.dumps(body))):
            return 200, wire.answer(SIDE_ANSWER, body)
        with self._lock:
            self.requests.append(body)
            self.results = wire.results(body)
            try:
                step = self._next_step(body, wire.tools(body))
                if isinstance(step, UsageLimit):
                    return 429, wire.LIMIT
                return 200, wire.answer(step, body)
            except ScriptError as error:
                self.problems.append(str(error))
                return 200, wire.answer(Say("The script failed."), body)

    def _next_step(self, body, tools):
        if self.steps:
            self._step = self.steps.popleft()
        elif not isinstance(self._step, UsageLimit):
            raise ScriptError("the host asked for more steps than the script has")
        step = self._step(body) if callable(self._step) else self._step
        if isinstance(step, Shell):
            return self._shell(step.command)._replace(text=step.text)
        # Claude Code defers some of its tools, and those of a server that was slow to start.
        is_deferred = isinstance(step, Call) and not find_tool(tools, step.tool)
        if is_deferred and "ToolSearch" in tools and step is not self._searched_for:
            self._searched_for = step
            self.steps.appendleft(step)
            return Call("ToolSearch", {"query": step.tool, "max_results": 1})
        return step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        for wire in (chat, gemini, messages, responses):
            if re.search(wire.PATH, path):
                # Gemini asks for a stream in the path, and the others in the body.
                body = {"stream": ":stream" in path} | json.loads(raw)
                return self._send(*self.server.answer(wire, body))
        return self.send_error(404)

    def _send(self, status, content):
        is_stream = isinstance(content, list)
        data = ("".join(map(_event, content)) if is_stream else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("x-should-retry", "false")
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.send_error(404)

    def log_message(self, *_):
        pass


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
