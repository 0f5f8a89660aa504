"""Whether an agent that is about to stop should be sent back, and why. Pure."""

from agent_mem_daemon.derivation.checks.paths import edits_code
from agent_mem_daemon.derivation.hints import claim_in
from agent_mem_daemon.derivation.text.layout import prose_lines
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.model.turns import Turn
from agent_mem_daemon.views.verdict import Verdict

_MOST_NAMED = 6


def reason_to_go_on(turn: Turn, reply: str, verdict: Verdict) -> str:
    is_asking = turn.ending in ("question", "plan") or reply.rstrip("*_ \n").endswith(("?", "？"))
    if is_asking or not reply:
        return ""
    obstacles = [item for items in verdict.obstacles.values() for item in items]
    red = [
        item
        for reason in ("verification_failed", "verification_stale")
        for item in verdict.obstacles.get(reason, [])
        if item.state.at >= turn.started_at
        and not (item.state.run and item.state.run.predates_edits)
    ]
    only_answers = not turn.has_work and turn.user.rstrip().endswith(("?", "？"))
    if obstacles and claim_in(prose_lines(reply)) and (turn.events or not only_answers):
        opening = "You said that this is done, but these stand in the way:"
    elif red and edits_code(turn):
        opening, obstacles = "You edited code, and left a check failing:", red
    else:
        return ""
    closing = "Deal with each, settle it with mem_checkpoint, or tell the user what is left."
    return "\n".join([opening, *map(_line, obstacles[:_MOST_NAMED]), closing])


def _line(item: Item) -> str:
    run = item.state.run
    return " ".join(
        [f"- #{item.id} {item.summary}", *((run.summary, *run.failures[:2]) if run else ())]
    )
