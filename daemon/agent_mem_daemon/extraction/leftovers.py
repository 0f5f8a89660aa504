"""Work that a reply says is still open: new items, or old ones said again."""

from agent_mem_daemon.extraction import classifier
from agent_mem_daemon.extraction.asks import Ask
from agent_mem_daemon.extraction.classifier import crossed, facts, level
from agent_mem_daemon.extraction.features import tokens
from agent_mem_daemon.extraction.findings import Finding
from agent_mem_daemon.extraction.recorder import TRACKED_WORK, Recorder
from agent_mem_daemon.extraction.reply import Reply
from agent_mem_daemon.model.items import PENDING, Item

_MOST_LEFTOVERS = 20
_MOST_CANDIDATES = 20
_SAME_ABOVE = -0.3


def track_leftovers(recorder: Recorder, reply: Reply, asks: list[Ask]) -> set[Item]:
    """Returns the items that the reply leaves open, which nothing else in it may close."""
    findings = reply.of("pending_item", "blocker")
    labelled = (recorder.twin(each, TRACKED_WORK) for each in findings if each.basis == "labelled")
    kept = set(filter(None, labelled))
    asked = dict.fromkeys(ask.item for ask in asks if ask.named)
    for found in [each for each in findings if each.basis == "inferred"][:_MOST_LEFTOVERS]:
        if recorder.was_dismissed(found, TRACKED_WORK):
            continue
        known = _restated(
            recorder, reply, found, [*asked, *filter(recorder.is_new, recorder.ledger.recent(0))]
        )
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


def _restated(recorder: Recorder, reply: Reply, found: Finding, current: list[Item]) -> Item | None:
    """The open item that the finding says again. `current` holds this turn's own."""
    kinds = (*PENDING, "blocker")
    if twin := recorder.twin(found, kinds):
        return twin
    related = recorder.related(found.terms, kinds)
    if old := [
        i for i in related if not recorder.is_recent(i) and recorder.alike(i.terms, found.terms)
    ]:
        return recorder.closest(found.terms, old)
    near = [
        item
        for item in dict.fromkeys([*recorder.recent, *current])
        if item.type in kinds and item.state.status == "open"
    ][-_MOST_CANDIDATES:]
    best = max((recorder.shared(item.terms, found.terms) for item in near), default=0)
    judged = [
        (
            classifier.log_odds(
                "same", _features(recorder, reply, found, item, best), (found, item)
            ),
            item.order,
            item,
        )
        for item in near
    ]
    return max(judged)[2] if judged and max(judged)[0] > _SAME_ABOVE else None


def _features(
    recorder: Recorder, reply: Reply, found: Finding, item: Item, best: float
) -> list[str]:
    clause, shared = found.sentence, recorder.shared(item.terms, found.terms)
    group = f"new_{item.author}" if recorder.is_new(item) else "old"
    signs = ["bias", f"{found.kind}_{item.type}", f"as_{found.rule}", clause.line.shape]
    signs += level("shared", shared, 0.3, 0.7, 1.3, 2, 3) + level(
        "size", len(clause.terms), 1, 3, 6
    )
    signs += level("of_item", recorder.share(item.terms, found.terms), 0.15, 0.3, 0.6)
    signs += level("of_found", recorder.share(found.terms, item.terms), 0.15, 0.3, 0.6)
    signs += level("untold", recorder.shared(item.terms - reply.told, found.terms), 0.7, 1.7)
    signs += level("told", recorder.share(item.terms, reply.told), 0.15, 0.4)
    signs += [cue for cue in ("lingering", "anaphor", "addition", "needed") if clause.has(cue)]
    signs += facts(
        best=shared and shared == best,
        worse=shared < best,
        asked=item.state.asked_in == recorder.event.id,
        opens_reply=clause.before is None,
        no_results=not reply.results,
        same_line=group == "new_agent" and item.span.start >= clause.line.start,
        adjacent=group == "new_agent" and clause.before and item.span.end >= clause.before.end,
    )
    return [*crossed(signs, group), *(f"{group}:{word}" for word in dict.fromkeys(tokens(clause)))]


def _says_more(recorder: Recorder, found: Finding, known: Item) -> bool:
    """Whether the sentence should take the item's place: it is narrower, or names an obstacle."""
    if known.basis != "inferred" or (recorder.is_new(known) and known.author == "agent"):
        return False
    if (found.kind == "blocker") != (known.type == "blocker"):
        return found.kind == "blocker"
    asked = known.state.asked_in == recorder.event.id or known.author == "user"
    return asked and len(found.terms) > 2 and recorder.share(known.terms, found.terms) < 0.6
