"""The command that opens the inspector."""

import click

from agent_mem_daemon.cli.common import daemon, json_option, show


@click.command()
@click.option("--print-url", is_flag=True, help="Print the URL instead of opening a browser.")
@json_option
def ui(print_url: bool, as_json: bool) -> None:
    """Open the inspector: see what the next agent will be told, and correct it."""
    site = daemon().call("ui")
    if print_url or as_json:
        show(site, as_json, lambda site: site["url"])
        return
    import webbrowser  # No other command needs it.

    click.echo(f"The inspector is at {site['url']}")
    if not webbrowser.open(daemon().call("ui", single_use=True)["url"]):
        click.echo("No browser could be started; open that URL in one.", err=True)
