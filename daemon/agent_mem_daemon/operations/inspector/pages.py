"""What the inspector's pages show beyond the tools' own answers."""

from collections import Counter
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import asdict

from agent_mem_daemon import clock
from agent_mem_daemon.model import policies
from agent_mem_daemon.model.items import TYPES, WORK
from agent_mem_daemon.model.paths import edited_files
from agent_mem_daemon.model.turns import Part, Step
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.governance.policies import ListedPolicy, listed_policies
from agent_mem_daemon.operations.handoff import packs
from agent_mem_daemon.operations.handoff.switching import asking_turn
from agent_mem_daemon.operations.ids import owner_of
from agent_mem_daemon.operations.memory.searching import Log, latest_turns, projects_asked
from agent_mem_daemon.operations.results import Listing, Result, WholeTurn, listing, whole_turn
from agent_mem_daemon.operations.scope import Scope, scope_of, sources_of, view_of
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import items, sessions, turns
from agent_mem_daemon.store.tables.turns import StoredTurn
from agent_mem_daemon.views import inheritance
from agent_mem_daemon.views.handoff.fact_lines import latest_plan
from agent_mem_daemon.views.handoff.headline import how_it_stopped
from agent_mem_daemon.views.handoff.pack import Pack
from agent_mem_daemon.views.masking import Mask
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import NotFound, Refusal

_DEEPEST_OFFSET = 2000


class Quote(Result):
    turn_id: int
    text: str


class LatestPlan(Result):
    turn_id: int
    steps: list[Step]  # With what has since been marked or reworded.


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
    has_turns: bool
    git: Json
    root_path: str | None
    open_counts: dict[str, int]  # Of each kind of item, on all branches.
    branches: dict[str, int]  # How much work is open on each other branch.


@operation()
def explain_stop(call: Call, arguments: tool.InProject) -> ExplainedStop:
    """The turns that the pack leads with, and the state of git."""
    scope = scope_of(call, arguments).for_onlooker
    pack, checkout = packs.build(call, scope, tool.Pack())[0].pack, scope.state.checkout
    work = scope.view.items("open", *WORK)
    elsewhere = Counter(
        i.branch for i in work if not checkout.includes_work_of(i.branch, i.created_at)
    )
    names = ("branch", "head", "operation", "uncommitted", "unpushed", "folder")
    return ExplainedStop(
        state=pack.work_status,
        story=_last_work(scope, pack),
        has_turns=scope.view.progress.turn_count > 0,
        open_counts={kind: n for kind in TYPES if (n := scope.view.count("open", [kind]))},
        git={name: getattr(checkout, name) for name in names},
        root_path=scope.view.project.root,
        branches={name: elsewhere[name] for name in sorted(checkout.lineage.others)},
    )


def _last_work(scope: Scope, pack: Pack) -> LastWork | None:
    if not ((story := pack.story) and (headline := pack.headline)):
        return None
    derived = [item for s in story.turns for item in items.of_source(scope.view.store, s.id)]
    mask = Mask.for_story(scope.view, derived, pack.excluded)
    said = (
        Quote(stored.id, mask.applied_to(text, stored.id))
        for stored in reversed(story.turns)
        for text in (stored.turn.reply, stored.turn.proposal, _last_remark(stored))
        if text
    )
    asking, request = asking_turn(story)
    plan = latest_plan(story, [*derived, *scope.state.pending], mask)
    return LastWork(
        turn_id=headline.turn.id,
        host=headline.turn.turn.runtime,
        at=clock.iso(headline.turn.turn.active_at),
        why=", but ".join(filter(None, [how_it_stopped(headline.turn.turn), headline.since])),
        request=Quote(asking.id, mask.applied_to(request, asking.id)),
        last_words=next(said, None),
        plan=LatestPlan(plan[0].id, [Step(s.text, s.status) for s in plan[1]]) if plan else None,
    )


def _last_remark(stored: StoredTurn) -> str:
    return stored.turn.remarks[-1].text if stored.turn.remarks else ""


class TimelinePage(Log, kw_only=True):
    until: Annotated[str, Meta(max_length=40)] = ""  # Turns that began before this time.
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0


class TurnInProject(WholeTurn, kw_only=True):
    project_key: str


@operation()
def timeline_turns(call: Call, arguments: TimelinePage) -> Listing[TurnInProject]:
    """Turns across all sessions, latest first."""
    asked = {project.id: project for project in projects_asked(call, arguments)}
    before = clock.parse(arguments.until) if arguments.until else 2**62
    limit, offset = arguments.limit, arguments.offset
    if len(asked) == 1 and not arguments.path:
        found = turns.latest(call.store, min(asked), limit, offset, before)
    elif offset > _DEEPEST_OFFSET:
        raise Refusal(f"that is more than {_DEEPEST_OFFSET:,} turns back; choose a date instead")
    else:
        found = latest_turns(call, [*asked.values()], arguments.path, offset + limit, 0, before)[
            offset:
        ]
    return listing(
        TurnInProject(**asdict(whole_turn(stored)), project_key=asked[stored.project_id].key)
        for stored in found
    )


class InTurn(tool.Get, kw_only=True):
    part: Part = "user"  # With `start` and `end`, where a sentence is in the turn.
    start: Annotated[int, Meta(ge=0)] = 0
    end: Annotated[int, Meta(ge=0)] = 0


class Sentence(Result):
    before: str
    text: str
    after: str
    is_hidden: bool  # Packs no longer quote it.


class ExplainedTurn(Result):
    place: int  # How many turns of its session come before it.
    changed_files: list[str]
    sentence: Sentence | None


@operation()
def explain_turn(call: Call, arguments: InTurn) -> ExplainedTurn:
    view = view_of(call, owner_of(call, arguments.observation_id))
    if not (stored := turns.get(call.store, arguments.observation_id)):
        raise NotFound(f"{arguments.observation_id} is an item, not a turn")
    sentence = None
    text, start, end = stored.turn.text(arguments.part), arguments.start, arguments.end
    if text[start:end].strip():
        is_hidden = Mask.of(view).hides(text[start:end], stored.id)
        sentence = Sentence(text[:start], text[start:end], text[end:], is_hidden)
    place = turns.ids_in_session(call.store, stored.session_id).index(stored.id)
    return ExplainedTurn(place, [*edited_files(stored.turn)], sentence)


class LatestTurns(Result):
    hosts: dict[str, str]  # When each host's latest turn began, however it came in.


@operation()
def stored_hosts(call: Call, arguments: tool.Nothing) -> LatestTurns:
    return LatestTurns({host: clock.iso(at) for host, at in sessions.latest_by_host(call.store)})


class ExplainedPolicy(ListedPolicy):
    inherited_from: str | None
    match_count: int  # How many open items it matches.
    has_default_scope: bool


@operation()
def explain_policies(call: Call, arguments: tool.InProject) -> Listing[ExplainedPolicy]:
    """Own policies, then inherited ones."""
    project = call.project(arguments.project_key)
    view, sources = view_of(call, project), sources_of(call, project)
    open_items = items.with_status(call.store, project.id, "open", TYPES)
    open_items += [item for item, _ in inheritance.inherited_items(sources)]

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
