"""What the inspector's pages show beyond the tools' own answers."""

from collections import Counter

import msgspec

from agent_mem_daemon import clock
from agent_mem_daemon.model import policies
from agent_mem_daemon.model.items import TYPES, WORK
from agent_mem_daemon.model.turns import Plan
from agent_mem_daemon.operations import shapes
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.governance.policies import listed_policies
from agent_mem_daemon.operations.handoff import packs
from agent_mem_daemon.operations.handoff.switching import asking_turn
from agent_mem_daemon.operations.memory.lookup import Page, owner_of
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import items, sessions, turns
from agent_mem_daemon.store.tables.turns import StoredTurn
from agent_mem_daemon.views import inheritance
from agent_mem_daemon.views.handoff.headline import how_it_stopped
from agent_mem_daemon.views.handoff.story import Story
from agent_mem_protocol import arguments as tool


@operation()
def explain_stop(call: Call, arguments: tool.InProject) -> Json:
    """The turns that the pack leads with, and the state of git."""
    view, state = call.open(arguments)
    pack = packs.build_uncounted(call, tool.Pack(project_key=arguments.project_key)).pack
    checkout = state.checkout
    work = view.items("open", *WORK)
    elsewhere = Counter(i.branch for i in work if not checkout.counts(i.branch, i.created_at))
    names = ("branch", "head", "operation", "uncommitted", "unpushed", "folder")
    return {
        "state": pack.work_status,
        "story": pack.story and _story(pack.story),
        "git": {name: getattr(checkout, name) for name in names},
        "root_path": view.project.root,
        "branches": {name: elsewhere[name] for name in sorted(checkout.lineage.others)},
    }


def _story(story: Story) -> Json:
    def quote(stored: StoredTurn, text: str) -> Json:
        return {"turn_id": stored.id, "text": text}

    last = story.last.turn
    said = (
        quote(stored, text)
        for stored in reversed(story.turns)
        for text in (stored.turn.reply, stored.turn.proposal, _last_remark(stored))
        if text
    )
    plans = (
        {"turn_id": stored.id, "steps": msgspec.to_builtins(event.steps)}
        for stored in reversed(story.turns)
        for event in reversed(stored.turn.events)
        if isinstance(event, Plan)
    )
    return {
        "turn_id": story.last.id,
        "host": last.runtime,
        "at": clock.iso(last.active_at),
        "why": how_it_stopped(last),
        "request": quote(*asking_turn(story)),
        "last_words": next(said, None),
        "plan": next(plans, None),
    }


def _last_remark(stored: StoredTurn) -> str:
    return stored.turn.remarks[-1].text if stored.turn.remarks else ""


@operation()
def project_turns(call: Call, arguments: Page) -> Json:
    """Of all sessions, latest first."""
    project = call.project(arguments.project_key)
    found = turns.latest(call.store, project.id, arguments.limit, arguments.offset)
    return shapes.listing(map(shapes.whole_turn, found))


@operation()
def place_in_session(call: Call, arguments: tool.Get) -> Json:
    owner_of(call, arguments.observation_id)
    stored = turns.get(call.store, arguments.observation_id)
    return {
        "place": stored and turns.ids_in_session(call.store, stored.session_id).index(stored.id)
    }


@operation()
def stored_hosts(call: Call, arguments: tool.Nothing) -> Json:
    """When each host's latest turn began, however it came in."""
    return {"hosts": {host: clock.iso(at) for host, at in sessions.latest_by_host(call.store)}}


@operation()
def explain_policies(call: Call, arguments: tool.InProject) -> Json:
    """Own policies, then inherited ones, each with the number of open items that it matches."""
    view = call.view(call.project(arguments.project_key))
    open_items = items.with_status(call.store, view.project.id, "open", TYPES)

    def explained(policy: Json, source_key: str | None) -> Json:
        rule = msgspec.convert(policy["rule"], policies.Rule)
        return {
            **policy,
            "inherited_from": source_key,
            "match_count": sum(rule.selector.matches(i, view.policies.tags(i)) for i in open_items),
            "has_default_scope": rule.apply_to == policies.default_surfaces(policy["policy_kind"]),
        }

    inherited = [
        explained(policy, source.project.key)
        for link, source in call.sources(view)
        if inheritance.shares_policies(link)
        for policy in listed_policies(source)
    ]
    return shapes.listing([*(explained(own, None) for own in listed_policies(view)), *inherited])
