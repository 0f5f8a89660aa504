"""A person with an empty home folder, who drives the installed commands."""

import itertools
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from support.agent import Agent

SCRIPTS = sysconfig.get_path("scripts")
NO_SERVICE_MANAGER = str(Path(__file__).parents[1] / "rig" / "no_service_manager")


def scratch_environment(home):
    path = dict.fromkeys([NO_SERVICE_MANAGER, SCRIPTS, *os.environ["PATH"].split(os.pathsep)])
    environment = {"PATH": os.pathsep.join(path), "HOME": str(home), "LANG": "C.UTF-8"}
    if sys.platform == "win32":
        environment |= {"USERPROFILE": str(home), "SYSTEMROOT": os.environ["SYSTEMROOT"]}
    return environment


class User:
    def __init__(self, home):
        self.home = home
        self.data = home / ".agent-mem"
        self.env = scratch_environment(home)
        self._turn_ids = itertools.count(1)

    @classmethod
    @contextmanager
    def new(cls):
        with tempfile.TemporaryDirectory(prefix="am-") as folder:
            user = cls(Path(folder).resolve())
            try:
                yield user
            finally:
                if user.data.exists() or "AGENT_MEM_HOME" in user.env:
                    user.run("agent-mem-daemon", "stop", check=False)

    def run(self, *argv, stdin="", cwd=None, check=True, timeout=120):
        done = subprocess.run(
            [str(part) for part in argv],
            input=stdin,
            cwd=cwd or self.home,
            env=self.env,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        assert not (check and done.returncode), f"{argv}: {done.stdout}{done.stderr}"
        return done

    def json(self, *argv, cwd=None):
        """The result of `agent-mem ARGV --json`."""
        done = self.run("agent-mem", *argv, "--json", cwd=cwd, check=False)
        assert done.returncode in (0, 1) and done.stdout, f"{argv}: {done.stderr}"
        return json.loads(done.stdout)

    def status(self):
        return json.loads(self.run("agent-mem-daemon", "status", "--json").stdout)

    def git(self, folder, *argv):
        identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
        return self.run("git", *identity, *argv, cwd=folder).stdout

    def project(self, name):
        folder = self.home / "code" / name
        folder.mkdir(parents=True)
        self.git(folder, "init", "-q", "-b", "main")
        return folder

    def configure(self, text):
        self.data.mkdir(mode=0o700, exist_ok=True)
        (self.data / "config.toml").write_text(text, encoding="utf-8")

    def event(self, folder, prompt="", reply="Noted.", *, ago=None, **fields):
        """A generic event. An empty reply makes it a turn in progress."""
        return {
            "runtime": "codex",
            "session_id": f"{folder}",
            "turn_id": str(next(self._turn_ids)),
            "timestamp": (datetime.now(UTC) - (ago or timedelta())).isoformat(),
            "cwd": str(folder),
            "input_messages": [prompt] if prompt else [],
            "assistant_message": reply,
            **fields,
        }

    def ingest(self, *events):
        lines = "".join(json.dumps(event) + "\n" for event in events)
        return self.run("agent-mem", "ingest", "-", stdin=lines)

    def say(self, folder, prompt="", reply="Noted.", **fields):
        """Store one turn."""
        event = self.event(folder, prompt, reply, **fields)
        self.ingest(event)
        return event

    def agent(self, folder, *flags, **options):
        """An MCP client on a real bridge started in `folder`."""
        return Agent(["agent-mem-bridge", *flags], folder, self.env, **options)

    def stored_bytes(self):
        """Everything in every file of the data folder."""
        return b"\0".join(path.read_bytes() for path in self.data.rglob("*") if path.is_file())
