"""Codex's notify command. It never fails and never keeps Codex waiting."""

import json
import os
import sys
import threading
import time
from typing import Any

from agent_mem_bridge.client import Client
from agent_mem_protocol import locks
from agent_mem_protocol.errors import Refusal, Unavailable
from agent_mem_protocol.notify import MOST_SPOOLED, SPOOL, notify_event
from agent_mem_protocol.repository import is_excluded

_PATIENCE = 0.2


def notify(home: str, argument: str | None, sync_project_doc: bool) -> None:
    try:
        payload = json.loads(argument or sys.stdin.buffer.read())
        if not isinstance(payload, dict):
            raise ValueError("the payload is not a JSON object")
        event = notify_event(payload)
        arguments = {"event": event, "sync_project_doc": sync_project_doc}
        if event and not _delivered(home, arguments) and _is_wanted(home, event):
            _spool(home, arguments)
    except Exception as error:
        print(f"agent-mem: the turn was not kept: {error}", file=sys.stderr)


def _delivered(home: str, arguments: dict[str, Any]) -> bool:
    """Whether the daemon answered in time. A thread asks, since connecting can block."""
    settled = threading.Event()

    def deliver() -> None:
        try:
            Client(home, may_start=False).call("notify", **arguments)
        except Unavailable:
            return
        except Refusal as error:
            print(f"agent-mem: the turn was not kept: {error}", file=sys.stderr)
        settled.set()

    attempt = threading.Thread(target=deliver, daemon=True)
    attempt.start()
    attempt.join(_PATIENCE)
    return settled.is_set()


def _is_wanted(home: str, event: dict[str, Any]) -> bool:
    import tomllib

    try:
        with open(os.path.join(home, "config.toml"), encoding="utf-8-sig") as file:
            capture = tomllib.loads(file.read()).get("capture", {})
    except FileNotFoundError:
        capture = {}
    paused = any("end" not in pause for pause in capture.get("pauses", []))
    return not paused and not is_excluded(str(event["cwd"]), capture.get("exclude", []))


def _spool(home: str, arguments: dict[str, Any]) -> None:
    folder = os.path.join(home, SPOOL)
    for needed in (home, folder):
        os.makedirs(needed, mode=0o700, exist_ok=True)
    if len(os.listdir(folder)) >= MOST_SPOOLED:
        raise OSError(f"{folder} is full; run `agent-mem doctor`")
    path = os.path.join(folder, f"{time.time_ns()}-{os.getpid()}")
    try:
        with open(f"{path}.tmp", "w", encoding="ascii") as file:
            json.dump(arguments, file)
    except OSError:
        if os.path.exists(f"{path}.tmp"):
            os.unlink(f"{path}.tmp")
        raise
    os.replace(f"{path}.tmp", f"{path}.json")
    if not locks.daemon_is_alive(home):
        from agent_mem_bridge.launch import spawn

        spawn(home)
