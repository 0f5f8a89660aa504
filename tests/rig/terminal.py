"""A real host in a terminal, by way of tmux."""

import json
import re
import shlex
import subprocess
import time
from pathlib import Path

from rig.hosts import HOSTS
from rig.model import Model
from rig.running import Launch, isolated
from rig.scenes import claude_code
from rig.script import Call, Say

_PAUSE_SECONDS, _DEADLINE_SECONDS = 0.6, 120


class Terminal:
    """Runs `argv` for the length of a `with` block."""

    def __init__(self, argv, folder, env):
        self._env, self._socket = env | {"TERM": "xterm"}, Path.home() / f"tmux-{id(self)}"
        self._tmux("new-session", "-d", "-x", "160", "-y", "50", "-c", folder, shlex.join(argv))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._tmux("kill-server")

    def press(self, *keys):
        """With a person's pauses: hosts take keys that come at once for pasted text."""
        for key in keys:
            time.sleep(_PAUSE_SECONDS)
            self._tmux("send-keys", key)

    def type(self, line):
        if line.startswith("!"):  # It counts only as a key of its own.
            self.press("!")
        text = line.removeprefix("!")
        time.sleep(_PAUSE_SECONDS)
        self._tmux("send-keys", "-l", text)
        self.wait_for(re.escape(text))
        self.press("Enter")

    def screen(self):
        return self._tmux("capture-pane", "-p")

    def wait_for(self, pattern):
        self.wait_until(lambda: re.search(pattern, self.screen()))

    def wait_until(self, condition):
        deadline = time.monotonic() + _DEADLINE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.screen()
            time.sleep(0.2)

    def _tmux(self, *argv):
        command = ["tmux", "-S", self._socket, *argv]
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
    else:
        launch.merge_settings(claude_code.SETTINGS)


def _fetch_the_pack(request):
    """In a terminal, a host also asks for a title, at any moment."""
    if "UNFINISHED" in json.dumps(request) or "mem_checkpoint" not in json.dumps(request):
        return Say("Carrying on.")
    return Call("mem_context_pack")
