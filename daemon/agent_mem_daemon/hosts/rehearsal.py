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

from agent_mem_daemon.hosts.launcher import BRIDGE, launcher
from agent_mem_daemon.hosts.mcp_client import McpClient, mcp_session
from agent_mem_protocol.errors import Refusal

_RULE = "never log card numbers"
_TASK = "write the refund migration"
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


def _leave_work(stage: _Stage, say: Callable[[str], None]) -> None:
    say("1. The first agent works on refunds, records a decision and stops with a task open.")
    turn = {
        "runtime": "first-agent",
        "session_id": "smoke",
        "turn_id": "1",
        "timestamp": datetime.now(UTC).isoformat(),
        "cwd": str(stage.project),
        "input_messages": [f"Objective: add refunds to the shop\nConstraint: {_RULE}"],
        "assistant_message": f"The refund endpoint is in place.\nPending: {_TASK}",
    }
    stage.run("agent-mem", "ingest", "-", stdin=json.dumps(turn) + "\n")
    with stage.agent("first-agent") as agent:
        agent.call("mem_note_create", text=_DECISION, type="decision")


def _take_over(stage: _Stage, say: Callable[[str], None]) -> None:
    with stage.agent("second-agent") as agent:
        pack = agent.call("mem_context_pack")["text"]
        say("2. The second agent calls mem_context_pack and is told:\n")
        say(textwrap.indent(pack, "     ") + "\n")
        for fact in (_RULE, _TASK, _DECISION):
            _expect(fact.lower() in pack.lower(), f"the pack lacks {fact!r}")

        verdict = agent.call("mem_completion_check")
        _expect(not verdict["done"], "the completion check overlooked the open task")
        say(f"3. It may not claim to be done: {', '.join(verdict['reasons'])}.")

        pending = [item["id"] for item in agent.call("mem_open_work")["pending_items"]]
        agent.call("mem_item_update", ids=pending, status="done", reason="migration written")
        verdict = agent.call("mem_completion_check")
        _expect(verdict["done"], f"the finished work is still held open: {verdict['reasons']}")
        say("4. It finishes the task and marks it done. Now the completion check agrees.")


def _expect(holds: bool, failure: str) -> None:
    if not holds:
        raise Refusal(f"smoke test failed: {failure}")
