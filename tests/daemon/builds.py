"""Other releases of agent-mem: copies of the packages, each in an environment of its own."""

import importlib
import shutil
import sysconfig
import venv
from pathlib import Path

from support.agent import Agent

_PACKAGES = ("agent_mem_protocol", "agent_mem_bridge", "agent_mem_daemon", "agent_mem_deploy")


class Build:
    def __init__(self, user, version):
        self._user = user
        folder = user.home / f"build {version}"
        venv.create(folder, symlinks=sysconfig.get_platform()[:3] != "win")
        paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
        self.python = shutil.which("python", path=paths["scripts"])
        self._packages = Path(paths["purelib"])
        (self._packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        for name in _PACKAGES:
            source = Path(importlib.import_module(name).__file__).parent
            shutil.copytree(source, self._packages / name)
        self.append("agent_mem_protocol/__init__.py", f"VERSION = {version!r}")

    def append(self, module, code):
        with (self._packages / module).open("a", encoding="utf-8") as file:
            file.write(f"\n{code}\n")

    def replace(self, module, old, new):
        path = self._packages / module
        source = path.read_text("utf-8")
        assert old in source
        path.write_text(source.replace(old, new, 1), "utf-8")

    def add_migration(self, script):
        anchor = "\nBACKUPS = "
        addition = f"\nMIGRATIONS = (*MIGRATIONS, {script!r})"
        self.replace("agent_mem_daemon/store/schema.py", anchor, addition + anchor)

    def agent(self, folder, *flags):
        return Agent([self.python, "-m", "agent_mem_bridge", *flags], folder, self._user.env)
