"""Make .venv, install the project into it and run the tests. Arguments go to pytest."""

import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
ENVIRONMENT = CHECKOUT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# A copy of the pyproject.toml that was last installed. Until that changes, no network is needed.
INSTALLED = ENVIRONMENT / "installed-pyproject.toml"


def run(*command):
    if status := subprocess.call(command):
        sys.exit(status)


def main():
    project = (CHECKOUT / "pyproject.toml").read_bytes()
    if not (PYTHON.exists() and INSTALLED.exists() and INSTALLED.read_bytes() == project):
        print(f"Installing the project and its test tools into {ENVIRONMENT}", flush=True)
        run(sys.executable, "-m", "venv", ENVIRONMENT)
        quietly = ["--quiet", "--disable-pip-version-check"]
        run(PYTHON, "-m", "pip", "install", *quietly, "--editable", f"{CHECKOUT}[test]")
        INSTALLED.write_bytes(project)
    os.chdir(CHECKOUT)
    # Three workers keep two cores busy while a test waits. One that runs out takes another's tests.
    run(PYTHON, "-m", "pytest", "-n", "3", "--dist", "worksteal", *sys.argv[1:])


if __name__ == "__main__":
    main()
