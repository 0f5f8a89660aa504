"""Starting a real host where it can reach nothing but the scripted model."""

import json
import os
import pickle
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from string import Template

ISOLATE = Path(__file__).with_name("isolate.sh")
_CHILD = """import pickle, sys
function, *args = pickle.load(sys.stdin.buffer)
pickle.dump(function(*args), sys.stdout.buffer)"""


def hosts_path():
    """The only folders that hosts are taken from: never the developer's own PATH."""
    return os.environ.get("AGENT_MEM_TEST_HOSTS", "")


def why_unavailable():
    if not hosts_path():
        return "AGENT_MEM_TEST_HOSTS does not name the folders of the hosts; see docs/setup.md"
    if sys.platform != "linux" or subprocess.run([ISOLATE, "true"], capture_output=True).returncode:
        return "no loopback-only network namespace can be made here"
    return None


def isolated(user, function, *args, within=()):
    """Calls `function` as `user` in a process of its own that has only loopback."""
    path = os.pathsep.join([hosts_path(), user.env["PATH"]])
    done = subprocess.run(
        [ISOLATE, *within, sys.executable, "-c", _CHILD],
        input=pickle.dumps((function, *args)),
        cwd=Path(__file__).parents[1],
        env=user.env | {"PATH": path, "AGENT_MEM_TEST_HOSTS": hosts_path()},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


class Launch:
    """A host's declaration, filled in for one model and folder. Use it inside `isolated`."""

    def __init__(self, host, model, project, **more):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "the network is in reach"
        self.host, self.project = host, project
        self.program = shutil.which(host.program, path=hosts_path())
        assert self.program, f"{host.program} is not in {hosts_path()}"
        self._values = {"url": model.url, "home": Path.home(), "project": project, **more}
        env = {"PWD": "$project", **host.env}
        self.env = os.environ | {name: self.fill(value) for name, value in env.items()}
        self.merge_settings(host.settings)

    def fill(self, text):
        return Template(text).safe_substitute(self._values)

    def words(self, *texts):
        return [self.fill(word) for text in texts for word in shlex.split(text)]

    def merge_settings(self, files):
        for name, settings in files.items():
            path = Path.home() / name
            before = json.loads(path.read_text()) if path.exists() else {}
            after = _merged(before, json.loads(self.fill(json.dumps(settings))))
            if after != before:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(after))


def _merged(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
