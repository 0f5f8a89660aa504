"""Items from labelled lines, such as "Pending: X". Lines with the same wording share one item."""

from agent_mem_daemon import words
from agent_mem_daemon.derivation import choices
from agent_mem_daemon.derivation.text import cue_tables
from agent_mem_daemon.derivation.text.labels import Labelled, labelled
from agent_mem_daemon.derivation.text.layout import Line
from agent_mem_daemon.derivation.text.statements import Statement
from agent_mem_daemon.derivation.text.wording import normalized
from agent_mem_daemon.derivation.turn_context import TurnContext
from agent_mem_daemon.model.items import DOD, PENDING, Author, Item, Span, clip
from agent_mem_daemon.model.ledger import Ledger

_CLOSABLE = (*PENDING, "blocker", *DOD)
OUTLINE_RULE = "outline"
_GOAL = "/goal "
_ENDS_A_GOAL = ("clear", "cancel", "stop", "off", "reset", "none")
_ABOUT_A_GOAL = ("pause", "resume", "status", "edit")
_LEAST_SHARED = 0.3


def track(context: TurnContext) -> None:
    turn = context.turn
    is_review = not turn.has_work and cue_tables.has(normalized(turn.user[:80]), "review")
    for side, lines in context.prose.items():
        for line in lines:
            if side == "user" and line.text.startswith(_GOAL):
                _goal_command(context, line)
            for found in labelled(line, side):
                # Lists under a reply's headings are its outline. Only decisions are taken here.
                is_outline = found.is_under_heading or (
                    found.kind in _CLOSABLE and (is_review or line.shape == "heading")
                )
                if side == "user" or not is_outline:
                    _state(context, found, side)
                elif found.kind == "decision":
                    _state(context, found, side, rule=OUTLINE_RULE)
    for statement in context.statements:
        _change_goal(context, statement)


def _goal_command(context: TurnContext, line: Line) -> None:
    text = line.text.removeprefix(_GOAL).strip()
    start, end = line.start + len(_GOAL), line.start + len(line.text)
    if text.lower() in _ENDS_A_GOAL:
        for goal in _goals(context):
            if goal.rule == "goal":
                context.ledger.update(
                    goal, "cleared", context.span("user", start, end), status="dropped"
                )
    elif text.lower() not in _ABOUT_A_GOAL:
        _state(context, Labelled("objective", text, start, end), "user", rule="goal")


def _goals(context: TurnContext) -> list[Item]:
    return [goal for goal in context.ledger.open("objective") if context.is_here(goal)]


def _change_goal(context: TurnContext, statement: Statement) -> None:
    """Replaces or ends the goal, if the user states a new one or turns it down."""
    ledger, text = context.ledger, normalized(statement.text)
    earlier = [goal for goal in _goals(context) if goal.span.source_id != ledger.event.id]
    if not earlier or statement.is_question:
        return
    if cue_tables.has(text, "new_goal"):
        _state(
            context, Labelled("objective", statement.text, statement.start, statement.end), "user"
        )
        return
    rejected = choices.rejected_in(statement.text)
    for goal in earlier:
        is_named = bool(rejected) and 2 * len(rejected & goal.words) > len(rejected)
        if is_named or cue_tables.has(text, "change_of_plan"):
            span = context.span("user", statement.start, statement.end)
            ledger.update(goal, "changed", span, status="superseded")


def _is_the_users_to_say(context: TurnContext, found: Labelled) -> bool:
    """Whether a labelled rule or goal counts: a person typed it, and not for one occasion."""
    if context.turn.voice != "person":
        return False
    is_for_once = cue_tables.has(normalized(found.text), "just_once")
    return found.kind == "objective" or not (is_for_once or found.text.endswith((":", "：")))


def _state(context: TurnContext, found: Labelled, side: Author, rule: str = "label") -> None:
    ledger, span = context.ledger, context.span(side, found.start, found.end)
    author = context.author(side)
    is_binding = side == "user" and found.kind in ("constraint", "objective")
    if is_binding and not _is_the_users_to_say(context, found):
        return
    if found.kind == "completed_item" and finish(context, found.text, span):
        return
    twins = context.twins(found.text, *(_CLOSABLE if found.kind in _CLOSABLE else [found.kind]))
    if author == "agent" and any(twin.state.status == "dismissed" for twin in twins):
        return
    asked = side == "user" and found.kind == "pending_item"
    open_twins = [twin for twin in twins if twin.state.status == "open" and twin.type == found.kind]
    for twin in open_twins:
        # Reuse the twin, unless it is a guess, or an agent's wording of what is now the user's
        # rule.
        if twin.basis != "inferred" and (
            found.kind != "constraint" or twin.author in (author, "user")
        ):
            asked_in = ledger.event.id if asked else twin.state.asked_in
            ledger.update(twin, "restated", span, asked_in=asked_in)
            return
    goals = _goals(context) if found.kind == "objective" else []
    if author == "agent" and any(goal.author == "user" for goal in goals):
        return
    item = ledger.add(
        found.kind,
        found.text,
        span,
        author=author,
        basis="observed" if rule == "goal" else "labelled",
        rule=rule,
        terms=words.content_terms(clip(found.text)),
        status="done" if found.kind == "completed_item" else "open",
        asked=asked,
    )
    for replaced in dict.fromkeys([*open_twins, *goals]):
        ledger.update(replaced, "restated", span, status="superseded", replaced_by=item.id)


def finish(context: TurnContext, text: str, span: Span) -> bool:
    """Close the work that "Done: …" names. False if it names none."""
    twins = context.twins(text, *_CLOSABLE, "completed_item")
    named = [twin for twin in twins if twin.state.status == "open"]
    if not twins:
        named = [item for item in _alike(context.ledger, text) if context.is_here(item)]
        named = named if len(named) == 1 else []
    for item in named:
        context.ledger.update(item, "label_done", span, status="done")
    return bool(named) or any(twin.state.status in ("done", "dismissed") for twin in twins)


def _alike(ledger: Ledger, text: str) -> list[Item]:
    """The open work that "Done: `text`" may name: one must hold all the words of the other."""
    done = words.content_terms(clip(text))
    return [
        item
        for item in ledger.matching(done)
        if item.type in _CLOSABLE and item.state.status == "open" and (own := item.words)
        if own <= done or (done < own and len(done) >= _LEAST_SHARED * len(own))
    ]
