"""A recording is one text file that holds the files which a host wrote in one scene."""

import re
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

from agent_mem_daemon.hosts.registry import HOST_NAMES

RECORDINGS = Path(__file__).parents[1] / "data" / "recordings"
HOME = "/home/dev"
_HEADING = re.compile(r"^==> (.+) <==\n", re.MULTILINE)


def hosts_with_scenes():
    modules = {path.stem.replace("_", "-") for path in Path(__file__).parent.glob("scenes/*.py")}
    return [host for host in HOST_NAMES if host in modules]


def scenes_of(host):
    return import_module(f"rig.scenes.{host.replace('-', '_')}")


def path_of(host, scene):
    return RECORDINGS / host / (re.sub("[ ,]+", "-", scene.replace("'", "")) + ".txt")


def save(host, scene, files):
    """`files` has the text of each by its path within the home. A database's is SQL."""
    path_of(host, scene).parent.mkdir(parents=True, exist_ok=True)
    sections = (f"==> {name} <==\n{text.rstrip()}\n" for name, text in files.items())
    path_of(host, scene).write_bytes("".join(sections).encode())


def load(host, scene):
    _, *pieces = _HEADING.split(path_of(host, scene).read_text("utf-8"))
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def place(files, home):
    """Puts the files where the host had them, and returns their paths."""
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".db"):
            with closing(sqlite3.connect(home / name)) as database:
                database.executescript(text)
        else:
            (home / name).write_bytes(text.encode())
    return [home / name for name in files]
