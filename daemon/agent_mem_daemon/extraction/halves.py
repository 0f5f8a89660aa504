"""Settling an item that names several things, such as "X and Y", one part at a time."""

from agent_mem_daemon.extraction.language import Detector
from agent_mem_daemon.extraction.recorder import Recorder, Terms
from agent_mem_daemon.extraction.sentences import Sentence
from agent_mem_daemon.extraction.terms import content_terms, matching_terms
from agent_mem_daemon.model.items import Author, Item, Status

_LONGEST_PART = 7  # In terms. Anything longer is a clause, not a name.


def settle(
    recorder: Recorder,
    item: Item,
    status: Status,
    rule: str,
    author: Author,
    why: Sentence,
    covered: Terms,
) -> None:
    """Give the item its status, or replace it with the parts that `covered` does not mention."""
    rest = _uncovered(recorder, item, covered)
    if not rest:
        recorder.update(item, rule, author, why, status=status)
    elif item.basis == "stated":
        recorder.hint(item, author, why)
    else:
        remainder = recorder.ledger.add(
            item.type,
            rest,
            recorder.span(author, why),
            author=item.author,
            basis=item.basis,
            rule="remainder",
            terms=matching_terms(rest),
        )
        recorder.update(
            item, "partly_settled", author, why, status="superseded", replaced_by=remainder.id
        )


def _uncovered(recorder: Recorder, item: Item, covered: Terms) -> str:
    language = Detector(item.summary, "")(item.summary)
    listed = item.basis != "inferred" or item.rule == "remainder"
    if item.type == "blocker" or not (
        listed or language.shows("pair", language.normalise(item.summary))
    ):
        return ""
    parts = language.cutter("conjunction").split(item.summary)
    terms = [content_terms(part) for part in parts]
    if len(parts) < 2 or any(not 0 < len(each) <= _LONGEST_PART for each in terms):
        return ""
    everywhere = frozenset.intersection(*terms)
    own = [each - everywhere for each in terms]
    left = [
        part
        for part, each in zip(parts, own, strict=True)
        if recorder.weight(each) >= 0.3 and recorder.share(each, covered) < 0.3
    ]
    settled = any(recorder.share(each, covered) >= 0.5 for each in own)
    return ", ".join(left) if settled else ""
