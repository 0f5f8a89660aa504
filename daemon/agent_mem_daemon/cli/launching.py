"""Choosing a host, and starting it with a prompt."""

import os
import shutil
import subprocess
import sys
from collections.abc import Collection
from contextlib import suppress

import click

from agent_mem_daemon.cli.common import Failure
from agent_mem_daemon.hosts.host import Host
from agent_mem_daemon.hosts.registry import HOSTS, host_named
from agent_mem_protocol.errors import Refusal


def split_host(words: tuple[str, ...]) -> tuple[Host | None, tuple[str, ...]]:
    """`[HOST] [-- ARGS]`."""
    is_named = bool(words) and not words[0].startswith("-")
    return _named(words[0]) if is_named else None, words[is_named:]


def _named(word: str) -> Host:
    if host := host_named(word):
        return host
    raise Failure(f"{word!r} is no host. Choose from: {', '.join(HOSTS)}")


def _is_wired(host: Host) -> bool:
    with suppress(Refusal):
        return bool(host.wiring and host.wiring.registered_entry())
    return False


def chosen_host(question: str, limited: Collection[str] = ()) -> Host:
    # An alias may be another program's, so it is run only for a host that the user names.
    found = (host for host in HOSTS.values() if host.program and shutil.which(host.program.name))
    ready = [host for host in found if _is_wired(host)]
    ready.sort(key=lambda host: host.name in limited)
    if not ready:
        raise Failure("no host on PATH is set up. Run `agent-mem setup`, or use --print")
    names = [host.name + " (just hit its limit)" * (host.name in limited) for host in ready]
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Failure(f"there is no terminal to ask on. Name a host: {', '.join(names)}")
    for number, name in enumerate(names, 1):
        click.echo(f"  {number}. {name}")
    choice: int = click.prompt(question, type=click.IntRange(1, len(ready)), default=1)
    return ready[choice - 1]


def become(host: Host, prompt: str, arguments: tuple[str, ...]) -> None:
    if not host.program:
        raise Failure(f"{host} cannot be started from here. Use --print")
    program, option = host.program_path(), host.program.prompt_option
    if not program:
        raise Failure(f"`{host.program.name}` is not on PATH. Install {host}, or use --print")
    if not _is_wired(host):
        raise Failure(f"{host} is not set up. Run `agent-mem setup --host {host}`")
    if option is None:
        click.echo(f"{host} takes no first prompt. Once it starts, type:\n  {prompt}")
        click.pause("Press any key to start it.")
    # The prompt goes first, or an option that takes several values would swallow it.
    first = [] if option is None else [*option, prompt]
    command = [program, *first, *arguments]
    sys.stdout.flush()
    if sys.platform == "win32":  # There, `exec` would hand the console back to the shell.
        sys.exit(subprocess.call(command))
    os.execv(program, command)
