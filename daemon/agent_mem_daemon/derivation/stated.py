"""Items from labelled lines, such as "Pending: X". Only the same wording makes two of them one."""

from agent_mem_daemon import words
from agent_mem_daemon.derivation.folding import Folding
from agent_mem_daemon.derivation.text.labels import Labelled, labelled
from agent_mem_daemon.model.items import DOD, PENDING, Author, Item, Span, clip
from agent_mem_daemon.model.ledger import Ledger

_CLOSABLE = (*PENDING, "blocker", *DOD)
_GOAL = "/goal "
_LEAST_SHARED = 0.3


def track(folding: Folding) -> None:
    for author, lines in folding.prose.items():
        for line in lines:
            if author == "user" and line.text.startswith(_GOAL):
                start, end = line.start + len(_GOAL), line.start + len(line.text)
                goal = Labelled("objective", line.text.removeprefix(_GOAL), start, end)
                _state(folding, goal, author, rule="goal")
            for found in labelled(line, author):
                # What a reply's headings list is its outline, so that is only a hint.
                if author == "user" or not found.is_under_heading:
                    _state(folding, found, author)


def _state(folding: Folding, found: Labelled, author: Author, rule: str = "label") -> None:
    ledger, span = folding.ledger, folding.span(author, found.start, found.end)
    if found.kind == "completed_item" and finish(folding, found.text, span):
        return
    twins = folding.twins(found.text, *(_CLOSABLE if found.kind in _CLOSABLE else [found.kind]))
    if author == "agent" and any(twin.state.status == "dismissed" for twin in twins):
        return
    asked = author == "user" and found.kind == "pending_item"
    standing = [twin for twin in twins if twin.state.status == "open" and twin.type == found.kind]
    for twin in standing:
        # An agent's note does not stand in for the person's rule, nor a guess for a statement.
        if twin.basis != "inferred" and (
            found.kind != "constraint" or twin.author in (author, "user")
        ):
            asked_in = ledger.event.id if asked else twin.state.asked_in
            ledger.update(twin, "restated", span, asked_in=asked_in)
            return
    goals = [g for g in ledger.open("objective") if found.kind == g.type and folding.is_here(g)]
    if author == "agent" and any(goal.author == "user" for goal in goals):
        return
    item = ledger.add(
        found.kind,
        found.text,
        span,
        author=author,
        basis="observed" if rule == "goal" else "labelled",
        rule=rule,
        terms=words.telling(clip(found.text)),
        status="done" if found.kind == "completed_item" else "open",
        asked=asked,
    )
    for replaced in dict.fromkeys([*standing, *goals]):
        ledger.update(replaced, "restated", span, status="superseded", replaced_by=item.id)


def finish(folding: Folding, text: str, span: Span) -> bool:
    """Close the work that "Done: …" names. False if it names none."""
    twins = folding.twins(text, *_CLOSABLE, "completed_item")
    named = [twin for twin in twins if twin.state.status == "open"]
    if not twins:
        named = [item for item in _alike(folding.ledger, text) if folding.is_here(item)]
        named = named if len(named) == 1 else []
    for item in named:
        folding.ledger.update(item, "label_done", span, status="done")
    return bool(named) or any(twin.state.status in ("done", "dismissed") for twin in twins)


def _alike(ledger: Ledger, text: str) -> list[Item]:
    """ "Done: task 2" says nothing about "task 1": one must hold all the words of the other."""
    done = words.telling(clip(text))
    return [
        item
        for item in ledger.matching(done)
        if item.type in _CLOSABLE and item.state.status == "open" and (own := item.words)
        if own <= done or (done < own and len(done) >= _LEAST_SHARED * len(own))
    ]
