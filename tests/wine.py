"""Install agent-mem on a Windows Python under Wine, then run `smoke` and the daemon's tests there.

    micromamba create -y -p WIN --platform win-64 -c conda-forge python=3.12
    python tests/wine.py WIN [PYTEST ARGUMENTS]

Everything, Wine's prefix and the home folder included, lives in one scratch folder.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
# pip judges markers by the platform that it runs on, so Windows-only packages are named here.
TOOLS = ["colorama", "hypothesis", "pytest"]


def windows(path):
    return "Z:" + str(path).replace("/", "\\")


def download_wheels(python_folder, wheels):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    wanted = [*project["project"]["dependencies"], *project["build-system"]["requires"], *TOOLS]
    version = next(python_folder.glob("python3??.dll")).stem.removeprefix("python")
    target = ["--platform", "win_amd64", "--python-version", version, "--only-binary=:all:"]
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "download", "--dest", wheels, *target, *wanted], check=True)


def copy_python(source, copy):
    """Wine 8 lacks CopyFile2, which `shutil` calls from Python 3.12 on."""
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("*.pdb"))
    module = copy / "Lib" / "shutil.py"
    module.write_bytes(module.read_bytes().replace(b'hasattr(_winapi, "CopyFile2")', b"False"))


def check(source, scratch, pytest_arguments):
    python_folder = scratch / "python"
    if not python_folder.exists():
        copy_python(source, python_folder)
    wheels, programs = scratch / "wheels", scratch / "agent mem"
    download_wheels(python_folder, wheels)
    (scratch / "home").mkdir(exist_ok=True)
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(scratch / "home"),
        "LANG": "C.UTF-8",
        "WINEPREFIX": str(scratch / "prefix"),
        "WINEPATH": windows(python_folder / "Library" / "bin"),
        "WINEDEBUG": "-all",
        # Wine would offer to download Mono and Gecko, and its WMI crashes Python's `platform`.
        "WINEDLLOVERRIDES": "mscoree,mshtml,wbemprox=",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": windows(wheels),
    }

    def wine(*command):
        print("wine", *command, flush=True)
        # Windows Python needs pipes as its streams. Wine's own services inherit them and stay, so
        # `cat` passes the output on and only the command is awaited.
        relay = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        streams = {"input": b"", "stdout": relay.stdin, "stderr": relay.stdin}
        with relay.stdin:
            done = subprocess.run(["wine", *command], cwd=CHECKOUT, env=environment, **streams)
        if done.returncode:
            sys.exit(f"failed with exit code {done.returncode}")

    python = programs / "venv" / "Scripts" / "python.exe"
    places = ["--prefix", windows(programs), "--bin-dir", windows(programs / "bin")]
    try:
        wine("winecfg", "-v", "win10")
        wine(python_folder / "python.exe", "deploy/install.py", *places)
        wine(programs / "bin" / "agent-mem.exe", "smoke")
        wine(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *TOOLS)
        wine(python, "-m", "pytest", "-p", "no:cacheprovider", *pytest_arguments)
    finally:
        subprocess.run(["wineserver", "--kill"], env=environment)  # Only this prefix's.


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("python", type=Path, help="the folder that holds python.exe")
    parser.add_argument("--scratch", type=Path, help="keep the scratch folder here, and reuse it")
    options, pytest_arguments = parser.parse_known_args()
    with tempfile.TemporaryDirectory(prefix="am-wine-") as temporary:
        scratch = (options.scratch or Path(temporary)).resolve()
        scratch.mkdir(exist_ok=True)
        check(options.python.resolve(), scratch, pytest_arguments or ["tests/daemon"])


if __name__ == "__main__":
    main()
