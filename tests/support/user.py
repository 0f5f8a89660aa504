"""A person with an empty home folder, who drives the installed commands.

`User` starts a process for each command, and its daemon is one too. `InProcessUser` runs both in
the test's process, which is many times quicker.
"""

import itertools
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import threading
from contextlib import ExitStack, chdir, closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from click.testing import CliRunner

from agent_mem_bridge import launch
from agent_mem_daemon.cli import daemon, main
from agent_mem_daemon.hosts.settings.launcher import option_value
from agent_mem_protocol import locks
from agent_mem_protocol.endpoint import find_home
from agent_mem_protocol.notify import SPOOL
from support.agent import Agent
from support.in_process import Memory
from support.waiting import wait_for

SCRIPTS = sysconfig.get_path("scripts")
NO_SERVICE_MANAGER = str(Path(__file__).parents[1] / "rig" / "no_service_manager")
_COMMANDS = {"agent-mem": main.main, "agent-mem-daemon": daemon.main}
_OF_THE_TEST_RUN = ("AGENT_MEM_TEST_", "PYTEST_")


def scratch_environment(home):
    path = dict.fromkeys([NO_SERVICE_MANAGER, SCRIPTS, *os.environ["PATH"].split(os.pathsep)])
    environment = {"PATH": os.pathsep.join(path), "HOME": str(home), "LANG": "C.UTF-8"}
    if sys.platform == "win32":
        environment |= {"USERPROFILE": str(home), "SYSTEMROOT": os.environ["SYSTEMROOT"]}
    return environment


def use_environment(environment):
    """Make it this process's own. HOME is never absent meanwhile, since threads may read it."""
    os.environ.update(environment)
    for name in os.environ.keys() - environment.keys():
        if not name.startswith(_OF_THE_TEST_RUN):
            del os.environ[name]


class User:
    def __init__(self, home):
        self.home = home
        self.data = home / ".agent-mem"
        self.env = scratch_environment(home)
        self._turn_ids = itertools.count(1)

    @classmethod
    @contextmanager
    def new(cls):
        with (
            tempfile.TemporaryDirectory(prefix="am-") as folder,
            closing(cls(Path(folder).resolve())) as user,
        ):
            yield user

    def close(self):
        home = self.env.get("AGENT_MEM_HOME", str(self.data))
        CliRunner(catch_exceptions=False).invoke(daemon.main, ["stop", "--home", home])

    def run(self, *argv, stdin="", cwd=None, check=True, timeout=120):
        done = self._run([str(part) for part in argv], stdin, cwd or self.home, timeout)
        assert not (check and done.returncode), f"{argv}: {done.stdout}{done.stderr}"
        return done

    def _run(self, argv, stdin, cwd, timeout):
        pipes = {"input": stdin, "capture_output": True, "encoding": "utf-8"}
        return subprocess.run(argv, cwd=cwd, env=self.env, timeout=timeout, **pipes)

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

    def commit(self, folder, name="file", text=None):
        """Write one file and commit it. By default, no two folders get the same commit."""
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(str(folder) if text is None else text)
        self.git(folder, "add", "--", name)
        return self.git(folder, "commit", "-m", f"Write {name}")

    def set_up(self, *flags, check=True):
        return self.run("agent-mem", "setup", "--yes", "--no-service", *flags, check=check)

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

    def exported(self, kind):
        """The export's lines of one type."""
        lines = map(json.loads, self.run("agent-mem", "export", "-").stdout.splitlines())
        return [line for line in lines if line["type"] == kind]

    def stored_turns(self):
        return [line["turn"] for line in self.exported("turn")]

    def stored_prompts(self):
        return [turn["user"] for turn in self.stored_turns()]

    def stored_bytes(self):
        """Everything in every file of the data folder."""
        found = []
        for path in self.data.rglob("*"):
            with suppress(FileNotFoundError):  # The daemon may be replacing one.
                found += [path.read_bytes()] if path.is_file() else []
        return b"\0".join(found)


class InProcessUser(User):
    """Bridges, hooks and other programs are still processes, and reach the same daemon.

    The daemon shares the environment and the folder of the command that runs. A test of what it
    must not share, or of anything else about a process, is marked `processes`.
    """

    def __init__(self, home):
        super().__init__(home)
        self._closing = ExitStack()
        self._closing.callback(use_environment, dict(os.environ))
        self._closing.callback(super().close)  # A bridge may have started a daemon of its own.

    def close(self):
        self._closing.close()

    def agent(self, folder, *flags, **options):
        """The daemon comes first, since a bridge that finds none starts one as a process."""
        use_environment(self.env)
        home = find_home(option_value([str(flag) for flag in flags], "--home"))
        with patch.object(launch, "start", self._start_daemon):
            launch.connect_or_start(home).close()
        return super().agent(folder, *flags, **options)

    def status(self):
        """Without the pid, which is the test's own and must get no signal."""
        return {key: value for key, value in super().status().items() if key != "pid"}

    def _run(self, argv, stdin, cwd, timeout):
        if argv[0] not in _COMMANDS:
            done = super()._run(argv, stdin, cwd, timeout)
            if argv[:2] == ["agent-mem-bridge", "notify"] and any(self.data.glob(f"{SPOOL}/*")):
                # It leaves a daemon starting, which must not arrive after the test has ended.
                wait_for(lambda: locks.daemon_is_alive(str(self.data)))
            return done
        if threading.current_thread() is not threading.main_thread():
            _needs_processes()
        use_environment(self.env)
        with (
            chdir(cwd),
            patch.object(launch, "start", self._start_daemon),
            patch.object(os, "execv", _needs_processes),
        ):
            done = CliRunner(catch_exceptions=False).invoke(
                _COMMANDS[argv[0]], argv[1:], stdin, prog_name=argv[0]
            )
        return subprocess.CompletedProcess(argv, done.exit_code, done.stdout, done.stderr)

    def _start_daemon(self, home):
        self._closing.enter_context(closing(Memory(Path(home)))).listen()


def _needs_processes(*_):
    raise AssertionError("this needs a process of its own: mark the test `processes`")
