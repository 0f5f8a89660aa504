"""`agent-mem-daemon install` and `uninstall`."""

import click

from agent_mem_daemon.cli.common import home


@click.command()
@click.option("--print", "only_print", is_flag=True, help="Show the definition; install nothing.")
def install(only_print: bool) -> None:
    """Start the daemon at every login."""
    from agent_mem_daemon.setup.login_service import login_service

    service = login_service(home())
    if only_print:
        click.echo(service.definition(), nl=False)
        return
    service.install()
    click.echo(f"The daemon now starts at login ({service.path}).")


@click.command()
def uninstall() -> None:
    """Remove the login service. Agents still start the daemon on demand."""
    from agent_mem_daemon.setup.login_service import login_service

    service = login_service(home())
    click.echo(
        f"Removed {service.path}." if service.uninstall() else "No login service is installed."
    )
