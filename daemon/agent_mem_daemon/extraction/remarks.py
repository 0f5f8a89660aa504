"""What is kept of a reply besides open work: its main result, a claim of completion, and offers."""

from dataclasses import replace

from agent_mem_daemon.extraction.asks import Ask
from agent_mem_daemon.extraction.findings import finding
from agent_mem_daemon.extraction.recorder import TRACKED_WORK, Recorder
from agent_mem_daemon.extraction.reply import Reply

_MOST_OFFERS = 10
_MOST_RESULTS = 8
_FEWEST_TERMS = 3


def record_result(recorder: Recorder, reply: Reply) -> None:
    """The sentence that best says how the work was done, or else the first that says it was."""
    recorded = {
        item.span.end
        for item in recorder.ledger.recent(0)
        if item.span.part == "reply" and recorder.is_new(item)
    }
    approaches = sorted(reply.of("decision"), key=lambda each: -each.score)
    deeds = [each for each in reply.results[:_MOST_RESULTS] if each.has("acted")]
    for sentence in [each.sentence for each in approaches if reply.is_brief] + deeds:
        if sentence.end in recorded or len(sentence.terms) < _FEWEST_TERMS:
            continue
        if not sentence.has("anaphor", "claim") and sentence.line.shape != "row":
            found = finding("completed_item", "result", sentence)
            recorder.add("completed_item", found, "agent", status="done")
            return


def record_unanswered(recorder: Recorder, asks: list[Ask], rule: str) -> None:
    """Mark the turn, so that the next one knows that its requests are still waiting."""
    waiting = [
        ask
        for ask in asks
        if ask.named and ask.item.state.status == "open" and ask.item.author == "user"
    ]
    if waiting:
        mark = replace(waiting[0].by, rule=rule, terms=frozenset())
        recorder.add("offer", mark, "user", status="dropped")


def record_claim(recorder: Recorder, reply: Reply) -> None:
    for found in reply.of("completion_claim")[:1]:
        recorder.add("completion_claim", found, "agent", status="done")


def record_offers(recorder: Recorder, reply: Reply) -> None:
    """Keep what the next message may accept with "yes" or pick by number."""
    offers = reply.of("offer")
    taken = {each.sentence.line.start for each in reply.of(*TRACKED_WORK, "offer")}
    choices = [
        finding("offer", "numbered", each)
        for each in reply.numbered[:_MOST_OFFERS]
        if each.line.start not in taken and each not in reply.results
    ]
    invites = reply.asks_back or reply.idle or bool(offers) or len(choices) > len(reply.results)
    for found in (choices if invites else []) + offers[-_MOST_OFFERS:]:
        found.terms = frozenset()
        # Not open: an offer is no work until it is accepted, and needs no closing if it never is.
        recorder.add("offer", found, "agent", status="dropped")
