"""`agent-mem show`: a session in order."""

import sys
from collections.abc import Iterator
from datetime import datetime

import click

from agent_mem_daemon.cli.common import ITEM_ID, Failure, Json, call, json_option, project_option
from agent_mem_daemon.cli.common import show as show_result

_PAGE = 50
_ENDINGS = {
    "limit": "A usage limit cut this turn off.",
    "error": "An error cut this turn off.",
    "interrupted": "You interrupted this turn.",
    "silence": "This turn has no final reply.",
}


@click.command()
@click.argument("session_id", metavar="[SESSION]", type=ITEM_ID, required=False)
@project_option
@json_option
def show(session_id: int | None, project_key: str | None, as_json: bool) -> None:
    """Read a session in order; the latest by default. `agent-mem sessions` has the ids."""
    if session_id is None:
        latest = call("mem_session_list", project_key=project_key, limit=1)["items"]
        if not latest:
            raise Failure("this project has no session yet")
        session_id = latest[0]["session_id"]
    turns: list[Json] = []
    asked = {"project_key": project_key, "session_id": session_id, "limit": _PAGE}
    while page := call("list_turns", **asked, offset=len(turns))["items"]:
        turns += page
    session = {"session_id": session_id, "turns": turns}
    if as_json or not sys.stdout.isatty():
        show_result(session, as_json, _markdown)
    else:
        click.echo_via_pager(_rendered(_markdown(session)), color=True)


def _markdown(session: Json) -> str:
    return "\n\n".join(part for turn in session["turns"] for part in _parts(turn) if part)


def _parts(turn: Json) -> Iterator[str]:
    at = datetime.fromisoformat(turn["created_at"]).astimezone().strftime("%Y-%m-%d %H:%M")
    speaker = "Sub-agent" if turn["delegated"] else "You" if turn["voice"] == "person" else "Script"
    yield f"## #{turn['id']} {speaker}, {at}"
    yield from turn["input_messages"]
    yield f"### {turn['runtime']}"
    yield from turn["remarks"]
    activity = "\n".join(line for event in turn["tool_events"] for line in _activity(event))
    yield "\n".join(f"    {line}" for line in activity.splitlines())
    yield turn["assistant_message"]
    if ending := _ENDINGS.get(turn["ending"]):
        yield f"*{ending}*"


def _activity(event: Json) -> Iterator[str]:
    if event["type"] == "edit":
        yield f"edited {event['path']}"
    elif event["type"] == "plan":
        yield from (f"plan: {step['step']} ({step['status']})" for step in event["steps"])
    else:
        code = event.get("exit_code")
        yield f"$ {event['command']}" + (f"  (exit {code})" if code else "")
        for result in event.get("results", ()):
            yield f"  {result['outcome']} {result.get('summary', '')}".rstrip()
            yield from (f"    {failure}" for failure in result.get("failures", ()))
        yield from (f"  {error}" for error in event.get("errors", ()))


def _rendered(markdown: str) -> str:
    from rich.console import Console
    from rich.markdown import Markdown

    console = Console()
    with console.capture() as captured:
        console.print(Markdown(markdown, hyperlinks=False))
    return captured.get()
