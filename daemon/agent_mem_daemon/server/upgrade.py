"""Making way for a newer build. An older one never takes over, so two cannot keep swapping."""

import os
import re
from typing import NoReturn

import anyio

from agent_mem_protocol import VERSION
from agent_mem_protocol.hello import Build

# Imports the server, so that we never make way for a build that cannot start.
_ASK_VERSION = "import agent_mem_daemon.server.daemon, agent_mem_protocol as p; print(p.VERSION)"


def is_newer(version: str) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d{1,9}", text)[:3]]

    return numbers(version) > numbers(VERSION)


async def offers_newer_build(build: Build) -> bool:
    """Whether the client's Python would start a newer daemon now. It may have been replaced."""
    if not is_newer(build.version):
        return False
    with anyio.move_on_after(10):
        try:
            answer = await anyio.run_process([build.python, "-P", "-c", _ASK_VERSION], check=False)
        except (OSError, ValueError):
            return False
        return is_newer(answer.stdout.decode(errors="replace"))
    return False


def become(python: str, home: str, start_lock: int | None) -> NoReturn:
    """Replaces this process with the newer daemon, since a service manager would kill a child."""
    command = [python, "-P", "-m", "agent_mem_daemon.server", "--home", home]
    if start_lock is not None:
        os.set_inheritable(start_lock, True)
        command += ["--start-lock", str(start_lock)]
    os.execv(python, command)
