"""`agent-mem uninstall`."""

import sys
from contextlib import suppress

import click

from agent_mem_daemon.cli.common import home
from agent_mem_daemon.cli.daemon import stop
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_protocol.errors import Refusal

# `--home` may name a folder that holds the user's other files too.
_OUR_FILES = (
    *("memory.db", "memory.db-wal", "memory.db-shm", "memory.db-journal", "erased.txt"),
    *("config.toml", "capture.json", "machine-id", "derived-by", "daemon.lock", "start.lock"),
    *("backups/schema-*.db", "backups/draft", "spool/*.json", "logs/daemon.log*"),
    *("logs/events.jsonl*", "sync.json"),
)
_OUR_FOLDERS = ("backups", "spool", "logs", ".")


@click.command()
@click.option("--erase-memory", is_flag=True, help="Also delete all memory and settings.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before erasing.")
@click.pass_context
def uninstall(context: click.Context, erase_memory: bool, yes: bool) -> None:
    """Take agent-mem out of every host, remove the login service and stop the daemon.

    Memory is kept, unless you say otherwise. Exits 1 if a step had to be left out.
    """
    from agent_mem_daemon.cli.setup_steps import Setup
    from agent_mem_daemon.sync import membership

    if erase_memory and not yes:
        if not sys.stdin.isatty():
            raise click.UsageError(f"this erases all memory in {home()} for good; add --yes")
        click.confirm(f"Erase all memory in {home()} for good?", abort=True, err=True)
    steps = Setup(home(), with_service=True, dry_run=False, hooks=None)
    steps.remove(list(HOSTS.values()))
    context.invoke(stop)
    with suppress(Refusal):
        if joined := membership.load(home()):
            click.echo(f"The encrypted files in {joined.folder} stay, for your other machines.")
    if erase_memory:
        for path in [path for pattern in _OUR_FILES for path in home().glob(pattern)]:
            path.unlink()
        for folder in _OUR_FOLDERS:
            with suppress(OSError):
                (home() / folder).rmdir()
    click.echo("Erased all memory." if erase_memory else f"What was remembered stays in {home()}.")
    click.echo(f"Quit any agent that is running. The program itself is in {sys.prefix}.")
    if steps.incomplete:
        raise SystemExit(1)
