"""What every command shares: the home option, error reporting and output."""

import io
import json
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from agent_mem_bridge.client import Client
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.views.text_forms import text_form
from agent_mem_protocol.endpoint import find_home
from agent_mem_protocol.errors import Refusal

Json = dict[str, Any]

_SAID_BY_SOMEONE = (
    "mem_note_create",
    "note_everywhere",
    "mem_item_update",
    "confirm_rules",
    "undo",
)
_BAD_ARGUMENT = re.compile(r"(?P<fault>.+) - at `(?P<name>\w+)[^`]*`\. Arguments: ")


class Failure(click.ClickException):
    exit_code = 2  # 1 is `check` saying "not done".


class Commands(click.Group):
    """Shows refusals and file errors as one line."""

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # Whatever the locale or code page.
                stream.reconfigure(encoding="utf-8", errors="replace")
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


project_option = click.option(
    "--project",
    "project_key",
    metavar="KEY",
    help="The project, instead of the current folder's.",
)


def with_home(command: click.Command) -> None:
    """Let the command and all below it take --home."""
    home_option(command)
    for below in getattr(command, "commands", {}).values():
        with_home(below)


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


def run(method: str, as_json: bool, **arguments: Any) -> Json:
    """Call one operation and print its result."""
    result = call(method, **arguments)
    show(result, as_json, partial(text_form, method))
    if warning := result.get("warning"):
        click.echo(warning, err=True)
    return result


def call(method: str, /, **arguments: Any) -> Json:
    """A bad value is reported under its name on the command line, not under the tool's."""
    try:
        return daemon().call(method, **arguments, **_speaker(method))
    except Refusal as error:
        context = click.get_current_context()
        if not (found := _BAD_ARGUMENT.match(str(error))):
            raise
        named = (param for param in context.command.params if param.name == found["name"])
        raise click.BadParameter(found["fault"], context, next(named, None)) from None


def is_in_agents_shell() -> bool:
    return any(os.environ.get(host.shell_variable) for host in HOSTS.values())


def _speaker(method: str) -> Json:
    """An agent can run these commands too, and must not speak for the user with them."""
    return {"by_agent": True} if method in _SAID_BY_SOMEONE and is_in_agents_shell() else {}


def view(name: str, method: str, summary: str, *options: Any) -> click.Command:
    """A command that passes its options to one operation and prints the result."""

    def command(as_json: bool, **arguments: Any) -> None:
        run(method, as_json, **arguments)

    for option in (json_option, *reversed(options)):
        command = option(command)
    return click.command(name, help=summary)(command)


class ItemId(click.ParamType[int]):
    """As packs show it, or bare."""

    name = "id"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        digits = str(value).strip("#~")
        return (
            int(digits) if digits.isdecimal() else self.fail(f"{value!r} is not an id", param, ctx)
        )


ITEM_ID = ItemId()
