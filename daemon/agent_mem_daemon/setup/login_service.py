"""Starting the daemon at login. Clients start it on demand anyway; this only keeps it warm."""

import getpass
import os
import re
import shutil
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

from agent_mem_daemon.files import replace_file
from agent_mem_daemon.hosts.settings.launcher import launcher
from agent_mem_protocol.errors import Refusal

_TIMEOUT_SECONDS = 30
_BOOTSTRAP_RETRIES = 10


class LoginService(ABC):
    manager: str
    program: str
    probe: tuple[str, ...]  # Arguments that succeed only when the manager can be reached.
    encoding = "utf-8"

    def __init__(self, home: Path) -> None:
        self.home = home

    @property
    @abstractmethod
    def path(self) -> Path: ...

    @abstractmethod
    def definition(self) -> str: ...

    @abstractmethod
    def _enable(self, changed: bool) -> None: ...

    @abstractmethod
    def _disable(self) -> None: ...

    def is_available(self) -> bool:
        return self._succeeds(*self.probe)

    def is_current(self) -> bool:
        return self.path.exists() and self.path.read_bytes() == self._content()

    def install(self) -> None:
        if not self.is_available():
            raise Refusal(
                f"No service manager: {self.manager} is not available here, so no login service "
                "was installed. None is needed: the daemon starts when an agent first calls it."
            )
        changed = not self.is_current()
        if changed:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(self.path, self._content(), new_mode=0o644)
        self._enable(changed)

    def uninstall(self) -> bool:
        """Whether there was a service to remove."""
        if not self.path.exists():
            return False
        self._disable()
        self.path.unlink(missing_ok=True)
        return True

    def _content(self) -> bytes:
        return self.definition().encode(self.encoding)

    def _daemon_command(self) -> list[str]:
        return [launcher("agent-mem-daemon"), "start", "--foreground", "--home", str(self.home)]

    def _run(self, *arguments: str) -> None:
        command = " ".join([self.program, *arguments])
        program = shutil.which(self.program)
        if program is None:
            raise Refusal(f"{self.program} is not on PATH")
        try:
            subprocess.run(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
                check=True,
            )
        except subprocess.TimeoutExpired:
            raise Refusal(f"`{command}` did not finish in {_TIMEOUT_SECONDS} seconds") from None
        except subprocess.CalledProcessError as error:
            raise Refusal(f"`{command}` failed: {(error.stderr or error.stdout).strip()}") from None

    def _succeeds(self, *arguments: str) -> bool:
        try:
            self._run(*arguments)
        except Refusal:
            return False
        return True


class SystemdUnit(LoginService):
    manager = "a systemd user session"
    program = "systemctl"
    probe = ("--user", "show", "--property=Version")

    @property
    def path(self) -> Path:
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return config / "systemd" / "user" / "agent-mem.service"

    def definition(self) -> str:
        escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "%": "%%"})
        command = self._daemon_command()
        if re.search(r"[\"'\\\n]", command[0]):  # systemd allows these only in arguments.
            command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
        words = (f'"{word.translate(escapes)}"' for word in command)
        return _fill("systemd.service", command=" ".join(words))

    def _enable(self, changed: bool) -> None:
        if changed:
            self._run("--user", "daemon-reload")
        self._run("--user", "enable", "--now", self.path.name)

    def _disable(self) -> None:
        self._succeeds("--user", "disable", "--now", self.path.name)
        # Without a session to ask, as over ssh, the link would be left dangling.
        (self.path.parent / "default.target.wants" / self.path.name).unlink(missing_ok=True)


class LaunchAgent(LoginService):
    manager = "a launchd desktop session"
    program = "launchctl"
    label = "local.agent-mem"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self._domain = f"gui/{os.getuid()}"  # type: ignore[attr-defined,unused-ignore]
        self.probe = ("print", self._domain)

    @property
    def path(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self.label}.plist"

    def definition(self) -> str:
        strings = (f"<string>{escape(word)}</string>" for word in self._daemon_command())
        return _fill("launchd.plist", label=self.label, arguments="\n    ".join(strings))

    def _enable(self, changed: bool) -> None:
        if changed:
            self._disable()
        if changed or not self._succeeds("print", f"{self._domain}/{self.label}"):
            bootstrap = ("bootstrap", self._domain, str(self.path))
            # It fails for some seconds after `bootout`, while the old job winds down.
            for _ in range(_BOOTSTRAP_RETRIES):
                if self._succeeds(*bootstrap):
                    return
                time.sleep(1)
            self._run(*bootstrap)

    def _disable(self) -> None:
        self._succeeds("bootout", f"{self._domain}/{self.label}")


class LogonTask(LoginService):
    manager = "Task Scheduler"
    program = "schtasks"
    probe = ("/Query",)
    encoding = "utf-16"

    @property
    def path(self) -> Path:
        return self.home / "logon-task.xml"

    def definition(self) -> str:
        # The agent-mem-daemon command would open a console window at every logon.
        windowless = Path(sys.executable).with_name("pythonw.exe")
        arguments = ["-P", "-m", "agent_mem_daemon.server", "--home", str(self.home)]
        return _fill(
            "logon-task.xml",
            user=escape(self._user()),
            program=escape(f'"{windowless}"'),
            arguments=escape(subprocess.list2cmdline(arguments)),
        )

    def _enable(self, changed: bool) -> None:
        self._run("/Create", "/F", "/TN", self._task_name(), "/XML", str(self.path))
        self._run("/Run", "/TN", self._task_name())

    def _disable(self) -> None:
        self._succeeds("/Delete", "/F", "/TN", self._task_name())

    def _task_name(self) -> str:
        return f"agent-mem-{getpass.getuser()}"  # All users' tasks share one namespace.

    def _user(self) -> str:
        domain = os.environ.get("USERDOMAIN")
        return f"{domain}\\{getpass.getuser()}" if domain else getpass.getuser()


def login_service(home: Path) -> LoginService:
    kinds: dict[str, type[LoginService]] = {"darwin": LaunchAgent, "win32": LogonTask}
    return kinds.get(sys.platform, SystemdUnit)(home)


def _fill(template: str, **values: str) -> str:
    text = files("agent_mem_deploy").joinpath(template).read_text(encoding="utf-8")
    return Template(text).substitute(values)
