"""Work that a reply says is still open: new items, or old ones said again."""

from agent_mem_daemon.extraction.asks import Ask
from agent_mem_daemon.extraction.findings import Finding
from agent_mem_daemon.extraction.recorder import TRACKED_WORK, Recorder
from agent_mem_daemon.extraction.reply import Reply
from agent_mem_daemon.memory.items import PENDING, Item

_MOST_LEFTOVERS = 20


def track_leftovers(recorder: Recorder, reply: Reply, asks: list[Ask]) -> set[Item]:
    """Returns the items that the reply leaves open, which nothing else in it may close."""
    findings = reply.of("pending_item", "blocker")
    labelled = (recorder.twin(each, TRACKED_WORK) for each in findings if each.basis == "labelled")
    kept = set(filter(None, labelled))
    asked = dict.fromkeys(ask.item for ask in asks if ask.named)
    for found in [each for each in findings if each.basis == "inferred"][:_MOST_LEFTOVERS]:
        if recorder.was_dismissed(found, TRACKED_WORK):
            continue
        related = recorder.related(found.terms, (*PENDING, "blocker"))
        same = [item for item in related if _restates(recorder, reply, found, item, item in asked)]
        known = recorder.closest(found.terms, same)
        if known is None and not found.sentence.terms and found.summary in found.sentence.text:
            kept.update(list(asked)[-1:])  # "I haven't done that yet."
        elif known and not _says_more(recorder, found, known):
            recorder.update(known, "still_open", "agent", found.sentence, hint=None)
            kept.add(known)
        else:
            new = recorder.add(found.kind, found, "agent")
            kept.add(new)
            if known:
                recorder.supersede(known, new, "restated")
    return kept


def _restates(recorder: Recorder, reply: Reply, found: Finding, item: Item, asked: bool) -> bool:
    alike = recorder.alike(item.terms, found.terms)
    if recorder.is_new(item) and item.author == "agent":
        # Entries of one list are distinct, however alike.
        return alike and (found.sentence.line.shape == "paragraph" or item.rule != found.rule)
    if alike or not recorder.is_recent(item):
        return alike
    if found.kind == item.type == "blocker" and recorder.shared(item.terms, found.terms) >= 1:
        return True
    return recorder.shared(item.terms - reply.told, found.terms) >= (1 if asked else 2)


def _says_more(recorder: Recorder, found: Finding, known: Item) -> bool:
    """Whether the sentence should take the item's place: it is narrower, or names an obstacle."""
    if known.basis != "inferred" or (recorder.is_new(known) and known.author == "agent"):
        return False
    if (found.kind == "blocker") != (known.type == "blocker"):
        return found.kind == "blocker"
    asked = known.state.asked_in == recorder.event.id
    return asked and len(found.terms) > 2 and recorder.share(known.terms, found.terms) < 0.6
