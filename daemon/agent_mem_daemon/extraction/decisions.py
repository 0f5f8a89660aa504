"""Decisions, and their reversal. Similar wording alone reverses nothing."""

from agent_mem_daemon.extraction import classifier
from agent_mem_daemon.extraction.classifier import crossed, facts, level
from agent_mem_daemon.extraction.exchange import Exchange
from agent_mem_daemon.extraction.findings import Finding, finding
from agent_mem_daemon.extraction.language import Detector
from agent_mem_daemon.extraction.recorder import Recorder, Terms
from agent_mem_daemon.extraction.terms import content_terms, rivals
from agent_mem_daemon.model.items import Author, Item

# Decisions never expire, so one turn may add only a few by inference.
_MOST_DECISIONS = 2
_MOST_CANDIDATES = 6
_REVERSED_ABOVE = -0.5


def track_decisions(recorder: Recorder, exchange: Exchange) -> None:
    earlier = [item for item in recorder.recent if item.type == "decision"][-_MOST_CANDIDATES:]
    made: list[Item] = []
    spoken: list[tuple[Author, list[Finding]]] = [
        ("user", exchange.prompt.of("decision")),
        ("agent", exchange.reply.of("decision")),
    ]
    for author, findings in spoken:
        inferred = sorted((f for f in findings if f.basis == "inferred"), key=lambda f: -f.score)
        for found in [f for f in findings if f.basis != "inferred"] + inferred[:_MOST_DECISIONS]:
            named = _named_as_rejected(recorder, found)
            if new := recorder.add_once("decision", found, author):
                made.append(new)
                if named and named is not new:
                    _replace(recorder, named, new)
    standing = [item for item in earlier if item.state.status == "open" and item not in made]
    guessed = [item for item in standing if _may_be_reversed(item, exchange, made)]
    judged = [
        (
            classifier.log_odds(
                "reversed", _features(recorder, exchange, item, guessed, made), item
            ),
            item.order,
            item,
        )
        for item in guessed
    ]
    if judged and max(judged)[0] > _REVERSED_ABOVE:
        _reverse(recorder, exchange, max(judged)[2], made)


def _may_be_reversed(item: Item, exchange: Exchange, made: list[Item]) -> bool:
    """A stated decision is reversed only by name, and a labelled one by words that say so."""
    spoken = [each.sentence for each in exchange.prompt.findings + exchange.reply.of("decision")]
    if any(
        each.has("reversal", "objection", "undone")
        for each in spoken + exchange.reply.statements[:2]
    ):
        return item.basis != "stated"
    is_prose = all(each.basis == "inferred" for each in (item, *made))
    return is_prose and bool(exchange.reply.told) and not exchange.prompt.only_asks


def _replace(recorder: Recorder, old: Item, new: Item) -> None:
    if new.author == "agent" and (old.basis, old.author) == ("stated", "user"):
        recorder.ledger.update(old, "possibly_reversed", new.span, hint=new.span)
    else:
        recorder.supersede(old, new, "decision_reversed")


def _reverse(recorder: Recorder, exchange: Exchange, old: Item, made: list[Item]) -> None:
    """If no new decision was recognised, the reply's report of the change stands for it."""
    statements = exchange.reply.statements
    why = next((each for each in statements[:3] if len(each.terms) > 2), None)
    if why and not made:
        made = list(
            filter(
                None, [recorder.add_once("decision", finding("decision", "switch", why), "agent")]
            )
        )
    if (new := recorder.closest(old.terms | rivals(old.terms), made)) and new is not old:
        _replace(recorder, old, new)
    elif statements and not new:
        recorder.update(old, "decision_undone", "agent", statements[0], status="dropped")


def _sides(summary: str) -> tuple[Terms, Terms]:
    """The terms of what was chosen, and of what was turned down."""
    cutter = Detector(summary, "")(summary).cutter("rejected_option")
    chosen = content_terms(cutter.sub(" ", summary))
    return chosen, content_terms(" ".join(cutter.findall(summary))) - chosen


def _named_as_rejected(recorder: Recorder, found: Finding) -> Item | None:
    """The decision that "Drop Redis, use Postgres" names, however old it is."""
    if not found.sentence.has("reversal", "contrast"):
        return None
    chosen, rejected = _sides(found.summary)
    if found.sentence.has("reversal") and not rejected:  # "Switch to Postgres"
        latest = [
            item
            for item in recorder.recent
            if item.type == "decision" and item.state.status == "open"
        ]
        beaten = [
            item
            for item in latest
            if item.basis != "stated" and _sides(item.summary)[0] & rivals(chosen)
        ]
        return beaten[-1] if beaten and not beaten[-1].terms & chosen else None
    named = [
        item
        for item in recorder.related(rejected, ("decision",))
        if not recorder.is_new(item)
        and recorder.share(rejected, held := _sides(item.summary)[0]) >= 0.5
        and recorder.shared(rejected, held) >= 1
    ]
    return recorder.closest(rejected, named)


def _features(
    recorder: Recorder, exchange: Exchange, item: Item, peers: list[Item], made: list[Item]
) -> list[str]:
    held, rejected = _sides(item.summary)
    chosen: Terms = frozenset().union(*(new.terms for new in made))
    spoken = exchange.said | exchange.told
    opening = exchange.reply.statements[:3]
    signs = [
        "bias",
        f"by_{item.author}",
        *exchange.signs,
        *(f"new_by_{who}" for who in sorted({n.author for n in made})),
    ]
    signs += level("age", recorder.event.seq - item.created_seq, 2, 3, 5)
    signs += level("said", recorder.weight(exchange.in_prompt(held)), 0.3, 0.7, 1.7)
    signs += level("told", recorder.weight(exchange.in_reply(held)), 0.3, 0.7, 1.7, 3)
    signs += level("chosen", recorder.shared(held, chosen), 0.3, 0.7, 1.7, 3)
    fit = recorder.shared(item.terms, spoken)
    signs += facts(
        rival=rivals(held) & spoken,
        rival_chosen=rivals(held) & chosen,
        takes_rejected=recorder.shared(rejected, spoken) >= 0.7,
        newest=item is peers[-1],
        best_fit=all(
            recorder.shared(each.terms, spoken) < fit for each in peers if each is not item
        ),
        worse_fit=any(recorder.shared(each.terms, spoken) > fit for each in peers),
        reverses=any(each.has("reversal", "undone") for each in opening),
    )
    if (why := exchange.best_statement(held)) and why.terms & held:
        signs += [
            f"why_{cue}" for cue in ("reversal", "undone", "negation", "contrast") if why.has(cue)
        ]
    return [*crossed(signs, "replaced" if made else "unreplaced"), *dict.fromkeys(exchange.words)]
