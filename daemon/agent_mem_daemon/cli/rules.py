"""`agent-mem learn` and `agent-mem rules`."""

import click

from agent_mem_daemon.cli.common import ITEM_ID, call, json_option, project_option, run
from agent_mem_daemon.cli.launching import become, chosen_host, split_host
from agent_mem_protocol.tools import LEARN_PROMPT


@click.command()
@click.argument("words", nargs=-1, metavar="[HOST] [-- ARGS]")
@click.option("--print", "only_print", is_flag=True, help="Write the prompt and the first page.")
@click.option("--again", is_flag=True, help="Also the words that earlier runs showed.")
def learn(words: tuple[str, ...], only_print: bool, again: bool) -> None:
    """Have an agent learn from your past words how you want work done.

    HOST is a host's name or its command. ARGS are passed to it.
    """
    host, arguments = split_host(words)
    page = call("learn", again=again, is_shown=only_print)
    if not page["sentence_count"]:
        click.echo("You have typed nothing new in this project. --again starts from the beginning.")
    elif only_print:
        click.echo(f"{LEARN_PROMPT} The first page is below.\n\n{page['text']}")
    else:
        become(host or chosen_host("Learn in"), LEARN_PROMPT, arguments)


@click.group(invoke_without_command=True)
@project_option
@json_option
@click.pass_context
def rules(context: click.Context, project_key: str | None, as_json: bool) -> None:
    """List your rules and the agents' lessons, with their evidence."""
    if not context.invoked_subcommand:
        run("list_rules", as_json, project_key=project_key)


@rules.command()
@click.argument("ids", nargs=-1, required=True, type=ITEM_ID, metavar="ID...")
@click.option("--everywhere", is_flag=True, help="In every project.")
@json_option
def confirm(ids: tuple[int, ...], everywhere: bool, as_json: bool) -> None:
    """Make a lesson, or a sentence that a pack quotes from you, your rule."""
    run("confirm_rules", as_json, ids=ids, everywhere=everywhere)
