"""Switching agents: where work stopped, and what the opt-in hooks say."""

from itertools import islice
from typing import Any

import anyio
import msgspec
from msgspec import Struct

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.hosts.hooks import Moment
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.model import markup
from agent_mem_daemon.model.items import clip
from agent_mem_daemon.operations.call import Call, Caller, Json
from agent_mem_daemon.operations.handoff import packs
from agent_mem_daemon.operations.handoff.board import SHOWN_FOR, lines_here
from agent_mem_daemon.operations.results import Listing, Result, listing
from agent_mem_daemon.operations.scope import scope_of, view_of
from agent_mem_daemon.operations.service import WRITE_DELAY_SECONDS, Service
from agent_mem_daemon.operations.table import URGENT, operation
from agent_mem_daemon.store.tables import sessions, turns
from agent_mem_daemon.store.tables.turns import StoredTurn
from agent_mem_daemon.views.handoff.headline import how_it_stopped
from agent_mem_daemon.views.handoff.story import Story
from agent_mem_daemon.views.handoff.story_lines import request_of
from agent_mem_daemon.views.masking import Mask
from agent_mem_daemon.views.presence import Presence
from agent_mem_daemon.views.stop_rule import reason_to_go_on
from agent_mem_daemon.views.verdict import judge
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.repository import locate

START_CHARS = 2200
_LIMITED_FOR = 5 * 60 * clock.MINUTE


def _has_work(built: packs.Built) -> bool:
    return bool(built.pack.story or built.pack.section_counts)


class Stop(Result):
    project_key: str
    has_work: bool
    state: str | None
    session_id: int | None
    turn_id: int | None
    host: str | None
    at: str | None
    why: str | None
    request: str | None
    failing: list[str]
    open_count: int
    limited_hosts: list[str]  # A usage limit stopped these in the last five hours.
    pack: str
    folder: str | None


@operation()
def where_stopped(call: Call, arguments: tool.InSession) -> Stop:
    scope = scope_of(call, arguments)
    view, state = scope.view, scope.state
    others = Presence(silent=tuple(turns.in_progress(call.store, view.project.id)))
    built, call.cache_hit = packs.build(call, scope._replace(presence=others), tool.Pack())
    story = built.pack.story
    last = story.last.turn if story else None
    threads = [*story.later, *story.earlier] if story else []
    latest = [*filter(None, [last]), *(thread.last.turn for thread in threads)]
    runs = (
        (item.summary, item.state.run.summary if item.state.run else "")
        for item in state.failed_checks[:3]
    )
    return Stop(
        project_key=view.project.key,
        has_work=_has_work(built),
        state=built.pack.work_status,
        session_id=built.pack.session_id,
        turn_id=story.last.id if story else None,
        host=last.runtime if last else None,
        at=clock.iso(last.active_at) if last else None,
        why=how_it_stopped(built.pack.headline.turn.turn) if built.pack.headline else None,
        request=clip(prompts.request_in(asking_turn(story)[1]), 160) if story else None,
        failing=[clip(": ".join(filter(None, parts)), 120) for parts in runs],
        open_count=len(state.work) - len(state.failed_checks),
        limited_hosts=[
            turn.runtime
            for turn in latest
            if turn.ending == "limit" and turn.active_at > clock.now() - _LIMITED_FOR
        ],
        pack=built.pack.text,
        folder=next(iter(last.trees), None) if last else None,
    )


class WorkElsewhere(Result):
    folder: str
    branch: str | None
    state: str
    at: str
    request: str


@operation()
def unfinished_elsewhere(call: Call, arguments: tool.InProject) -> Listing[WorkElsewhere]:
    """Unfinished work in the project's other worktrees and clones, latest first."""
    project = call.project(arguments.project_key)
    view, place = view_of(call, project), call.place(project)
    lines = lines_here(call, project, view.now - SHOWN_FOR)
    return listing(
        WorkElsewhere(
            folder=line.folder,
            branch=line.branch,
            state=line.state,
            at=clock.iso(line.last.turn.active_at),
            request=request_of(line.asking, 80, Mask.of(view)),
        )
        for line in sorted(lines, key=lambda line: -line.last.turn.active_at)
        if place and line.folder and line.state != "finished"
        if (there := locate(line.folder)).top != place.top and there.branch() in (None, line.branch)
    )


def asking_turn(story: Story) -> tuple[StoredTurn, str]:
    """The turn that holds the story's request, and the request's text."""
    stored = story.asking_turn
    is_plan = stored.turn.proposal and prompts.is_nudge(stored.turn.user)
    return stored, stored.turn.proposal if is_plan else stored.turn.user


class Hook(Struct):
    moment: Moment
    host: str
    input_hex: str


class HookAnswer(Result):
    answer: str  # Exit code, stdout and stderr. Hex spares the hook a JSON library.


@operation()
async def hook(service: Service, caller: Caller, arguments: Hook, _: str | None) -> HookAnswer:
    host = HOSTS[arguments.host]
    given = msgspec.json.decode(bytes.fromhex(arguments.input_hex), type=dict[str, Any])
    if not (hooks := host.wiring and host.wiring.hooks) or hooks.is_from_another_host(given):
        return HookAnswer("")
    session = str(given.get("session_id") or given.get("sessionId"))
    folder = given["cwd"] if isinstance(given.get("cwd"), str) else caller.cwd

    def text_for(call: Call) -> str:
        known = call.own and sessions.find(call.store, call.own.id, host.name, session)
        own = list(islice(turns.backwards(call.store, known.id), 3)) if known else []
        if not call.own:
            return ""
        if arguments.moment == "stop":
            return _stop(service, call, given, own[0]) if own else ""
        return _start(service, call, (host.name, session), given, own, hooks.each_prompt)

    if arguments.moment == "stop" and host.writes_late and _reply_in(given) is None:
        await anyio.sleep(WRITE_DELAY_SECONDS)  # The reply has to come from the transcript.
    agent = Caller("agent", folder, host=host.name)
    text = await service.read(agent, text_for, patience=URGENT)
    out, err, code = hooks.answer(arguments.moment, text) if text else ("", "", 0)
    return HookAnswer(f"{code}.{out.encode().hex()}.{err.encode().hex()}")


def _start(
    service: Service,
    call: Call,
    session: tuple[str, str],
    given: Json,
    own: list[StoredTurn],
    each_prompt: bool,
) -> str:
    """`own` are the session's latest turns, latest first."""
    ended = [stored for stored in own if stored.turn.ended]
    compacted_in = ended[0].id if each_prompt and ended and ended[0].turn.summary else None
    is_afresh = given.get("source") in ("compact", "clear")
    if not (is_afresh or compacted_in) and (ended or given.get("source") == "resume"):
        return ""
    running = own[0] if own and not own[0].turn.ended else None
    scope = scope_of(call, tool.InProject())
    # Unlike a tool's caller, a hook knows which turn is its own.
    others = turns.in_progress(call.store, scope.view.project.id)
    silent = tuple(stored for stored in others if not running or stored.id != running.id)
    scope = scope._replace(presence=Presence(running, silent=silent, is_certain=True))
    built, call.cache_hit = packs.build(call, scope, tool.Pack(max_chars=START_CHARS))
    is_due = _has_work(built) and (is_afresh or service.is_first_time(*session, compacted_in))
    return built.pack.text if is_due else ""


def _reply_in(given: Json) -> str | None:
    said = given.get("last_assistant_message") or given.get("prompt_response")
    return said if isinstance(said, str) else None


def _stop(service: Service, call: Call, given: Json, own: StoredTurn) -> str:
    if given.get("stop_hook_active"):
        return ""
    reply = _reply_in(given) or own.turn.reply
    view, state, presence, *_ = scope_of(call, tool.InProject())
    verdict = judge(state, presence._replace(own=own), True, is_behind=False)
    reason = "" if view.is_behind else reason_to_go_on(own.turn, reply, verdict)
    if not (reason and service.is_first_time("stop", own.id)):
        return ""
    return markup.from_hook(view.project.key, reason)
