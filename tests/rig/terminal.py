"""Type `agent-mem continue` in tmux, pick the host, and see what its model is sent."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from rig.codex_claude import Call, MockModel, Say, hosts
from rig.play import ISOLATE, hosts_path


def continue_in_a_terminal(host, user, project):
    """All that the model was sent."""
    done = subprocess.run(
        [ISOLATE, sys.executable, "-m", __name__, host, user.home, project],
        cwd=Path(__file__).parents[1],
        env=user.env | {"PATH": os.pathsep.join([hosts_path(), user.env["PATH"]])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def _past_first_run(host, home, project):
    """As for someone who has used the host in this folder before."""
    if host == "codex":
        with (home / ".codex/config.toml").open("a") as config:
            config.write(f'\n[projects."{project}"]\ntrust_level = "trusted"\n')
        return
    state = json.loads((home / ".claude.json").read_text())
    state |= {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [hosts.DUMMY_KEY[-20:]]},
        "projects": {str(project): {"hasTrustDialogAccepted": True}},
    }
    (home / ".claude.json").write_text(json.dumps(state))


def _step(request):
    """In a terminal, a host also asks for a title, at any moment."""
    if "UNFINISHED" in json.dumps(request) or "mem_checkpoint" not in json.dumps(request):
        return Say("Carrying on.")
    return Call("mem_context_pack")


def _main(host, home, project):
    hosts.require_loopback_only()
    _past_first_run(host, home, project)
    with MockModel([_step] * 10) as model:
        keys = {"MOCK_API_KEY": hosts.DUMMY_KEY, **hosts.claude_env(model.url)}
        env = hosts.base_env(home) | keys | {"TERM": "xterm"}

        def tmux(*argv):
            command = ["tmux", "-S", home / "tmux", *argv]
            return subprocess.run(command, env=env, capture_output=True, text=True).stdout

        def wait_for(text):
            deadline = time.monotonic() + 60
            while text not in (screen := tmux("capture-pane", "-p")):
                assert time.monotonic() < deadline, screen
                time.sleep(0.2)

        flags = hosts.codex_flags(model.url) if host == "codex" else []
        line = shlex.join(["agent-mem", "continue", "--", *flags])
        tmux("new-session", "-d", "-x", "160", "-y", "50", "-c", project, line)
        try:
            wait_for(f"1. {host}")
            tmux("send-keys", "Enter")
            wait_for("Carrying on.")
        finally:
            tmux("kill-server")
    print(json.dumps([request.body for request in model.requests]))


if __name__ == "__main__":
    _main(sys.argv[1], *map(Path, sys.argv[2:]))
