"""A scripted handoff between two agents, through the installed commands."""

import json
import os
import subprocess
import tempfile
import textwrap
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path

from agent_mem_daemon.hosts.settings.launcher import BRIDGE, launcher
from agent_mem_daemon.setup.mcp_client import McpClient, mcp_session
from agent_mem_protocol.errors import Refusal

_REQUEST = "Add partial refunds to the shop."
_RULE = "Never log card numbers."
_FAILURE = "test_refund_tax"
_DECISION = "Store amounts as integer cents"


class _Stage:
    """A scratch data folder and one project."""

    def __init__(self, folder: Path) -> None:
        self.project = folder / "shop"
        self.project.mkdir()
        # A new data folder has capture off, so no transcript of the user's is read.
        self._environment = os.environ | {"AGENT_MEM_HOME": str(folder / "memory")}

    def run(self, command: str, *arguments: str, stdin: str = "") -> None:
        done = subprocess.run(
            [launcher(command), *arguments],
            input=stdin,
            env=self._environment,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        _expect(done.returncode == 0, f"`{command} {arguments[0]}` said: {done.stderr.strip()}")

    def agent(self, name: str) -> AbstractContextManager[McpClient]:
        return mcp_session(name, [launcher(BRIDGE)], self.project, self._environment)


def rehearse(say: Callable[[str], None]) -> None:
    """Play the handoff, telling each step. Raises Refusal at the first that goes wrong."""
    with tempfile.TemporaryDirectory(prefix="agent-mem-", ignore_cleanup_errors=True) as folder:
        stage = _Stage(Path(folder).resolve())
        try:
            _leave_work(stage, say)
            _take_over(stage, say)
        finally:
            stage.run("agent-mem-daemon", "stop")


def _turn(stage: _Stage, agent: str, prompt: str, reply: str, test_output: str | None) -> None:
    tests = {"command": "pytest -q 2>&1 | tail -3", "exit_code": 0, "output": test_output}
    work = [{"type": "edit", "path": "order.py"}, {"type": "command", **tests}]
    turn = {
        "runtime": agent,
        "session_id": agent,
        "turn_id": "1",
        "timestamp": datetime.now(UTC).isoformat(),
        "cwd": str(stage.project),
        "input_messages": [prompt],
        "assistant_message": reply,
        "tool_events": work if test_output else [],
    }
    stage.run("agent-mem", "ingest", "-", stdin=json.dumps(turn) + "\n")


def _leave_work(stage: _Stage, say: Callable[[str], None]) -> None:
    say("1. The first agent records a decision, and is cut off with a test failing.")
    red = f"FAILED test_order.py::{_FAILURE}\n1 failed, 41 passed in 0.31s"
    _turn(stage, "first-agent", f"{_REQUEST} {_RULE}", "", red)
    with stage.agent("first-agent") as agent:
        agent.call("mem_note_create", text=_DECISION, type="decision")
    _turn(stage, "second-agent", "Carry on.", "", None)


def _take_over(stage: _Stage, say: Callable[[str], None]) -> None:
    with stage.agent("second-agent") as agent:
        pack = agent.call("mem_context_pack")["text"]
        say('2. Told "carry on", the second agent calls mem_context_pack and gets:\n')
        say(textwrap.indent(pack, "     ") + "\n")
        for fact in ("UNFINISHED", _REQUEST, _RULE, _FAILURE, _DECISION):
            _expect(fact in pack, f"the pack lacks {fact!r}")

        verdict = agent.call("mem_completion_check")
        for reason in ("pending_items_open", "verification_failed"):
            _expect(reason in verdict["reasons"], f"the completion check lacks {reason}")
        say(f"3. It may not claim to be done: {', '.join(verdict['reasons'])}.")

        _turn(stage, "second-agent", "Carry on.", "Refunds work.", "42 passed in 0.30s")
        pending = [item["id"] for item in verdict["pending_items"]]
        agent.call("mem_item_update", ids=pending, status="done")
        verdict = agent.call("mem_completion_check")
        _expect(verdict["done"], f"the finished work is still held open: {verdict['reasons']}")
        say("4. It mends the test and settles the request. Now the completion check agrees.")


def _expect(holds: bool, failure: str) -> None:
    if not holds:
        raise Refusal(f"smoke test failed: {failure}")
