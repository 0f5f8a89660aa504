"""Opening and listing items, turns and sessions."""

from itertools import islice
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.model.acts import Mark
from agent_mem_daemon.model.items import HIDDEN, TYPES, WORK, Item, Status, clip
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.ids import owner_of, shown_item
from agent_mem_daemon.operations.memory import long_turns
from agent_mem_daemon.operations.memory.long_turns import ItemInTurn, OpenedTurn, TurnPage
from agent_mem_daemon.operations.results import (
    Listing,
    Origin,
    Result,
    ShortItem,
    WholeItem,
    WholeTurn,
    listing,
    origin,
    short_item,
    span_text,
    whole_item,
    whole_turn,
)
from agent_mem_daemon.operations.scope import scope_of, view_of, wait_for_fold
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import acts, items, sessions, turns
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal

_TURNS_SEARCHED = 6  # How many of a session's turns are searched for its last reply.


@operation()
def mem_recent(call: Call, arguments: tool.Recent) -> Listing[WholeItem]:
    return recent_items(call, tool.Search(query="", **asdict(arguments)))


def recent_items(call: Call, arguments: tool.Search, since: int = 0) -> Listing[WholeItem]:
    project = call.project(arguments.project_key)
    view = view_of(call, project, arguments.session_id)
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
    return listing(
        whole_item(call.store, item, project.key, view.policies.tags(item), context=0)
        for item in shown[arguments.offset : end]
    )


@operation()
def mem_get(call: Call, arguments: tool.Open) -> WholeItem | ShortItem | OpenedTurn | TurnPage:
    store, project = call.store, owner_of(call, arguments.observation_id)
    if stored := turns.get(store, arguments.observation_id):
        before, after = turns.beside(store, stored)
        around: Json = {"project_key": project.key, "previous_id": before, "next_id": after}
        if arguments.offset is not None:
            return long_turns.page(stored, arguments.offset, around)
        found = [
            ItemInTurn(**asdict(short_item(i)), span=(i.span.part, i.span.start, i.span.end))
            for i in items.of_source(store, stored.id)
            if i.type not in HIDDEN
        ]
        whole = OpenedTurn(**asdict(whole_turn(stored)) | around, items=found)
        return long_turns.abridged(whole) if call.caller.author == "agent" else whole
    item = shown_item(call, arguments.observation_id)
    if not call.may_reach(project):  # The item is inherited; the conversation around it is not.
        return short_item(item, inherited_from=project.key)
    return whole_item(store, item, project.key, view_of(call, project).policies.tags(item))


class Session(Result):
    session_id: int
    external_session_id: str
    runtime: str
    cwd: str | None
    started_at: str
    last_turn_at: str
    turn_count: int
    observation_count: int
    display_label: str
    first_input_preview: str
    summary: str  # Its first request, and how its last reply begins.
    ending: str


class Change(Result):
    at: str
    from_status: str | None
    status: str
    rule: str
    turn_id: int | None = None
    act_id: int | None = None
    by: str | None = None
    reason: str | None = None
    evidence: str | None = None


class SourceSpan(Result):
    source_id: int
    part: str
    start: int
    end: int
    text: str


class Provenance(Origin, kw_only=True):
    memory_kind: str
    memory_id: int
    observation_id: int
    project_key: str
    model_name: str | None
    cwd: str | None
    created_at: str | None
    rule: str | None  # The rule that found it.
    source_span: SourceSpan | None
    source_observation: ShortItem | None
    history: list[Change]
    source_session: Session | None
    source_turn: WholeTurn | None


@operation()
def mem_provenance(call: Call, arguments: tool.Get) -> Provenance:
    store, any_id = call.store, arguments.observation_id
    project = owner_of(call, any_id)
    if not call.may_reach(project):
        raise Refusal(
            f"{any_id} is inherited from {project.key}, whose turns this agent may not read"
        )
    source = turns.get(store, any_id)
    item = None if source else shown_item(call, any_id)
    source = source or (turns.get(store, item.span.source_id) if item else None)
    return Provenance(
        memory_kind="observation" if item else "turn",
        memory_id=any_id,
        observation_id=any_id,
        project_key=project.key,
        **origin(source),
        model_name=source.turn.model if source else None,
        cwd=source.turn.cwd if source else None,
        created_at=clock.iso(item.created_at) if item else None,
        rule=item.rule if item else None,
        source_span=SourceSpan(**asdict(item.span), text=span_text(store, item.span))
        if item
        else None,
        source_observation=short_item(item) if item else None,
        history=[_change(store, entry) for entry in items.history(store, any_id)],
        source_session=_session(store, source.session_id) if source else None,
        source_turn=whole_turn(source) if source else None,
    )


def _change(store: Store, entry: items.Entry) -> Change:
    before = entry.before.status if entry.before else None
    change = Change(clock.iso(entry.at), before, entry.status, entry.rule)
    if act := acts.get(store, entry.event_id):
        change.act_id, change.by = act.id, act.author
        change.reason = act.body.reason if isinstance(act.body, Mark) else None
    else:
        change.turn_id = entry.event_id
    change.evidence = clip(span_text(store, entry.evidence)) if entry.evidence else None
    return change


def _session(store: Store, session_id: int) -> Session:
    [first] = turns.opening(store, session_id, 1)
    latest = [*islice(turns.backwards(store, session_id), _TURNS_SEARCHED)] or [first]
    reply = next((stored.turn.reply for stored in latest if stored.turn.reply), "")
    asked, outcome = prompts.request_in(first.turn.user), prompts.opening(reply)
    return Session(
        session_id=session_id,
        external_session_id=first.turn.session,
        runtime=first.turn.runtime,
        cwd=first.turn.cwd,
        started_at=clock.iso(first.turn.started_at),
        last_turn_at=clock.iso(latest[0].turn.started_at),
        turn_count=sessions.turn_count(store, session_id),
        observation_count=sessions.item_count(store, session_id),
        display_label=f"{first.turn.runtime} {clock.date(first.turn.started_at)}",
        first_input_preview=clip(first.turn.user, 120),
        summary=clip(" → ".join(filter(None, [clip(asked, 120 if outcome else 240), outcome]))),
        ending=latest[0].turn.how_it_ended,
    )


@operation()
def mem_session_list(call: Call, arguments: tool.SessionList) -> Listing[Session]:
    project = call.project(arguments.project_key)
    wait_for_fold(call, project)
    page = (arguments.limit, arguments.offset, arguments.query)
    found = sessions.latest(call.store, project.id, *page)
    return listing(_session(call.store, session.id) for session in found)


class Page(tool.InSession, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=200)] = 50
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0


class ItemPage(Page, kw_only=True):
    status: Status = "open"
    types: tuple[str, ...] = ()


class ItemSeenHere(ShortItem, kw_only=True):
    not_counted: str = ""  # Why it does not block: `elsewhere`, `run_since`, `doubtful`.


class SomeItems(Listing[ItemSeenHere]):
    total: int


@operation()
def list_items(call: Call, arguments: ItemPage) -> SomeItems:
    """Items of one status on all branches, latest change first."""
    view, state, *_ = scope_of(call, arguments)
    kinds = [kind for kind in TYPES if kind in (arguments.types or TYPES)]
    end = arguments.offset + arguments.limit
    page = view.items(arguments.status, *kinds, most=end)[arguments.offset : end]
    counted = {item.id for item in state.work}

    def seen(item: Item) -> ItemSeenHere:
        shown = ItemSeenHere(**asdict(short_item(item)))
        if item.state.status == "open" and item.type in WORK and item.id not in counted:
            is_here = state.checkout.includes_work_of(item.branch, item.created_at)
            if item.type == "failed_check":
                is_here = state.checkout.holds_code_of(item.branch, item.created_at)
            why = "run_since" if item.type == "failed_check" else "doubtful"
            shown.not_counted = why if is_here else "elsewhere"
        return shown

    return SomeItems([*map(seen, page)], len(page), view.count(arguments.status, kinds))


@operation()
def list_turns(call: Call, arguments: Page) -> Listing[WholeTurn]:
    """One session's turns, oldest first."""
    session_id = call.session(call.project(arguments.project_key), arguments.session_id)
    found = turns.in_session(call.store, session_id, arguments.limit, arguments.offset)
    return listing(map(whole_turn, found))
