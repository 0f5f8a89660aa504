"""One headless turn in a real host."""

import json
import os
import re
import signal
import subprocess
import tempfile
from typing import NamedTuple

from rig.hosts import HOSTS
from rig.model import Model
from rig.running import Launch, isolated
from rig.script import Say, Shell, UsageLimit

_SESSION = re.compile(r'"(?:thread_id|session_?id)": ?"([\w-]+)"', re.IGNORECASE)
_DEADLINE_SECONDS = 240


class Played(NamedTuple):
    first_request: str
    results: list[str]  # Of every tool call in the session, as the model was sent them.
    session: str | None
    stderr: str


def play(host, user, project, prompt, *steps, resume=None):
    """The model takes `steps`, and then says "Noted." unless they end the turn."""
    if not (steps and isinstance(steps[-1], Say | UsageLimit)):
        steps = (*steps, Say("Noted."))
    return isolated(user, _play, host, project, prompt, steps, resume)


def _play(name, project, prompt, steps, resume):
    host = HOSTS[name]
    with Model(host, steps) as model:
        launch = Launch(host, model, project, prompt=prompt, session=resume)
        unattended = host.unattended if any(isinstance(step, Shell) for step in steps) else ""
        code, stdout, stderr = run(launch, unattended, host.resume if resume else "")
    assert not model.problems and not model.steps, (model.problems, model.steps, stdout, stderr)
    assert bool(code) == isinstance(steps[-1], UsageLimit), (code, stderr)
    session = next(iter(_SESSION.findall(stdout)), None)
    return Played(json.dumps(model.requests[0]), model.results, session, stderr)


def run(launch, *flags):
    """The exit code, stdout and stderr of one headless run."""
    argv = [launch.program, *launch.words(launch.host.headless, launch.host.flags, *flags)]
    stdin = "" if "$prompt" in launch.host.headless else launch.fill("$prompt")
    folder, env = launch.project, launch.env
    # Files, not pipes: a daemon that outlives the host must not hold up the turn.
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        streams = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err}
        with subprocess.Popen(argv, cwd=folder, env=env, start_new_session=True, **streams) as host:
            try:
                host.communicate(stdin.encode(), _DEADLINE_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(host.pid, signal.SIGKILL)
                raise
        out.seek(0)
        err.seek(0)
        return host.returncode, out.read(), err.read()
