"""A real host in a terminal, by way of tmux."""

import json
import shlex
import subprocess
import time
from pathlib import Path

from rig.hosts import HOSTS, KEY
from rig.model import Model
from rig.running import Launch, isolated
from rig.script import Call, Say


class Terminal:
    """Runs `argv` for the length of a `with` block."""

    def __init__(self, argv, folder, env):
        self._env = env | {"TERM": "xterm"}
        self._tmux("new-session", "-d", "-x", "160", "-y", "50", "-c", folder, shlex.join(argv))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._tmux("kill-server")

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def wait_for(self, text):
        deadline = time.monotonic() + 120
        while text not in (screen := self._tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.2)

    def _tmux(self, *argv):
        command = ["tmux", "-S", Path.home() / "tmux", *argv]
        return subprocess.run(command, env=self._env, capture_output=True, text=True).stdout


def continue_in_a_terminal(host, user, project):
    """Types `agent-mem continue` and picks the host. Returns all that its model was sent."""
    return isolated(user, _continue, host, project)


def _continue(name, project):
    host = HOSTS[name]
    with Model(host, [_fetch_the_pack] * 10) as model:
        launch = Launch(host, model, project)
        _skip_first_run(name, launch, project)
        argv = ["agent-mem", "continue", "--", *launch.words(host.flags)]
        with Terminal(argv, project, launch.env) as terminal:
            terminal.wait_for(f"1. {name}")
            terminal.press("Enter")
            terminal.wait_for("Carrying on.")
    return json.dumps(model.requests)


def _skip_first_run(name, launch, project):
    if name == "codex":
        with (Path.home() / ".codex/config.toml").open("a") as config:
            config.write(f'\n[projects."{project}"]\ntrust_level = "trusted"\n')
        return
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]]},
        "projects": {"$project": {"hasTrustDialogAccepted": True}},
    }
    launch.merge_settings({".claude.json": state})


def _fetch_the_pack(request):
    """In a terminal, a host also asks for a title, at any moment."""
    if "UNFINISHED" in json.dumps(request) or "mem_checkpoint" not in json.dumps(request):
        return Say("Carrying on.")
    return Call("mem_context_pack")
