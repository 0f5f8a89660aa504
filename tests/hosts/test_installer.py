"""deploy/install.py. Its pip step needs a package index, so a stand-in links this environment."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

from support.platforms import posix_only
from support.user import NO_SERVICE_MANAGER, SCRIPTS

pytestmark = [pytest.mark.processes, posix_only]


@pytest.fixture
def install(user, monkeypatch):
    path = Path(__file__).parents[2] / "deploy" / "install.py"
    spec = importlib.util.spec_from_file_location("install", path)
    installer = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(installer)

    def link_environment(environment):
        if not environment.exists():
            environment.parent.mkdir(parents=True)
            environment.symlink_to(Path(SCRIPTS).parent)

    def run(*flags):
        monkeypatch.setattr(sys, "argv", ["install.py", *flags])
        return installer.main()

    monkeypatch.setattr(installer, "install_package", link_environment)
    monkeypatch.setenv("HOME", str(user.home))
    monkeypatch.setenv("PATH", NO_SERVICE_MANAGER)
    return run


def test_with_no_host_it_runs_smoke_and_says_how_to_extend_path(user, install, capfd):
    assert install("--yes") == 0

    shown = capfd.readouterr().out
    assert "Smoke test passed" in shown
    assert f'export PATH={user.home}/.local/bin:"$PATH"' in shown
    commands = ["agent-mem", "agent-mem-bridge", "agent-mem-daemon"]
    assert sorted(os.listdir(user.home / ".local" / "bin")) == commands


def test_with_a_host_but_no_consent_it_changes_no_settings(user, install, capfd):
    (user.home / ".codex").mkdir()

    assert install("--exclude", "my work") == 0

    assert "agent-mem setup --exclude 'my work'" in capfd.readouterr().out
    assert os.listdir(user.home / ".codex") == []


def test_flags_reach_setup_and_a_second_run_restarts_the_daemon(user, install):
    (user.home / ".codex").mkdir()

    assert install("--yes", "--no-service") == 0
    config, pid = (user.home / ".codex" / "config.toml").read_text(), user.status()["pid"]
    assert install("--yes", "--no-service") == 0

    assert "agent-mem-bridge" in config
    assert (user.home / ".codex" / "config.toml").read_text() == config
    assert user.status()["pid"] != pid


def test_a_command_from_elsewhere_is_not_overwritten(user, install):
    other = user.home / "agent-mem"
    other.write_text("someone else's")

    with pytest.raises(SystemExit, match="another installation"):
        install("--bin-dir", str(user.home))
    assert other.read_text() == "someone else's"
