"""What the inspector's pages show beyond the tools' own answers."""

from collections import Counter

import msgspec
from msgspec.structs import asdict

from agent_mem_daemon import clock
from agent_mem_daemon.model import policies
from agent_mem_daemon.model.items import TYPES, WORK
from agent_mem_daemon.model.turns import Step
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.governance.policies import ListedPolicy, listed_policies
from agent_mem_daemon.operations.handoff import packs
from agent_mem_daemon.operations.handoff.switching import asking_turn
from agent_mem_daemon.operations.ids import owner_of
from agent_mem_daemon.operations.memory.lookup import Page
from agent_mem_daemon.operations.results import (
    Listing,
    Result,
    WholeTurn,
    listing,
    whole_turn,
)
from agent_mem_daemon.operations.scope import (
    scope_of,
    sources_of,
    view_of,
)
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import items, sessions, turns
from agent_mem_daemon.store.tables.turns import StoredTurn
from agent_mem_daemon.views import inheritance
from agent_mem_daemon.views.handoff.fact_lines import latest_plan
from agent_mem_daemon.views.handoff.headline import how_it_stopped
from agent_mem_daemon.views.handoff.story import Story
from agent_mem_protocol import arguments as tool


class Quote(Result):
    turn_id: int
    text: str


class LatestPlan(Result):
    turn_id: int
    steps: list[Step]


class LastWork(Result):
    turn_id: int
    host: str
    at: str
    why: str
    request: Quote
    last_words: Quote | None
    plan: LatestPlan | None


class ExplainedStop(Result):
    state: str | None
    story: LastWork | None
    git: Json
    root_path: str | None
    branches: dict[str, int]  # How much work is open on each other branch.


@operation()
def explain_stop(call: Call, arguments: tool.InProject) -> ExplainedStop:
    """The turns that the pack leads with, and the state of git."""
    scope = scope_of(call, arguments)
    pack, checkout = packs.build(call, scope, tool.Pack())[0].pack, scope.state.checkout
    work = scope.view.items("open", *WORK)
    elsewhere = Counter(i.branch for i in work if not checkout.counts(i.branch, i.created_at))
    names = ("branch", "head", "operation", "uncommitted", "unpushed", "folder")
    return ExplainedStop(
        state=pack.work_status,
        story=_last_work(pack.story) if pack.story else None,
        git={name: getattr(checkout, name) for name in names},
        root_path=scope.view.project.root,
        branches={name: elsewhere[name] for name in sorted(checkout.lineage.others)},
    )


def _last_work(story: Story) -> LastWork:
    last, (asking, request), plan = story.last.turn, asking_turn(story), latest_plan(story)
    said = (
        Quote(stored.id, text)
        for stored in reversed(story.turns)
        for text in (stored.turn.reply, stored.turn.proposal, _last_remark(stored))
        if text
    )
    return LastWork(
        turn_id=story.last.id,
        host=last.runtime,
        at=clock.iso(last.active_at),
        why=how_it_stopped(last),
        request=Quote(asking.id, request),
        last_words=next(said, None),
        plan=LatestPlan(plan[0].id, plan[1]) if plan else None,
    )


def _last_remark(stored: StoredTurn) -> str:
    return stored.turn.remarks[-1].text if stored.turn.remarks else ""


@operation()
def project_turns(call: Call, arguments: Page) -> Listing[WholeTurn]:
    """Of all sessions, latest first."""
    project = call.project(arguments.project_key)
    found = turns.latest(call.store, project.id, arguments.limit, arguments.offset)
    return listing(map(whole_turn, found))


class Place(Result):
    place: int  # How many turns of its session come before it.


@operation()
def place_in_session(call: Call, arguments: tool.Get) -> Place:
    owner_of(call, arguments.observation_id)
    stored = turns.get(call.store, arguments.observation_id)
    return Place(
        turns.ids_in_session(call.store, stored.session_id).index(stored.id) if stored else 0
    )


class LatestTurns(Result):
    hosts: dict[str, str]  # When each host's latest turn began, however it came in.


@operation()
def stored_hosts(call: Call, arguments: tool.Nothing) -> LatestTurns:
    return LatestTurns({host: clock.iso(at) for host, at in sessions.latest_by_host(call.store)})


class ExplainedPolicy(ListedPolicy):
    inherited_from: str | None
    match_count: int  # Of open items.
    has_default_scope: bool


@operation()
def explain_policies(call: Call, arguments: tool.InProject) -> Listing[ExplainedPolicy]:
    """Own policies, then inherited ones."""
    project = call.project(arguments.project_key)
    view, sources = view_of(call, project), sources_of(call, project)
    open_items = items.with_status(call.store, project.id, "open", TYPES)

    def explained(policy: ListedPolicy) -> ExplainedPolicy:
        rule = msgspec.convert(policy.rule, policies.Rule)
        return ExplainedPolicy(
            **asdict(policy),
            inherited_from=policy.project_key if policy.project_key != project.key else None,
            match_count=sum(rule.selector.matches(i, view.policies.tags(i)) for i in open_items),
            has_default_scope=rule.apply_to == policies.default_surfaces(policy.policy_kind),
        )

    shared = [source.view for source in sources if inheritance.shares_policies(source.link)]
    return listing(
        explained(policy) for each in (view, *shared) for policy in listed_policies(each)
    )
