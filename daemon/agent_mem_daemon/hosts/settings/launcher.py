"""The command line by which a host starts the bridge."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from agent_mem_protocol.endpoint import default_home
from agent_mem_protocol.errors import Refusal

BRIDGE = "agent-mem-bridge"


def launcher(name: str) -> str:
    """The absolute path of one of this installation's commands.

    Links are not followed, and one on PATH is preferred: package managers keep the link in place
    across upgrades while its target moves to a folder named for the new version.
    """
    beside_this_command = os.path.dirname(os.path.abspath(sys.argv[0]))
    own = _find(name, sysconfig.get_path("scripts")) or _find(name, beside_this_command)
    if own is None:
        raise Refusal(f"{name} is missing from this installation; install agent-mem again")
    found = (_find(name, folder) for folder in [*os.get_exec_path(), beside_this_command])
    links = (path for path in found if path and path != own and is_same_program(path, own))
    return next(links, own)


def is_same_program(command: str, other: str) -> bool:
    return os.path.isabs(command) and os.path.realpath(command) == os.path.realpath(other)


def is_bridge(command: object) -> bool:
    # Windows paths split at both kinds of slash.
    return isinstance(command, str) and PureWindowsPath(command).stem.lower() == BRIDGE


def home_arguments(home: Path) -> list[str]:
    """Codex does not pass AGENT_MEM_HOME on to its servers, so a moved home is an argument."""
    return [] if str(home) == default_home() else ["--home", str(home)]


def bridge_arguments(home: Path, present: Sequence[str] = ()) -> list[str]:
    """`present`, with the right home and a response mode. The user's own flags stay."""
    arguments = list(present)
    if option_value(arguments, "--response-mode") is None:
        # Given both forms, Claude Code shows the model the longer JSON, and Codex and Qwen show
        # both. Gemini shows the text either way.
        arguments += ["--response-mode", "text"]
    wanted = home_arguments(home)
    if option_value(arguments, "--home") == option_value(wanted, "--home"):
        return arguments
    return [*_without_option(arguments, "--home"), *wanted]


def option_value(arguments: Sequence[str], option: str) -> str | None:
    for argument, following in zip(arguments, [*arguments[1:], None], strict=False):
        if argument == option:
            return following
        if argument.startswith(f"{option}="):
            return argument.partition("=")[2]
    return None


def _without_option(arguments: Sequence[str], option: str) -> list[str]:
    return [
        argument
        for previous, argument in zip([None, *arguments], arguments, strict=False)
        if previous != option and argument.partition("=")[0] != option
    ]


def _find(name: str, folder: str) -> str | None:
    if not os.path.isabs(folder):
        return None
    return shutil.which(os.path.join(folder, f"{name}.exe" if sys.platform == "win32" else name))
