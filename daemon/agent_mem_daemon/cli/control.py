"""Commands that decide what is kept: projects, pausing, excluding and forgetting."""

import os
import sys
from datetime import UTC, datetime
from typing import Any

import click

from agent_mem_daemon.cli.common import ITEM_ID, Json, daemon, home, json_option, run, show, view
from agent_mem_daemon.config import editing_config, load_config


def _project_table(result: Json) -> str:
    width = max((len(project["project_key"]) for project in result["items"]), default=0)
    rows = [
        f"{p['project_key']:<{width}}  {p['last_activity'][:10]}  {p['turn_count']:>6} turns  "
        f"{p['pending_count'] + p['blocker_count'] + p['failed_check_count']:>4} open  "
        f"{p['root_path'] or ''}"
        for p in result["items"]
    ]
    return "\n".join(rows) or "Nothing has been captured yet. Run `agent-mem setup`."


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def projects(context: click.Context, as_json: bool) -> None:
    """List, rename and merge projects."""
    if not context.invoked_subcommand:
        context.invoke(list_projects, as_json=as_json)


@projects.command("list")
@json_option
def list_projects(as_json: bool) -> None:
    """List projects, latest activity first."""
    show(daemon().call("list_projects"), as_json, _project_table)


def _follow_in_config(old: str, new: str) -> None:
    with editing_config(home()) as document:
        settings = document.get("projects", {})
        if old in settings and new not in settings:
            settings[new] = settings.pop(old)
        lists = [document.get("memory", {}).get("inherit_everywhere", [])]
        for keys in lists + [project.get("may_read", []) for project in settings.values()]:
            if old in keys:
                keys[keys.index(old)] = new


@projects.command()
@click.argument("project_key", metavar="KEY")
@click.argument("new_key")
@json_option
def rename(as_json: bool, **arguments: Any) -> None:
    """Give a project another key. config.toml follows."""
    result = run("rename_project", as_json, **arguments)
    _follow_in_config(result["previous_key"], result["project_key"])


projects.add_command(
    view(
        "merge",
        "merge_projects",
        "Move everything of project KEY into project INTO.",
        click.argument("project_key", metavar="KEY"),
        click.argument("into"),
    )
)


@click.group()
def capture() -> None:
    """Pause capture, or keep folders out of it."""


def _report(as_json: bool) -> None:
    settings = load_config(home()).capture
    state = {"paused": settings.paused, "exclude": settings.exclude}
    excluded = "".join(f"\nExcluded: {folder}" for folder in settings.exclude)
    show(
        state,
        as_json,
        lambda _: f"Capture is {'paused' if settings.paused else 'not paused'}.{excluded}",
    )


@capture.command()
@json_option
def pause(as_json: bool) -> None:
    """Keep no turn that starts from now until `resume`, not even in a later import."""
    if not load_config(home()).capture.paused:
        with editing_config(home()) as document:
            section = document.setdefault("capture", {})
            earlier = [dict(pause) for pause in section.pop("pauses", [])]
            section["pauses"] = [*earlier, {"start": datetime.now(UTC)}]
    _report(as_json)


@capture.command()
@json_option
def resume(as_json: bool) -> None:
    """End a pause."""
    with editing_config(home()) as document:
        for entry in document.get("capture", {}).get("pauses", []):
            entry.setdefault("end", datetime.now(UTC))
    _report(as_json)


@capture.command()
@click.argument("folder", type=click.Path(file_okay=False))
@click.option("--undo", is_flag=True, help="Capture the folder again.")
@json_option
def exclude(folder: str, undo: bool, as_json: bool) -> None:
    """Keep no more turns from FOLDER. `forget` erases those already kept."""
    path = os.path.realpath(os.path.expanduser(folder))
    with editing_config(home()) as document:
        folders = document.setdefault("capture", {}).setdefault("exclude", [])
        listed = [entry for entry in folders if os.path.realpath(os.path.expanduser(entry)) == path]
        for entry in listed if undo else []:
            folders.remove(entry)
        if not (undo or listed):
            folders.append(path)
    _report(as_json)


@click.command()
@click.argument("ids", nargs=-1, type=ITEM_ID)
@click.option("--session", metavar="ID", help="A session, by our id (7 or #7) or the host's.")
@click.option(
    "--project",
    "project_key",
    metavar="KEY",
    help="A whole project; or the one that --session or --before applies to.",
)
@click.option(
    "--before",
    metavar="DATE",
    help="Everything before this date (UTC), in all projects unless one is named.",
)
@click.option(
    "--word", "words", multiple=True, help="A name or phrase, wherever it stands in any project."
)
@click.option("--include-open", is_flag=True, help="With --before, erase open work too.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@json_option
def forget(
    ids: tuple[int, ...], words: tuple[str, ...], yes: bool, as_json: bool, **scope: Any
) -> None:
    """Erase items, turns, a session, a project or old history. This cannot be undone."""
    session, key, before = scope["session"], scope["project_key"], scope["before"]
    for option, value in (("--session", session), ("--project", key), ("--before", before)):
        if value == "":  # As from an unset shell variable. Leaving it out would erase more.
            raise click.UsageError(f"{option} is empty")
    chosen = bool(ids) + bool(session) + bool(before) + bool(words)
    if chosen > 1 or not (chosen or key) or (words and key):
        raise click.UsageError("give ids, --session, --before, --word or --project")
    if words:
        what = f"{', '.join(words)} everywhere"
    elif ids:
        what = ", ".join(f"#{item_id}" for item_id in ids)
    else:
        what = f"session {session}" if session else f"everything in {key or 'every project'}"
        what += f" before {before}, rules and decisions too" if before else ""
    if not yes:
        if not sys.stdin.isatty():
            raise click.UsageError(f"this erases {what} for good; add --yes")
        if ids or session:
            click.echo(
                "A turn's items go with it, reworded too. Work it finished stays finished.",
                err=True,
            )
        click.confirm(f"Erase {what} for good?", abort=True, err=True)
    if words:
        result = run("forget_words", as_json, words=words)
    elif ids:
        result = run("mem_forget", as_json, ids=ids)
    else:
        result = run("forget_history", as_json, all_projects=not (key or session), **scope)
    offered = [] if yes or as_json else [entry["word"] for entry in result.get("words_left", [])]
    if wanted := [word for word in offered if click.confirm(f"Erase {word} there too?", err=True)]:
        run("forget_words", as_json, words=wanted)


COMMANDS = [projects, capture, forget]
