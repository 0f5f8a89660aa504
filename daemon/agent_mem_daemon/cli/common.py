"""What every command shares: the home option, error reporting and output."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from agent_mem_bridge.client import Client
from agent_mem_protocol.endpoint import find_home
from agent_mem_protocol.errors import Refusal

Json = dict[str, Any]


class Failure(click.ClickException):
    exit_code = 2  # 1 is `check` saying "not done".


class Commands(click.Group):
    """Shows refusals and file errors as one line."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (Refusal, OSError) as error:
            raise Failure(str(error)) from None


def _remember_home(context: click.Context, _: click.Parameter, value: str | None) -> None:
    if value:
        context.meta["home"] = value


home_option = click.option(
    "--home",
    metavar="DIR",
    expose_value=False,
    callback=_remember_home,
    help="The data folder, instead of $AGENT_MEM_HOME or ~/.agent-mem.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def home() -> Path:
    return Path(find_home(click.get_current_context().meta.get("home")))


def daemon() -> Client:
    """This command's connection to the daemon, which is started if need be."""
    context = click.get_current_context()
    if "client" not in context.meta:
        context.meta["client"] = context.find_root().with_resource(Client(str(home())))
    client: Client = context.meta["client"]
    return client


def show(result: Json, as_json: bool, render: Callable[[Json], str]) -> None:
    click.echo(json.dumps(result, ensure_ascii=False, indent=2) if as_json else render(result))
