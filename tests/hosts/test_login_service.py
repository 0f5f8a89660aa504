"""The service definitions, read by their formats' own parsers, and stand-in service managers."""

import os
import plistlib
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from agent_mem_daemon.setup import login_service
from agent_mem_daemon.setup.login_service import LaunchAgent, LogonTask, SystemdUnit
from support.platforms import linux_only, posix_only

pytestmark = [pytest.mark.processes, posix_only]
AWKWARD = "my 100%h $HOME & <co>"


@pytest.fixture
def daemon_program(tmp_path, monkeypatch):
    program = tmp_path / AWKWARD / "agent-mem-daemon"
    program.parent.mkdir()
    program.touch(0o755)
    monkeypatch.setattr(login_service, "launcher", lambda name: str(program))
    return program


@pytest.fixture
def manager_calls(user, monkeypatch):
    """Puts first on PATH managers that agree to everything. Returns what they were asked."""
    folder, log = user.home / "managers", user.home / "managers" / "log"
    folder.mkdir()
    log.touch()
    for name in ("systemctl", "launchctl", "schtasks"):
        (folder / name).write_text(f'#!/bin/sh\necho "$*" >> "{log}"\n')
        (folder / name).chmod(0o755)
    user.env["PATH"] = f"{folder}:{user.env['PATH']}"
    for name in ("PATH", "HOME"):
        monkeypatch.setenv(name, user.env[name])
    return lambda: log.read_text().splitlines()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")
def test_systemd_accepts_the_unit_and_finds_its_program(tmp_path, daemon_program):
    unit = tmp_path / "agent-mem.service"
    unit.write_text(SystemdUnit(Path("/data", AWKWARD)).definition())
    environment = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}

    def verify(**variables):
        command = ["systemd-analyze", "verify", "--user", unit]
        return subprocess.run(command, env=environment | variables, capture_output=True, text=True)

    verified = verify()
    assert verified.returncode == 0 and unit.name not in verified.stderr, verified.stderr
    as_parsed = verify(SYSTEMD_LOG_LEVEL="debug").stdout.replace("\\$", "$")
    assert f'--home "/data/{AWKWARD}"' in as_parsed
    daemon_program.unlink()
    assert verify().returncode != 0


def test_the_launch_agent_restarts_only_after_a_failure(daemon_program):
    home = Path("/data", AWKWARD)

    agent = plistlib.loads(LaunchAgent(home).definition().encode())

    command = [str(daemon_program), "start", "--foreground", "--home", str(home)]
    assert agent["ProgramArguments"] == command
    assert agent["KeepAlive"] == {"SuccessfulExit": False}


def test_the_logon_task_has_no_console_and_no_time_limit(user, manager_calls):
    service = LogonTask(user.home / AWKWARD)

    service.install()

    task = ElementTree.parse(service.path)
    assert task.findtext(".//{*}Command").endswith('pythonw.exe"')
    assert task.findtext(".//{*}Arguments").endswith(f'--home "{service.home}"')
    assert task.findtext(".//{*}ExecutionTimeLimit") == "PT0S"
    assert manager_calls()[1].endswith(f"/XML {service.path}")


@pytest.mark.parametrize(
    ("kind", "start", "stop"),
    [
        (SystemdUnit, "--user enable --now", "--user disable --now"),
        (LaunchAgent, "bootstrap gui/", "bootout gui/"),
        (LogonTask, "/Run", "/Delete"),
    ],
)
def test_install_then_uninstall(user, manager_calls, kind, start, stop):
    service = kind(user.data)

    service.install()
    assert service.is_current() and manager_calls()[-1].startswith(start)

    assert service.uninstall()
    assert not service.path.exists() and manager_calls()[-1].startswith(stop)
    assert not service.uninstall()


@linux_only
def test_setup_installs_the_service_and_remove_takes_it_with_the_last_host(user, manager_calls):
    unit = user.home / ".config/systemd/user/agent-mem.service"

    user.run("agent-mem", "setup", "--yes", "--host", "codex", "--host", "qwen-code")
    assert unit.read_text() == user.run("agent-mem-daemon", "install", "--print").stdout

    user.run("agent-mem", "setup", "--remove", "--host", "codex")
    assert unit.exists()
    user.run("agent-mem", "setup", "--remove", "--host", "qwen-code")
    assert not unit.exists()


def test_without_a_service_manager_install_says_so_and_setup_succeeds(user):
    refused = user.run("agent-mem-daemon", "install", check=False)
    assert refused.returncode == 2 and "No service manager" in refused.stderr
    assert list(user.home.iterdir()) == []

    assert "No service manager" in user.run("agent-mem", "setup", "--yes", "--host=codex").stdout


@pytest.mark.parametrize("program", ["systemctl", "launchctl", "schtasks"])
def test_the_suite_cannot_reach_a_real_service_manager(user, program):
    for path in (user.env["PATH"], os.environ["PATH"]):
        assert Path(shutil.which(program, path=path)).parent.name == "no_service_manager"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")
def test_systemd_accepts_a_program_whose_path_has_a_quote_or_a_backslash(tmp_path, monkeypatch):
    monkeypatch.setattr(login_service, "launcher", lambda name: f'/opt/o\'neil \\ "x"/{name}')
    unit = tmp_path / "agent-mem.service"
    unit.write_text(SystemdUnit(Path("/data")).definition())
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
