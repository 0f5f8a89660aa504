"""Gathering what a pack may show."""

from agent_mem_daemon import clock
from agent_mem_daemon.extraction import matching_terms, summarize_session
from agent_mem_daemon.model.items import HIDDEN, Item
from agent_mem_daemon.store import items
from agent_mem_daemon.views.inheritance import Inherited
from agent_mem_daemon.views.pack import MOST_LINES, Line, Material
from agent_mem_daemon.views.state import WorkState
from agent_mem_daemon.views.view import View, session_ends

_DONE_LATELY = 3
_FLAG_DROPPED_RULES_FOR = 30 * clock.DAY
_SECTION_OF_REMARK = {"constraint": "rules", "decision": "decisions"}


def gather(
    view: View, state: WorkState, inherited: list[Inherited], focus: str, notices: list[str]
) -> tuple[Material, list[Item]]:
    """The material, and the items that a policy keeps out of it."""
    most = -1 if focus else MOST_LINES
    sections: dict[str, list[Item]] = {
        "objective": [state.objective] if state.objective else [],
        "dropped_rules": rules_dropped_by_agents(view),
        "blockers": state.blockers,
        "failed_checks": state.failed_checks,
        "pending": state.pending,
        "dod_missing": state.dod_missing,
        "rules": [],
        "decisions": [],
        "notes": [],
        "completed": _done_lately(view),
    }
    unlisted = {}
    for kind in ("decision", "note"):
        found = view.items("open", kind, most=most)
        sections[_SECTION_OF_REMARK.get(kind, "notes")] += found
        if 0 <= most <= len(found):
            unlisted[f"{kind}s"] = view.count("open", [kind]) - len(found)
    for rule in view.items("open", "constraint"):
        sections[_section(rule)].append(rule)

    lines: dict[str, list[Line]] = {name: [] for name in sections}
    excluded = []
    own = ((name, item, None) for name, found in sections.items() for item in found)
    for name, item, source in (*own, *((_section(i), i, key) for i, key in inherited)):
        if view.policies.hides(item, "pack", view.now):
            excluded.append(item)
        else:
            lines[name].append(Line(item, view.policies.favours(item, "pack"), source))

    material = Material(
        project_key=view.project.key,
        newest_turn_at=view.newest_turn_at,
        lines=lines,
        unlisted=unlisted,
        last_session="" if state.other_branch_count else _last_session(view),
        counted_apart={
            "on other branches": state.other_branch_count,
            "dormant": view.dormant_count,
            "by policy": len(excluded),
        },
        notices=notices,
        focus=matching_terms(focus) if focus else frozenset(),
    )
    return material, excluded


def _done_lately(view: View) -> list[Item]:
    """A result from before the latest reversal may describe what has since been undone."""
    reversals = view.items("superseded", "decision", most=1) + view.items(
        "dropped", "decision", most=1
    )
    since = max((decision.state.seq for decision in reversals), default=0)
    results = view.items("done", "completed_item", most=_DONE_LATELY)[:_DONE_LATELY]
    return [result for result in results if result.state.seq >= since]


def _last_session(view: View) -> str:
    """It quotes two turns, so it is left out if they say what is hidden or no longer holds."""
    if view.policies.exist or not view.last_session_id:
        return ""
    first, last = session_ends(view.store, view.last_session_id)
    for item in items.select(view.store, "source_id IN (?, ?)", first.id, last.id):
        changed_later = item.state.seq > item.created_seq
        if changed_later and item.state.status != "open" and item.type not in HIDDEN:
            return ""
    return summarize_session(first.turn, last.turn)


def _section(remark: Item) -> str:
    """Only the user's words are rules. An agent's may have come from a web page."""
    if remark.type == "constraint" and remark.author != "user":
        return "notes"
    return _SECTION_OF_REMARK.get(remark.type, "notes")


def rules_dropped_by_agents(view: View) -> list[Item]:
    since = (view.newest_turn_at or 0) - _FLAG_DROPPED_RULES_FOR
    return [
        rule
        for status in ("dropped", "dismissed", "superseded", "done", "dormant")
        for rule in view.items(status, "constraint", most=MOST_LINES)
        if (rule.author, rule.state.settled_by) == ("user", "agent") and rule.state.at > since
    ]
