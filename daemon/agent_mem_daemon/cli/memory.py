"""Commands that read and correct a project's memory."""

import os
import sys
from typing import Any, get_args

import click

from agent_mem_daemon.cli.common import (
    ITEM_ID,
    call,
    json_option,
    project_option,
    run,
    show,
    view,
)
from agent_mem_protocol.arguments import Budget, NoteType, SettableStatus

session_option = click.option("--session", "session_id", type=int, help="Only this session.")
limit_option = click.option("--limit", type=int, help="How many to list.")


@click.command()
@click.option(
    "--budget", type=click.Choice(get_args(Budget), case_sensitive=False), help="The pack's size."
)
@click.option("--max-chars", type=int, help="An exact size, from 400 to 6000.")
@click.option("--focus", metavar="TEXT", help="Your task. For new work, the pack is a brief.")
@click.option("--known-pack-hash", metavar="HASH", help="Say only whether the pack has changed.")
@session_option
@project_option
@json_option
def pack(as_json: bool, **arguments: Any) -> None:
    """Show what the next agent will be told."""
    run("mem_context_pack", as_json, **arguments)


@click.command()
@session_option
@project_option
@json_option
def check(as_json: bool, **arguments: Any) -> None:
    """Say whether the work is done. Exits 1 when it is not."""
    sys.exit(0 if run("mem_completion_check", as_json, **arguments)["done"] else 1)


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--all-projects", is_flag=True, help="Search every project.")
@click.option("--type", "types", multiple=True, help="Only items of this type, or `turn`.")
@click.option("--since", metavar="WHEN", help="A date, or an age such as 3d.")
@click.option("--host", help="Only this host's turns.")
@limit_option
@session_option
@project_option
@json_option
def search(words: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Search turns, items and notes with a plain question."""
    run("mem_search", as_json, query=" ".join(words), **arguments)


@click.command()
@click.argument("path", required=False)
@click.option("--since", metavar="WHEN", help="A date, or an age such as 3d.")
@click.option("--all-projects", is_flag=True, help="Of every project.")
@limit_option
@project_option
@json_option
def log(path: str | None, as_json: bool, **arguments: Any) -> None:
    """List turns, latest first. With PATH, those that changed that file or folder."""
    is_from_top = arguments["project_key"] or arguments["all_projects"]
    if path and not (is_from_top and not os.path.lexists(path)):
        path = os.path.abspath(path)
    run("log", as_json, path=path, **arguments)


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option(
    "--type", type=click.Choice(get_args(NoteType), case_sensitive=False), help="What it is."
)
@click.option("--supersedes", type=ITEM_ID, help="The item that it replaces.")
@click.option("--title", help="A short name.")
@click.option("--tag", "tags", multiple=True, help="For policies and inheritance.")
@click.option("--importance", type=int, help="From 1 to 5; ranks it in packs.")
@click.option("--everywhere", is_flag=True, help="Make it your rule in every project.")
@project_option
@json_option
def note(words: tuple[str, ...], everywhere: bool, as_json: bool, **arguments: Any) -> None:
    """State a fact, rule, decision or task in your own words."""
    if everywhere and (arguments["project_key"] or arguments["type"] not in (None, "constraint")):
        raise click.UsageError(
            "--everywhere makes a rule, so it takes no --project or other --type"
        )
    run(
        "note_everywhere" if everywhere else "mem_note_create",
        as_json,
        text=" ".join(words),
        **arguments,
    )


_STATUSES = get_args(SettableStatus)


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="STATUS ID...")
@click.option("--reason", help="Kept in the item's history.")
@click.option(
    "--quote", metavar="WORDS", help="With a turn's id: only the sentence with these words."
)
@json_option
@click.pass_context
def mark(
    context: click.Context, /, words: tuple[str, ...], as_json: bool, **more: str | None
) -> None:
    """Mark items done, dropped, dismissed or open.

    A turn that is dismissed is no longer quoted in packs.
    """
    statuses = [word.lower() for word in words if word.lower() in _STATUSES]
    if len(statuses) != 1 or len(words) < 2:
        raise click.UsageError(f"give ids and one of: {', '.join(_STATUSES)}")
    ids = [ITEM_ID.convert(word, None, context) for word in words if word.lower() not in _STATUSES]
    run("mem_item_update", as_json, ids=ids, status=statuses[0], **more)


@click.command()
@click.option("--since", metavar="TIME|HASH", help="By default, since the previous session.")
@project_option
@json_option
def changes(as_json: bool, **arguments: Any) -> None:
    """Show what opened and closed lately."""
    run("mem_recent_changes", as_json, **arguments)


@click.command()
@click.option("--query", metavar="TEXT", help="Only those with this in their first prompt.")
@limit_option
@project_option
@json_option
def sessions(as_json: bool, **arguments: Any) -> None:
    """List the project's sessions across hosts."""
    show(
        call("mem_session_list", **arguments),
        as_json,
        lambda result: (
            "\n".join(
                f"{s['session_id']:>5}  {s['display_label']}, {s['turn_count']} turns: "
                f"{s['summary']}"
                for s in result["items"]
            )
            or "None."
        ),
    )


_item_argument = click.argument("observation_id", type=ITEM_ID, metavar="ID")
_in_session = (session_option, project_option)

COMMANDS = [
    *(pack, check, search, log, note, mark, changes, sessions),
    view("open", "mem_open_work", "List open work, blockers and your rules.", *_in_session),
    view("get", "mem_get", "Show an item or a turn in full.", _item_argument),
    view("why", "mem_provenance", "Show where an item came from, and its history.", _item_argument),
    view(
        "undo",
        "undo",
        "Take back a mark, a note or a checkpoint.",
        click.argument("act_id", type=ITEM_ID, metavar="ID"),
    ),
    view("recent", "mem_recent", "List the latest items.", limit_option, *_in_session),
    view("brief", "mem_project_brief", "Show an overview of the project.", *_in_session),
    view("guard", "mem_scope_guard", "Show what must not be dropped.", *_in_session),
    view("health", "mem_health", "Find duplicates, contradictions and stale work.", project_option),
    view(
        "stats",
        "stats",
        "Show pack compression and completion checks.",
        limit_option,
        project_option,
    ),
    view(
        "sync-doc", "sync_doc", "Write the pack into a marked block of AGENTS.md.", project_option
    ),
    view(
        "rebuild",
        "rebuild",
        "Derive items again from the record, for all projects or one.",
        project_option,
    ),
]
