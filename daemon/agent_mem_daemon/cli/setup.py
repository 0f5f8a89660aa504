"""`agent-mem setup`."""

import click

from agent_mem_daemon.cli.common import home
from agent_mem_daemon.hosts.hooks import MOMENTS, Moment
from agent_mem_daemon.hosts.registry import HOST_NAMES, HOSTS, installed_hosts
from agent_mem_daemon.setup.snippets import EDITORS, snippets


def _moments(_: click.Context, __: click.Parameter, value: str | None) -> list[Moment] | None:
    words = set((value or "").lower().replace(",", " ").split())
    if value is not None and words != {"none"} and not (words and words <= set(MOMENTS)):
        raise click.BadParameter("give start, stop, start,stop or none")
    return None if value is None else [moment for moment in MOMENTS if moment in words]


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask before changing and reading.")
@click.option(
    "--host",
    "hosts",
    multiple=True,
    type=click.Choice(HOST_NAMES),
    help="Only this host, found or not. Repeatable.",
)
@click.option(
    "--exclude",
    "excluded",
    multiple=True,
    metavar="DIR",
    help="Never remember work in this folder or below it. Repeatable.",
)
@click.option(
    "--hooks",
    metavar="start,stop|none",
    callback=_moments,
    help="Give the pack unasked, and send an agent back once. Off until asked for.",
)
@click.option("--no-service", is_flag=True, help="Leave the login service alone.")
@click.option("--dry-run", is_flag=True, help="Say what would happen; change nothing.")
@click.option("--remove", is_flag=True, help="Undo the set-up. Memory is kept.")
@click.option(
    "--print",
    "printed_host",
    type=click.Choice([*HOST_NAMES, *EDITORS]),
    help="Only show this host's configuration, to paste by hand.",
)
def setup(
    yes: bool,
    hosts: tuple[str, ...],
    excluded: tuple[str, ...],
    hooks: list[Moment] | None,
    no_service: bool,
    dry_run: bool,
    remove: bool,
    printed_host: str | None,
) -> None:
    """Connect your coding agents to agent-mem.

    Registers the bridge with each host, turns capture on, imports history and installs the login
    service. Exits 1 if a step had to be left out.
    """
    if printed_host and (remove or excluded):
        raise click.UsageError("--print changes nothing, so it takes no --remove or --exclude")
    if remove and excluded:
        raise click.UsageError("--remove takes no --exclude")
    if printed_host:
        _print_snippets(printed_host)
        return

    from agent_mem_daemon.cli.setup_steps import Setup

    chosen = [HOSTS[name] for name in dict.fromkeys(hosts)]
    steps = Setup(home(), with_service=not no_service, dry_run=dry_run, hooks=hooks)
    if remove:
        steps.remove(chosen or list(HOSTS.values()))
        outcome = "Dry run: nothing was changed" if dry_run else "Done"
        click.echo(f"{outcome}. What was remembered stays in {home()}.")
    else:
        steps.add(chosen or installed_hosts(), excluded, ask=not yes)
    if steps.incomplete:
        raise SystemExit(1)


def _print_snippets(host: str) -> None:
    for place, text in snippets(host, home()):
        click.echo(f"Merge into {place}:", err=True)
        click.echo(text)
