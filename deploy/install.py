"""Install agent-mem from this checkout into a private environment, then set it up.

Run it again to upgrade. Other options, such as --yes and --exclude DIR, go to `agent-mem setup`.
"""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
COMMANDS = ("agent-mem", "agent-mem-bridge", "agent-mem-daemon")
OLDEST_PYTHON = (3, 11)
FIND_HOST = "from agent_mem_daemon.hosts import registry; assert registry.installed_hosts()"
WINDOWS = sys.platform == "win32"


def main() -> int:
    options, setup_flags = parse_arguments()
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"agent-mem needs Python 3.11 or newer; this is {sys.version.split()[0]}.")
    environment = options.prefix.expanduser().absolute() / "venv"
    bin_dir = options.bin_dir.expanduser().absolute()
    home_flags = ["--home", options.home] if options.home else []

    print(f"Installing agent-mem into {environment}", flush=True)
    install_package(environment)
    for name in COMMANDS:
        expose(program(environment, name), bin_dir)
    daemon = program(environment, "agent-mem-daemon")
    if succeeds(daemon, "status", *home_flags):  # It still runs the code that was just replaced.
        run(daemon, "restart", *home_flags)

    status = first_run(environment, [*setup_flags, *home_flags])
    if bin_dir not in map(Path, os.get_exec_path()):
        print(f"\nThe commands are in {bin_dir}, which is not on your PATH. {path_advice(bin_dir)}")
    return status


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    local = Path.home() / ".local"
    data = Path.home() / "AppData" / "Local" if WINDOWS else local / "share"
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    for flag, default, purpose in [
        ("--prefix", data / "agent-mem", "where the environment goes"),
        ("--bin-dir", local / "bin", "where the commands go"),
    ]:
        described = f"{purpose} (default: %(default)s)"
        parser.add_argument(flag, type=Path, default=default, metavar="DIR", help=described)
    parser.add_argument("--home", metavar="DIR", help="the data folder (default: ~/.agent-mem)")
    return parser.parse_known_args()


def install_package(environment: Path) -> None:
    pip: list[str | Path] = [program(environment, "python"), "-I", "-m", "pip"]
    if not succeeds(*pip, "--version"):  # Absent, half made, or its Python was removed.
        ours = (environment / "pyvenv.cfg").exists()
        run(sys.executable, "-m", "venv", *(["--clear"] if ours else []), environment)
    run(*pip, "install", "--quiet", "--disable-pip-version-check", "--upgrade", CHECKOUT)


def expose(command: Path, bin_dir: Path) -> None:
    bin_dir.mkdir(parents=True, exist_ok=True)
    exposed = bin_dir / command.name
    if WINDOWS:
        # Links need a privilege there. A copy that is running is locked, and still works: it
        # only names the environment's Python.
        try:
            shutil.copy2(command, exposed)
        except PermissionError:
            if not exposed.exists():
                raise
    elif exposed.exists() and not exposed.is_symlink():
        sys.exit(f"{exposed} belongs to another installation. Remove it, or use --bin-dir.")
    else:
        exposed.unlink(missing_ok=True)
        exposed.symlink_to(command)


def first_run(environment: Path, flags: list[str]) -> int:
    """Run setup if there is a host and someone to agree; otherwise show the smoke test."""
    agent_mem = program(environment, "agent-mem")
    names = {flag.partition("=")[0] for flag in flags}
    python = program(environment, "python")
    if not (names & {"--host", "--exclude", "--print"} or succeeds(python, "-I", "-c", FIND_HOST)):
        next_step = "No coding agent was found. Once you have one, run:"
    elif sys.stdin.isatty() or names & {"--yes", "-y", "--dry-run", "--print", "--remove"}:
        return subprocess.call([agent_mem, "setup", *flags])
    else:
        next_step = "There is no terminal to ask on, so your agents are not connected yet. Run:"
    status = subprocess.call([agent_mem, "smoke"])
    join = subprocess.list2cmdline if WINDOWS else shlex.join
    print(f"\n{next_step}\n  {join(['agent-mem', 'setup', *flags])}")
    return status


def path_advice(bin_dir: Path) -> str:
    if WINDOWS:
        folder = str(bin_dir).replace("'", "''")
        return (
            "Run this in PowerShell, then open a new window:\n"
            f"  [Environment]::SetEnvironmentVariable('Path', '{folder};' + "
            "[Environment]::GetEnvironmentVariable('Path', 'User'), 'User')"
        )
    shell, folder = Path(os.environ.get("SHELL", "")).name, shlex.quote(str(bin_dir))
    if shell == "fish":
        return f"Run:\n  fish_add_path {folder}"
    profile = {"zsh": "~/.zshrc", "bash": "~/.bashrc"}.get(shell, "~/.profile")
    return f'Run this, and add it to {profile}:\n  export PATH={folder}:"$PATH"'


def program(environment: Path, name: str) -> Path:
    return environment / "Scripts" / f"{name}.exe" if WINDOWS else environment / "bin" / name


def run(*command: str | Path) -> None:
    if subprocess.call(command):
        sys.exit(f"Not installed: `{' '.join(map(str, command))}` failed, as shown above.")


def succeeds(*command: str | Path) -> bool:
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except OSError:
        return False


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(f"Not installed: {error}")
