"""Watching, killing and talking to a scratch user's daemon."""

import json
import os
import signal
import sqlite3
import sys
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from agent_mem_bridge.client import Client
from agent_mem_bridge.connection import try_connect
from agent_mem_protocol import VERSION, WIRE_VERSION, locks
from agent_mem_protocol.framing import LineBuffer, frame, unframe
from support.waiting import wait_for

META = "io.modelcontextprotocol/"
MODERN = {f"{META}protocolVersion": "2026-07-28", f"{META}clientCapabilities": {}}


def repository(user, name):
    folder = user.home / "code" / name
    (folder / ".git").mkdir(parents=True)
    (folder / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    return folder


def command(user, method, /, **arguments):
    """One call to the running daemon, without the cost of a new process."""
    with Client(str(user.data), may_start=False, timeout=60) as client:
        return client.call(method, **arguments)


def health(user):
    return command(user, "mem_health_runtime")


def is_running(user):
    return locks.daemon_is_alive(str(user.data))


def daemon_pid(user):
    return wait_for(lambda: is_running(user) and locks.recorded_pid(str(user.data)))


def kill_daemon(user):
    pid = daemon_pid(user)
    os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    wait_for(lambda: not is_running(user) or locks.recorded_pid(str(user.data)) != pid)


def stop_daemon(user):
    command(user, "stop")
    wait_for(lambda: not is_running(user))


@contextmanager
def frozen_daemon(user):
    pid = daemon_pid(user)
    os.kill(pid, signal.SIGSTOP)
    try:
        yield pid
    finally:
        if is_running(user) and locks.recorded_pid(str(user.data)) == pid:
            os.kill(pid, signal.SIGCONT)


def daemon_log(user):
    return (user.data / "logs" / "daemon.log").read_text("utf-8")


def starts(user):
    return daemon_log(user).count("started as process")


def process_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def is_gone(pid):
    try:
        return process_status(pid)["State"].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def children(pid, named):
    """Those with this in their command line."""
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in listing.read_text().split():
                if named.encode() in Path(f"/proc/{child}/cmdline").read_bytes():
                    found.append(int(child))
    return found


def open_files(pid):
    return [os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").iterdir()]


def query(database, sql):
    """Reads beside the daemon, so that asking is not a call to it."""
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
        return [row[0] for row in connection.execute(sql)]


def snapshot_labels(user):
    return [act["body"]["label"] for act in user.exported("act") if "label" in act["body"]]


def message(request_id, method, /, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


class Wire:
    """A connection that speaks the bridge's side of the wire by hand."""

    def __init__(self, user, folder, /, **fields):
        hello = {"wire": WIRE_VERSION, "version": VERSION, "id": os.urandom(8).hex(), "pid": 1}
        hello |= {"kind": "mcp", "python_hex": "", "cwd_hex": os.fsencode(folder).hex(), **fields}
        self.connection = try_connect(str(user.data))
        self.connection.send(json.dumps(hello).encode() + b"\n")
        self._lines = LineBuffer(sys.maxsize)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def ask(self, tag, request):
        """The tag and body of the reply, or of the refusal."""
        self.connection.send(frame(tag, json.dumps(request).encode()))
        return self.reply()

    def reply(self):
        while data := self.connection.receive():
            if replies := [reply for reply in map(unframe, self._lines.feed(data)) if reply[0]]:
                return replies[0]
        raise AssertionError("the daemon closed the connection")


class Transcript:
    """A Qwen Code transcript that is captured live."""

    def __init__(self, user, folder, session="0a0a0a0a-0000-4000-8000-000000000001"):
        root = user.home / ".qwen" / "projects"
        self.path = root / "shop" / "chats" / f"{session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._common = {"sessionId": session, "cwd": str(folder)}
        user.configure(f"[capture.hosts]\nqwen-code = '{root}'\n")

    def turn(self, prompt, reply="Noted."):
        """Its lines."""
        now = datetime.now(UTC).isoformat()
        records = (
            {"uuid": os.urandom(8).hex(), "timestamp": now, "type": kind, **self._common}
            | {"message": {"parts": [{"text": text}]}}
            for kind, text in (("user", prompt), ("assistant", reply))
        )
        return "".join(json.dumps(record) + "\n" for record in records).encode()

    def append(self, data):
        with self.path.open("ab") as file:
            file.write(data)

    def say(self, prompt, reply="Noted."):
        self.append(self.turn(prompt, reply))
