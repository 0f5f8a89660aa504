"""Recording what a caller does to memory."""

import os

from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.capture.gate import Gate
from agent_mem_daemon.model.acts import Act, AnyBody, Mark, Note
from agent_mem_daemon.model.turns import Turn
from agent_mem_daemon.operations import checkouts
from agent_mem_daemon.operations.call import Call
from agent_mem_daemon.operations.scope import presence_in
from agent_mem_daemon.store.tables import acts, turns
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.repository import locate


def record_act(
    call: Call,
    project: Project,
    body: AnyBody,
    session_id: int | None = None,
    at: int | None = None,
    rank: int = 0,
    branch: str | None = None,
) -> Act:
    if not call.may_reach(project, to_write=True):
        raise Refusal("only the user can change the rules that hold everywhere")
    turn = calling_turn(call, project)
    if reason := why_not_kept(call, turn):
        if isinstance(body, Note):
            raise Refusal(f"nothing was saved: {reason}")
        body = replace(body, reason="") if isinstance(body, Mark) else body
    branch = branch or checkouts.branch_of(call, project)
    typed_at = clock.now() + 1 if call.caller.author == "user" else None
    act = Act(
        id=call.store.new_id(),
        project_id=project.id,
        key=os.urandom(16),
        at=at or acts.next_time(call.store, project.id),
        rank=rank,
        author=call.caller.author,
        session_id=session_id,
        turn_key=turns.key_of(turn) if turn else None,
        branch=branch,
        body=Gate(call.store).act(body, turn, typed_at),
    )
    acts.insert(call.store, act)
    call.written.add(project.id)
    return act


def calling_turn(call: Call, project: Project) -> Turn | None:
    """The turn that an agent calls from, even if it is not stored."""
    if call.caller.author != "agent":
        return None
    stored, place = presence_in(call, call.own or project).own, call.context.place
    running = [
        turn
        for turn in call.context.latest_turns
        if not turn.ended and turn.active_at > clock.now() - turns.QUIET
        if place and turn.cwd and locate(turn.cwd).top == place.top
    ]
    return max(
        [*([stored.turn] if stored else []), *running],
        key=lambda turn: (turn.session == call.caller.session, turn.active_at),
        default=None,
    )


def why_not_kept(call: Call, turn: Turn | None) -> str | None:
    """Why an agent's words cannot be stored now. The user's own always are."""
    config = call.config.capture
    if call.caller.author == "agent" and config.paused:
        return "capture is paused"
    is_hidden = turn and Gate(call.store).hides(turn, config)
    return "this turn is not kept: it began in a pause, or was forgotten" if is_hidden else None
