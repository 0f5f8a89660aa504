"""Whether an agent that is about to stop should be sent back, and why. Pure."""

from agent_mem_daemon.derivation.checks.paths import is_project_code
from agent_mem_daemon.derivation.hints import claim_in
from agent_mem_daemon.derivation.text.layout import prose_lines
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.model.paths import resolve
from agent_mem_daemon.model.turns import Edit, Turn
from agent_mem_daemon.views.verdict import Verdict

_MOST_NAMED = 6


def reason_to_go_on(turn: Turn, reply: str, verdict: Verdict) -> str:
    is_asking = turn.ending in ("question", "plan") or reply.rstrip("*_ \n").endswith(("?", "？"))
    if is_asking or not reply:
        return ""
    obstacles = [item for items in verdict.obstacles.values() for item in items]
    red = [
        item
        for item in verdict.obstacles.get("verification_failed", [])
        if item.state.at >= turn.started_at
        and not (item.state.run and item.state.run.predates_edits)
    ]
    only_answers = not turn.has_work and turn.user.rstrip().endswith(("?", "？"))
    if obstacles and claim_in(prose_lines(reply)) and (turn.events or not only_answers):
        opening = "You said that this is done, but these stand in the way:"
    elif red and _has_edited_code(turn):
        opening, obstacles = "You edited code, and left a check failing:", red
    else:
        return ""
    closing = "Deal with each, settle it with mem_checkpoint, or tell the user what is left."
    return "\n".join([opening, *map(_line, obstacles[:_MOST_NAMED]), closing])


def _has_edited_code(turn: Turn) -> bool:
    folder = resolve("/", turn.cwd or "/")
    edited = (resolve(folder, event.path) for event in turn.events if isinstance(event, Edit))
    return any(is_project_code(path, folder) for path in edited)


def _line(item: Item) -> str:
    run = item.state.run
    return " ".join(
        [f"- #{item.id} {item.summary}", *((run.summary, *run.failures[:2]) if run else ())]
    )
