"""`agent-mem smoke`."""

import click


@click.command()
def smoke() -> None:
    """Show a handoff between two agents, in a scratch folder.

    Uses a real daemon and real bridges. Your own memory and settings are not touched.
    """
    from agent_mem_daemon.setup.rehearsal import rehearse

    rehearse(click.echo)
    click.echo("Smoke test passed.")
