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
from agent_mem_daemon.operations import shapes
from agent_mem_daemon.operations.call import Call, Caller, Json
from agent_mem_daemon.operations.handoff import packs
from agent_mem_daemon.operations.handoff.board import lines_here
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
_OFFERED_FOR = 14 * clock.DAY
_LIMITED_FOR = 5 * 60 * clock.MINUTE


def _seen_from(call: Call, own: StoredTurn | None = None) -> Presence:
    """Unlike a tool's caller, these know which turn is their own, if any is."""
    others = turns.in_progress(call.store, call.project(None).id)
    silent = tuple(stored for stored in others if not own or stored.id != own.id)
    return Presence(own, silent=silent, is_certain=True)


def _has_work(built: packs.Built) -> bool:
    return bool(built.pack.story or built.pack.section_counts)


@operation()
def where_stopped(call: Call, arguments: tool.InSession) -> Json:
    view, state = call.open(arguments)
    wanted = tool.Pack(project_key=arguments.project_key, session_id=arguments.session_id)
    others = Presence(silent=tuple(turns.in_progress(call.store, view.project.id)))
    built = packs.build(call, wanted, presence=others)
    story = built.pack.story
    last = story.last.turn if story else None
    threads = [*story.later, *story.earlier] if story else []
    latest = [*filter(None, [last]), *(thread.last.turn for thread in threads)]
    runs = (
        (item.summary, item.state.run.summary if item.state.run else "")
        for item in state.failed_checks[:3]
    )
    return {
        "project_key": view.project.key,
        "has_work": _has_work(built),
        "state": built.pack.work_status,
        "session_id": built.pack.session_id,
        "turn_id": story and story.last.id,
        "host": last and last.runtime,
        "at": last and clock.iso(last.active_at),
        "why": last and how_it_stopped(last),
        "request": story and clip(prompts.request_in(asking_turn(story)[1]), 160),
        "failing": [clip(": ".join(filter(None, parts)), 120) for parts in runs],
        "open_count": len(state.work) - len(state.failed_checks),
        "limited_hosts": [
            turn.runtime
            for turn in latest
            if turn.ending == "limit" and turn.active_at > clock.now() - _LIMITED_FOR
        ],
        "pack": built.pack.text,
        "folder": last and next(iter(last.trees), None),
    }


@operation()
def unfinished_elsewhere(call: Call, arguments: tool.InProject) -> Json:
    """In the project's other worktrees and clones, latest first."""
    project = call.project(arguments.project_key)
    view, place = call.view(project), call.place(project)
    lines = lines_here(call, project, view.now - _OFFERED_FOR)
    return shapes.listing(
        {
            "folder": line.folder,
            "branch": line.branch,
            "state": line.state,
            "at": clock.iso(line.last.turn.active_at),
            "request": request_of(line.asking, 80, Mask(view.policies, view.withdrawn)),
        }
        for line in sorted(lines, key=lambda line: -line.last.turn.active_at)
        if place and line.folder and line.state != "finished"
        if (there := locate(line.folder)).top != place.top and there.branch() in (None, line.branch)
    )


def asking_turn(story: Story) -> tuple[StoredTurn, str]:
    """With the words that asked."""
    stored = story.asking_turn
    is_plan = stored.turn.proposal and prompts.is_nudge(stored.turn.user)
    return stored, stored.turn.proposal if is_plan else stored.turn.user


class Hook(Struct):
    moment: Moment
    host: str
    input_hex: str


@operation()
async def hook(service: Service, caller: Caller, arguments: Hook, _: str | None) -> Json:
    """What the hook prints and exits with, as hex, which spares it a JSON library."""
    host = HOSTS[arguments.host]
    if not (hooks := host.wiring and host.wiring.hooks):
        return {"answer": ""}
    given = msgspec.json.decode(bytes.fromhex(arguments.input_hex), type=dict[str, Any])
    session = str(given.get("session_id") or given.get("sessionId"))
    folder = given["cwd"] if isinstance(given.get("cwd"), str) else caller.cwd

    def text_for(call: Call) -> Json:
        known = call.own and sessions.find(call.store, call.own.id, host.name, session)
        own = list(islice(turns.backwards(call.store, known.id), 3)) if known else []
        if not call.own:
            return {"text": ""}
        if arguments.moment == "stop":
            return {"text": _stop(service, call, given, own[0]) if own else ""}
        return {"text": _start(service, call, (host.name, session), given, own, hooks.each_prompt)}

    if arguments.moment == "stop" and host.writes_late and _reply_in(given) is None:
        await anyio.sleep(WRITE_DELAY_SECONDS)  # The reply has to come from the transcript.
    agent = Caller("agent", folder, host=host.name)
    text = (await service.read(agent, text_for, patience=URGENT))["text"]
    out, err, code = hooks.answer(arguments.moment, text) if text else ("", "", 0)
    return {"answer": f"{code}.{out.encode().hex()}.{err.encode().hex()}"}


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
    built = packs.build(call, tool.Pack(max_chars=START_CHARS), presence=_seen_from(call, running))
    is_due = _has_work(built) and (is_afresh or service.is_first_saying(*session, compacted_in))
    return built.pack.text if is_due else ""


def _reply_in(given: Json) -> str | None:
    said = given.get("last_assistant_message") or given.get("prompt_response")
    return said if isinstance(said, str) else None


def _stop(service: Service, call: Call, given: Json, own: StoredTurn) -> str:
    if given.get("stop_hook_active"):
        return ""
    reply = _reply_in(given) or own.turn.reply
    view, state = call.open(tool.InSession())
    verdict = judge(state, call.presence(view.project)._replace(own=own), True, is_behind=False)
    reason = "" if view.is_behind else reason_to_go_on(own.turn, reply, verdict)
    if not (reason and service.is_first_saying("stop", own.id)):
        return ""
    return markup.from_hook(view.project.key, reason)
