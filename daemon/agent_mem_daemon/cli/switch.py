"""`agent-mem continue`: say where work stopped, then become the next host."""

import os
import sys
from collections.abc import Iterator
from datetime import datetime

import click

from agent_mem_bridge.client import Client
from agent_mem_daemon.cli.common import ITEM_ID, Json, call, home, view
from agent_mem_daemon.cli.launching import become, chosen_host, split_host
from agent_mem_protocol.repository import locate
from agent_mem_protocol.tools import CONTINUE_PROMPT


@click.command("continue")
@click.argument("words", nargs=-1, metavar="[HOST] [-- ARGS]")
@click.option("--session", "session_id", type=ITEM_ID, help="This session, instead of the latest.")
@click.option("--print", "only_print", is_flag=True, help="Write the handoff, for pasting.")
def continue_(words: tuple[str, ...], session_id: int | None, only_print: bool) -> None:
    """Say where work stopped, and go on with it in a host.

    Unfinished work in the project's other worktrees is offered too.
    HOST is a host's name or its command. ARGS are passed to it.
    """
    host, arguments = split_host(words)
    stop = call("where_stopped", session_id=session_id)
    if folder := stop["folder"] if session_id else _chosen_folder(stop):
        stop = _move_to(folder, session_id) or stop
    if not stop["has_work"]:
        click.echo(f"Nothing to continue: no work is remembered in {stop['project_key']}.")
        sys.exit(1)
    if only_print:
        click.echo(f"{stop['pack']}\nCarry on from there.")
        return
    click.echo("\n".join(_told(stop)))
    # Remembered text is never on a command line, where any user could read it.
    prompt = CONTINUE_PROMPT + (f" Pass session_id {session_id}." if session_id else "")
    become(host or chosen_host("Continue in", stop["limited_hosts"]), prompt, arguments)


def _chosen_folder(here: Json) -> str | None:
    """Where else the unfinished work is that the user wants. None for this folder."""
    choices = call("unfinished_elsewhere")["items"]
    if not choices:
        return None
    own = {**here, "folder": None, "branch": None}
    if here["state"] in ("unfinished", "waiting"):
        choices = sorted([*choices, own], key=lambda line: line["at"], reverse=True)
    elif here["has_work"]:
        choices.append(own)
    number = 1
    if len(choices) > 1 and sys.stdin.isatty() and sys.stdout.isatty():
        for place, line in enumerate(choices, 1):
            where = (
                f"{line['branch'] or ''} in {line['folder']}".strip() if line["folder"] else "here"
            )
            state = (line["state"] or "open").replace("_", " ")
            click.echo(f"  {place}. {where} ({state}): {line['request'] or ''}")
        number = click.prompt("Go on with", type=click.IntRange(1, len(choices)), default=1)
    folder: str | None = choices[number - 1]["folder"]
    return folder


def _move_to(folder: str, session_id: int | None) -> Json | None:
    """How the work stands there, unless this is that working tree already."""
    if not os.path.isdir(folder) or locate(folder).top == locate(os.getcwd()).top:
        return None
    os.chdir(folder)
    os.environ["PWD"] = folder
    click.echo(f"In {folder}:", err=True)
    with Client(str(home())) as there:
        return there.call("where_stopped", session_id=session_id)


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


board = view("board", "board", "List the lines of work in all projects, those that need you first.")
