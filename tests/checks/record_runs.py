"""Records a green and a red run of each tool on PATH into tests/data/runs.

Usage: python3 tests/checks/record_runs.py [NAME...]

JavaScript tools are taken from $NODE_MODULES. Maven and Gradle use Debian's JUnit, offline.
In a project's files, `«good¦bad»` is the one difference between the two runs.
"""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

RUNS = Path(__file__).parents[1] / "data" / "runs"
_INSTALLED_AT = re.compile(r"(?<![\w/:])[./][\w./-]*?(?=/(?:bin|lib|node_modules)/)")
_CHOICE = re.compile("«(.*?)¦(.*?)»", re.DOTALL)


def record(project, is_red):
    with TemporaryDirectory() as home:
        shop = Path(home, "shop")
        for name, text in project["files"].items():
            (shop / name).parent.mkdir(parents=True, exist_ok=True)
            (shop / name).write_text(_CHOICE.sub(lambda choice: choice[1 + is_red], text))
        if "package.json" in project["files"]:
            (shop / "node_modules").symlink_to(os.environ["NODE_MODULES"])
        env = {"HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}
        line = f"({project.get('before', ':')}) >/dev/null 2>&1; exec 2>&1; {project['command']}"
        done = subprocess.run(["bash", "-c", line], cwd=shop, env=env, stdout=subprocess.PIPE)
        assert bool(done.returncode) == is_red, done.stdout.decode()
        output = done.stdout.decode().replace(home, "/home/dev")
        return _INSTALLED_AT.sub("/opt", output)


if __name__ == "__main__":
    projects = tomllib.loads((RUNS / "projects.toml").read_text())
    for name in sys.argv[1:] or projects:
        for colour in ("green", "red"):
            (RUNS / f"{name}.{colour}.txt").write_text(record(projects[name], colour == "red"))
