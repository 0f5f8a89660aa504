"""`agent-mem sync`."""

import os
import sys

import click

from agent_mem_daemon.cli.common import Json, call, home, is_in_agents_shell, json_option, show
from agent_mem_daemon.sync.wording import describe
from agent_mem_protocol.errors import Refusal

_folder_argument = click.argument(
    "folder", callback=lambda _, __, path: os.path.abspath(os.path.expanduser(path))
)
_yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
_MOST_KEY_CHARS = 1000


@click.group()
@click.pass_context
def sync(context: click.Context) -> None:
    """Share memory between your machines, encrypted, through a folder that you already sync."""
    # What an agent's shell prints goes to its model, and stays in the host's transcript.
    if (name := context.invoked_subcommand) not in ("now", "status") and is_in_agents_shell():
        raise Refusal(f"this is an agent's shell. Run `agent-mem sync {name}` in your own terminal")


@sync.command()
@_folder_argument
@click.argument("more_keys", nargs=-1, metavar="")
@click.option("--project", "keys", multiple=True, metavar="KEY...", help="Only these projects.")
@_yes_option
def setup(folder: str, more_keys: tuple[str, ...], keys: tuple[str, ...], yes: bool) -> None:
    """Start a sync in FOLDER, with a new key."""
    if more_keys and not keys:
        raise click.UsageError(f"unexpected argument {more_keys[0]!r}; is --project missing?")
    _start("sync_setup", yes, folder=folder, project_keys=[*keys, *more_keys])
    click.echo(
        "On each other machine, run `agent-mem sync join FOLDER`, and give it the key that "
        "`agent-mem sync key` prints here."
    )


@sync.command()
@_folder_argument
@_yes_option
def join(folder: str, yes: bool) -> None:
    """Join the sync in FOLDER. The key is read from the terminal or from stdin."""
    if sys.stdin.isatty():
        key = click.prompt("Key", hide_input=True, err=True)
    else:
        key = sys.stdin.buffer.read(_MOST_KEY_CHARS).decode(errors="replace")
    _start("sync_join", yes, folder=folder, key=key)


def _start(method: str, yes: bool, **arguments: object) -> None:
    offer = call(method, **arguments, is_preview=True)
    keys = ", ".join(offer["project_keys"])
    if offer["is_limited"]:
        leaving = f"Only {keys or 'the projects that this sync was set up for'}"
    else:
        leaving = f"All projects ({keys or 'none yet'}), and every later one,"
    click.echo(f"{leaving} will leave this machine, encrypted, for {offer['folder']}.")
    click.echo("What is forgotten on one machine, or was before, is erased on all.")
    if not yes:
        if not sys.stdin.isatty():
            raise click.UsageError("nothing was changed; add --yes to go on")
        click.confirm("Go on?", abort=True, err=True)
    call(method, **arguments)
    click.echo(f"Sync is on. {_moved(call('sync_now'))}")


@sync.command()
def key() -> None:
    """Print the key. Whoever has it and the folder can read and change your memory."""
    from agent_mem_daemon.sync import membership

    if not (joined := membership.load(home())):
        raise Refusal(membership.OFF)
    click.echo(joined.key)


@sync.command()
@json_option
def now(as_json: bool) -> None:
    """Sync at once. The daemon also does so by itself."""
    result = call("sync_now") | call("sync_status")
    show(result, as_json, lambda found: "\n".join([_moved(found), *_files(found)]))


@sync.command()
@json_option
def status(as_json: bool) -> None:
    """Show each machine, when it was last heard from, and what is waiting or damaged."""
    show(call("sync_status"), as_json, _status)


@sync.command()
def off() -> None:
    """Stop syncing, and delete this machine's copy of the key. Its memory stays."""
    folder = call("sync_off")["folder"]
    click.echo(f"Sync is off. The encrypted files in {folder} stay." if folder else "Sync is off.")


def _moved(result: Json) -> str:
    return f"Turns and acts: {result['sent']} sent, {result['received']} received."


def _files(found: Json) -> list[str]:
    return [f"{file['name']} {file['detail']}." for file in found["files"]]


def _status(found: Json) -> str:
    if found["state"] == "off":
        return "Sync is off. `agent-mem sync setup FOLDER` starts one."
    scope = "only " if found["is_limited"] else "all: "
    lines = [
        f"Folder: {found['folder']}",
        f"Last synced: {found['last_synced_at'] or 'not since the daemon started'}",
        f"Projects: {scope}{', '.join(found['project_keys']) or 'none yet'}",
        *(f"Machine: {describe(machine)}" for machine in found["machines"]),
    ]
    if found["unsent"]:
        lines.append(f"Waiting to be sent: {found['unsent']} turns and acts")
    if found["kept_out"]:
        lines.append(f"Kept out here as excluded, paused or forgotten: {found['kept_out']}")
    if found["problem"]:
        lines.append(f"PROBLEM: {found['problem']}")
    return "\n".join([*lines, *_files(found)])
