"""The agent-mem command."""

import click
from click.shell_completion import get_completion_class

from agent_mem_daemon.cli import control, governance, memory, transfer
from agent_mem_daemon.cli.common import Commands, with_home
from agent_mem_daemon.cli.daemon import main as daemon_main
from agent_mem_daemon.cli.doctor import doctor
from agent_mem_daemon.cli.rules import learn, rules
from agent_mem_daemon.cli.setup import setup
from agent_mem_daemon.cli.show import show
from agent_mem_daemon.cli.smoke import smoke
from agent_mem_daemon.cli.switch import board, continue_
from agent_mem_daemon.cli.sync import sync
from agent_mem_daemon.cli.ui import ui
from agent_mem_daemon.cli.uninstall import uninstall
from agent_mem_protocol import VERSION

_SECTIONS = {
    "Every day": "continue board pack check search log show ui",
    "Teach and correct": "learn rules note mark undo forget",
    "Look closer": "open get why recent changes sessions brief guard stats",
    "Projects and data": "projects capture import ingest export sync sync-doc",
    "Tidy and govern": "health repair policy inherit snapshot rebuild",
    "Install": "setup doctor smoke completion uninstall",
}


class _InSections(Commands):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{n:<10}", self.commands[n].get_short_help_str(200)) for n in names.split()]
                )


@click.group(cls=_InSections)
@click.version_option(VERSION, prog_name="agent-mem")
def main() -> None:
    """Local memory that hands work from one coding agent to the next.

    Start with `agent-mem setup`. Commands apply to the project of the current folder.
    """


@main.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the shell's completion script, as in: eval "$(agent-mem completion bash)"."""
    script = get_completion_class(shell)
    assert script
    for name, command in (("agent-mem", main), ("agent-mem-daemon", daemon_main)):
        variable = f"_{name.upper().replace('-', '_')}_COMPLETE"
        click.echo(script(command, {}, name, variable).source())


for _command in (
    setup,
    uninstall,
    doctor,
    smoke,
    ui,
    continue_,
    board,
    learn,
    rules,
    show,
    sync,
    *memory.COMMANDS,
    *governance.COMMANDS,
    *control.COMMANDS,
    *transfer.COMMANDS,
):
    main.add_command(_command)
with_home(main)
