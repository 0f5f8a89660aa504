"""Items for cut-off requests, and the count of later sessions by which left work lapses."""

from itertools import chain, islice

from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.derivation.turn_context import TurnContext
from agent_mem_daemon.model.items import LEFT_BY_SESSION, Item, Span
from agent_mem_daemon.model.turns import Turn

CUT_OFF_RULE = "cut_off"
_LONGEST_CHAIN = 20


def track(context: TurnContext) -> None:
    ledger, turn = context.ledger, context.turn
    left = [item for item in ledger.marked(LEFT_BY_SESSION) if item.state.status == "open"]
    if not (left or turn.is_cut_off) or prompts.is_learning(turn.user):
        return
    carried = _carried(context, left)
    for item in left:
        if item is carried and turn.is_cut_off:
            # The same work was resumed and is unfinished again, so its count starts again.
            asked_in = ledger.event.id if context.is_own(item) else None
            ledger.update(
                item, "carried_on", asked_in=asked_in, later_sessions=(), later_sessions_anywhere=()
            )
        elif not context.is_own(item):
            _hand_on(context, item)
        elif item.rule == CUT_OFF_RULE:
            status = "done" if item is carried else "superseded"
            ledger.update(item, "session_went_on", status=status)
    if turn.is_cut_off and not carried:
        _add(context)


def _carried(context: TurnContext, left: list[Item]) -> Item | None:
    """The cut-off request that this turn takes up without asking for anything else."""
    if not (context.turn.user and prompts.is_nudge(context.turn.user)):
        return None
    requests = [item for item in left if item.rule == CUT_OFF_RULE]
    own = [item for item in requests if context.is_own(item)]
    inherited = [
        item for item in requests if context.is_here(item) and len(item.state.later_sessions) < 2
    ]
    if own:
        return own[-1]
    return inherited[-1] if inherited and prompts.is_carry_on(context.turn.user) else None


def _hand_on(context: TurnContext, item: Item) -> None:
    session_id = context.ledger.event.session_id or 0

    def after(later_sessions: tuple[int, ...]) -> tuple[int, ...]:
        """Adds this session, up to two. The first must have done work; any counts as second."""
        is_next = len(later_sessions) == 1 or (not later_sessions and context.turn.has_work)
        return (
            (*later_sessions, session_id)
            if is_next and session_id not in later_sessions
            else later_sessions
        )

    state = item.state
    later_sessions = after(state.later_sessions) if context.is_here(item) else state.later_sessions
    anywhere = after(state.later_sessions_anywhere)
    if (later_sessions, anywhere) != (state.later_sessions, state.later_sessions_anywhere):
        context.ledger.annotate(
            item, "handed_on", later_sessions=later_sessions, later_sessions_anywhere=anywhere
        )


def _add(context: TurnContext) -> None:
    turn = context.turn
    earlier = context.earlier_in_session()
    if prompts.is_carry_on(turn.user) and turn.has_work:
        earlier = chain(earlier, context.earlier_on_branch())
    request = _request(turn) or next(
        filter(None, map(_agreed, islice(earlier, _LONGEST_CHAIN))), ""
    )
    if not request and not turn.has_work:  # A new session's "carry on" is no work of its own.
        return
    first_line = turn.user.partition("\n")[0]  # The span must not change when prompts are added.
    context.ledger.add(
        "pending_item",
        request or turn.user or "A turn without a recorded prompt",
        Span(context.ledger.event.id, "user", 0, len(first_line)),
        author=context.author("user"),
        basis="observed",
        rule=CUT_OFF_RULE,
        terms=[LEFT_BY_SESSION],
        cut_off_by=turn.how_it_ended,
        asked=True,
    )


def _request(turn: Turn) -> str:
    if prompts.is_nudge(turn.user):
        return prompts.opening(turn.proposal)
    return prompts.request_in(turn.user)


def _agreed(earlier: Turn) -> str:
    """The request that a later "yes" agrees to, with the question that ended this turn."""
    request, question = _request(earlier), earlier.reply.rstrip().rpartition("\n")[2]
    if question.endswith(("?", "？")):
        return f"{question[-160:]} (yes) After: {request}" if request else question[-240:]
    return request
