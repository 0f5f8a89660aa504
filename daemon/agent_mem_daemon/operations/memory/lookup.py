"""Opening and listing items, turns and sessions."""

from itertools import islice
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.model.acts import Mark
from agent_mem_daemon.model.items import HIDDEN, QUOTED, TYPES, Item, Status, clip
from agent_mem_daemon.operations import shapes
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.memory import long_turns
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import acts, anchors, items, projects, sessions, turns
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.views.checks import CHECK_TYPES
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import NotFound, Refusal

_TURNS_SEARCHED_FOR_A_REPLY = 6


@operation()
def mem_recent(call: Call, arguments: tool.Recent) -> Json:
    return recent_items(call, tool.Search(query="", **asdict(arguments)))


def recent_items(call: Call, arguments: tool.Search, since: int = 0) -> Json:
    project = call.project(arguments.project_key)
    view = call.view(project, arguments.session_id)
    end = arguments.offset + arguments.limit
    found = items.recent(
        call.store,
        project.id,
        2000 if view.policies.exist else end,
        session_id=view.session_id,
        types=arguments.types,
        statuses=arguments.statuses,
        runtime=arguments.runtime,
    )
    shown = [item for item in found if not view.policies.hides(item, "retrieval", view.now)]
    shown = [item for item in shown if item.state.at >= since]
    return shapes.listing(
        shapes.whole_item(call.store, item, project.key, view.policies.tags(item), context=0)
        for item in shown[arguments.offset : end]
    )


def owner_of(call: Call, any_id: int, to_write: bool = False) -> Project:
    """The settled project of an item, a turn or an act. One out of reach looks like none."""
    anchor = anchors.get(call.store, any_id)
    project = projects.holding(call.store, anchor.span.source_id if anchor else any_id)
    if not project or not (
        call.may_reach(project, to_write) or (not to_write and _is_inherited(call, any_id))
    ):
        raise _missing(any_id)
    call.view(project)
    return project


def _is_inherited(call: Call, item_id: int) -> bool:
    inherited = call.inherited(call.view(call.own)) if call.own else []
    return any(item.id == item_id for item, _ in inherited)


def _missing(any_id: int) -> NotFound:
    return NotFound(
        f"there is no item {any_id} here; mem_search and mem_open_work give current ids"
    )


def shown_item(call: Call, item_id: int) -> Item:
    found = items.get(call.store, item_id)
    if found and found.item.type in (*TYPES, *CHECK_TYPES, *QUOTED):
        return found.item
    if turns.get(call.store, item_id):
        raise Refusal(f"{item_id} is a turn, not an item; mem_get lists the items of a turn")
    raise _missing(item_id)


@operation()
def mem_get(call: Call, arguments: tool.Open) -> Json:
    store, project = call.store, owner_of(call, arguments.observation_id)
    if stored := turns.get(store, arguments.observation_id):
        derived = items.of_source(store, stored.id)
        spans = [
            {**shapes.brief(i), "span": [i.span.part, i.span.start, i.span.end]}
            for i in derived
            if i.type not in HIDDEN
        ]
        before, after = turns.beside(store, stored)
        around = {"project_key": project.key, "previous_id": before, "next_id": after}
        if arguments.offset is not None:
            return {**long_turns.page(stored, arguments.offset), **around}
        whole = {**shapes.whole_turn(stored), **around, "items": spans}
        return long_turns.abridged(stored, whole) if call.caller.author == "agent" else whole
    item = shown_item(call, arguments.observation_id)
    if not call.may_reach(project):  # The item is inherited; the conversation around it is not.
        return {**shapes.brief(item), "inherited_from_project_key": project.key}
    return shapes.whole_item(store, item, project.key, call.view(project).policies.tags(item))


@operation()
def mem_provenance(call: Call, arguments: tool.Get) -> Json:
    store, any_id = call.store, arguments.observation_id
    project = owner_of(call, any_id)
    if not call.may_reach(project):
        raise Refusal(
            f"{any_id} is inherited from {project.key}, whose turns this agent may not read"
        )
    source = turns.get(store, any_id)
    item = None if source else shown_item(call, any_id)
    source = source or (turns.get(store, item.span.source_id) if item else None)
    return {
        "memory_kind": "observation" if item else "turn",
        "memory_id": any_id,
        "observation_id": any_id,
        "project_key": project.key,
        **shapes.origin(source),
        "model_name": source and source.turn.model,
        "cwd": source and source.turn.cwd,
        "created_at": item and clock.iso(item.created_at),
        "rule": item and item.rule,
        "source_span": item and shapes.span_json(store, item.span),
        "source_observation": item and shapes.brief(item),
        "history": [_change(store, entry) for entry in items.history(store, any_id)],
        "source_session": source and _session(store, source.session_id),
        "source_turn": source and shapes.whole_turn(source),
    }


def _change(store: Store, entry: items.Entry) -> Json:
    act = acts.get(store, entry.event_id)
    return {
        "at": clock.iso(entry.at),
        "from_status": entry.before and entry.before.status,
        "status": entry.status,
        "rule": entry.rule,
        "act_id" if act else "turn_id": entry.event_id,
        **({"by": act.author} if act else {}),
        **({"reason": act.body.reason} if act and isinstance(act.body, Mark) else {}),
        **({"evidence": clip(shapes.span_text(store, entry.evidence))} if entry.evidence else {}),
    }


def _session(store: Store, session_id: int) -> Json:
    [first] = turns.opening(store, session_id, 1)
    latest = list(islice(turns.backwards(store, session_id), _TURNS_SEARCHED_FOR_A_REPLY)) or [
        first
    ]
    reply = next((stored.turn.reply for stored in latest if stored.turn.reply), "")
    asked, outcome = prompts.request_in(first.turn.user), prompts.opening(reply)
    return {
        "session_id": session_id,
        "external_session_id": first.turn.session,
        "runtime": first.turn.runtime,
        "cwd": first.turn.cwd,
        "started_at": clock.iso(first.turn.started_at),
        "last_turn_at": clock.iso(latest[0].turn.started_at),
        "turn_count": sessions.turn_count(store, session_id),
        "observation_count": sessions.item_count(store, session_id),
        "display_label": f"{first.turn.runtime} {clock.date(first.turn.started_at)}",
        "first_input_preview": clip(first.turn.user, 120),
        "summary": clip(" → ".join(filter(None, [clip(asked, 120 if outcome else 240), outcome]))),
        "ending": latest[0].turn.how_it_ended,
    }


@operation()
def mem_session_list(call: Call, arguments: tool.SessionList) -> Json:
    project = call.project(arguments.project_key)
    call.view(project)
    page = (arguments.limit, arguments.offset, arguments.query)
    found = sessions.latest(call.store, project.id, *page)
    return shapes.listing(_session(call.store, session.id) for session in found)


class Page(tool.InSession, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=200)] = 50
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0


class ItemPage(Page, kw_only=True):
    status: Status = "open"
    types: tuple[str, ...] = ()


@operation()
def list_items(call: Call, arguments: ItemPage) -> Json:
    """Items of one status on all branches, latest change first."""
    view = call.view(call.project(arguments.project_key), arguments.session_id)
    kinds, end = (
        [k for k in TYPES if k in (arguments.types or TYPES)],
        arguments.offset + arguments.limit,
    )
    page = view.items(arguments.status, *kinds, most=end)[arguments.offset : end]
    return shapes.listing(shapes.briefs(page), total=view.count(arguments.status, kinds))


@operation()
def list_turns(call: Call, arguments: Page) -> Json:
    """One session's turns, oldest first."""
    session_id = call.session(call.project(arguments.project_key), arguments.session_id)
    found = turns.in_session(call.store, session_id, arguments.limit, arguments.offset)
    return shapes.listing(map(shapes.whole_turn, found))
