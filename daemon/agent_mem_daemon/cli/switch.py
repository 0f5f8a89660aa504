"""`agent-mem continue`: say where work stopped, then become the next host."""

import sys
from collections.abc import Iterator
from datetime import datetime

import click

from agent_mem_daemon.cli.common import ITEM_ID, Json, call
from agent_mem_daemon.cli.launching import become, chosen_host, split_host
from agent_mem_protocol.tools import CONTINUE_PROMPT


@click.command("continue")
@click.argument("words", nargs=-1, metavar="[HOST] [-- ARGS]")
@click.option("--session", "session_id", type=ITEM_ID, help="This session, instead of the latest.")
@click.option("--print", "only_print", is_flag=True, help="Write the handoff, for pasting.")
def continue_(words: tuple[str, ...], session_id: int | None, only_print: bool) -> None:
    """Say where work stopped, and go on with it in a host.

    HOST is a host's name or its command. ARGS are passed to it.
    """
    host, arguments = split_host(words)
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
    become(host or chosen_host("Continue in", stop["limited_hosts"]), prompt, arguments)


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
