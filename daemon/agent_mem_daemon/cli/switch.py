"""`agent-mem continue`: say where work stopped, then become the next host."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

import click

from agent_mem_daemon.cli.common import ITEM_ID, Failure, Json, call
from agent_mem_daemon.hosts.host import Host
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.tools import CONTINUE_PROMPT


@click.command("continue")
@click.argument("words", nargs=-1, metavar="[HOST] [-- ARGS]")
@click.option("--session", "session_id", type=ITEM_ID, help="This session, instead of the latest.")
@click.option("--print", "only_print", is_flag=True, help="Write the handoff, for pasting.")
def continue_(words: tuple[str, ...], session_id: int | None, only_print: bool) -> None:
    """Say where work stopped, and go on with it in a host.

    HOST is a host's name or its command. ARGS are passed to it.
    """
    is_named = bool(words) and not words[0].startswith("-")
    host, arguments = _named(words[0]) if is_named else None, words[is_named:]
    stop = call("where_stopped", session_id=session_id)
    if not stop["has_work"]:
        click.echo(f"Nothing to continue: no work is remembered in {stop['project_key']}.")
        sys.exit(1)
    if only_print:
        click.echo(f"{stop['pack']}\nCarry on from there.")
        return
    click.echo("\n".join(_told(stop)))
    # Remembered text is never on a command line, where any user could read it.
    prompt = CONTINUE_PROMPT + (f" Pass session_id {session_id}." if session_id else "")
    _become(host or _chosen(stop["limited_hosts"]), prompt, arguments)


def _named(word: str) -> Host:
    for host in HOSTS.values():
        if word.lower() in (host.name, host.program):
            return host
    raise Failure(f"{word!r} is no host. Choose from: {', '.join(HOSTS)}")


def _told(stop: Json) -> Iterator[str]:
    if stop["host"]:
        at = datetime.fromisoformat(stop["at"]).astimezone().strftime("%Y-%m-%d %H:%M")
        yield f"Stopped {at}: {stop['why']} (session {stop['session_id']})."
    if stop["request"]:
        yield f"Request: {stop['request']}"
    if stop["failing"]:
        yield f"Failing: {'; '.join(stop['failing'])}"
    if count := stop["open_count"]:
        yield f"Open: {count} item{'s' * (count > 1)}"


def _is_wired(host: Host) -> bool:
    with suppress(Refusal):
        return host.registered_entry() is not None
    return False


def _chosen(limited: list[str]) -> Host:
    ready = [host for host in HOSTS.values() if shutil.which(host.program) and _is_wired(host)]
    ready.sort(key=lambda host: host.name in limited)
    if not ready:
        raise Failure("no host on PATH is set up. Run `agent-mem setup`, or use --print")
    names = [host.name + " (just hit its limit)" * (host.name in limited) for host in ready]
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Failure(f"there is no terminal to ask on. Name a host: {', '.join(names)}")
    for number, name in enumerate(names, 1):
        click.echo(f"  {number}. {name}")
    choice: int = click.prompt("Continue in", type=click.IntRange(1, len(ready)), default=1)
    return ready[choice - 1]


def _become(host: Host, prompt: str, arguments: tuple[str, ...]) -> None:
    program = shutil.which(host.program)
    if not program:
        raise Failure(f"`{host.program}` is not on PATH. Install {host}, or use --print")
    if not _is_wired(host):
        raise Failure(f"{host} is not set up. Run `agent-mem setup --host {host}`")
    if host.prompt_option is None:
        click.echo(f"{host} takes no first prompt. Once it starts, type:\n  {prompt}")
        click.pause("Press any key to start it.")
    # The prompt goes first, or an option that takes several values would swallow it.
    first = [] if host.prompt_option is None else [*host.prompt_option, prompt]
    command = [program, *first, *arguments]
    sys.stdout.flush()
    if sys.platform == "win32":  # There, `exec` would hand the console back to the shell.
        sys.exit(subprocess.call(command))
    os.execv(program, command)
