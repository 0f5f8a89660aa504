"""Decisions, and their reversal. Similar wording alone reverses nothing."""

from agent_mem_daemon.extraction.findings import Finding, finding
from agent_mem_daemon.extraction.prompt import Prompt
from agent_mem_daemon.extraction.recorder import Recorder, Terms
from agent_mem_daemon.extraction.reply import Reply
from agent_mem_daemon.extraction.sentences import Sentence
from agent_mem_daemon.extraction.terms import content_terms, rivals
from agent_mem_daemon.memory.items import Author, Item

# Decisions never expire, so one turn may add only a few by inference.
_MOST_DECISIONS = 2
_MOST_SWITCHES = 6


def track_decisions(recorder: Recorder, prompt: Prompt, reply: Reply) -> None:
    objections = [each for each in prompt.sentences if each.has("reversal", "objection")]
    # What the user talks about while asking for a change is what is being given up.
    doubted = frozenset().union(*(each.terms for each in prompt.sentences)) if objections else None
    # The first answer to a new objective, or to an objection, is where an approach gets chosen.
    opens = recorder.objective is not None and recorder.is_new(recorder.objective)
    choosing = reply.is_brief and not prompt.is_document and (opens or bool(objections))
    agents = [each for each in reply.of("decision") if _is_choice(each, choosing)]
    spoken: list[tuple[Author, list[Finding]]] = [
        ("user", prompt.of("decision") or _switches(recorder, objections, "user_choice")),
        ("agent", agents or _switches(recorder, reply.results, "choice")),
    ]
    for author, findings in spoken:
        inferred = [each for each in findings if each.basis == "inferred"]
        inferred.sort(key=lambda each: -each.score)
        labelled = [each for each in findings if each.basis != "inferred"]
        for found in labelled + inferred[:_MOST_DECISIONS]:
            _decide(recorder, found, author, doubted)
    for sentence in reply.statements[:2]:
        if sentence.has("undone"):
            _undo(recorder, sentence)


def _is_choice(found: Finding, choosing: bool) -> bool:
    """Whether it tells of a choice, and does not only describe how something works."""
    sentence = found.sentence
    if found.rule != "approach":
        return True
    if sentence.has("remedy") and not sentence.has("design"):
        return False
    if sentence.text.startswith("`") or sentence.has("errand"):
        return False
    if choosing:
        return sentence.has("design", "contrast", "first_person")
    if sentence.has("first_person"):
        return sentence.has("contrast") or (sentence.has("design") and sentence.has("reason"))
    return sentence.has("design") and sentence.has("contrast") and sentence.has("reason")


def _switches(recorder: Recorder, sentences: list[Sentence], rule: str) -> list[Finding]:
    """An order such as "make it JSON" is a decision when another format had been decided on."""
    return [
        finding("decision", rule, each)
        for each in sentences[:_MOST_SWITCHES]
        if rivals(each.terms)
        and each.has("reversal")
        and not each.is_question
        and any(map(recorder.is_recent, recorder.related(rivals(each.terms), ("decision",))))
    ]


def _undo(recorder: Recorder, why: Sentence) -> None:
    """A reply of "Reverted that" takes back what the agent decided in the turn before."""
    for item in recorder.recent:
        just_made = item.state.seq == recorder.event.seq - 1 and item.state.status == "open"
        if item.type == "decision" and item.basis == "inferred" and just_made:
            recorder.update(item, "decision_undone", "agent", why, status="dropped")


def _decide(recorder: Recorder, found: Finding, author: Author, doubted: Terms | None) -> None:
    earlier = None
    if doubted is not None or found.sentence.has("reversal", "contrast"):
        earlier = _reversed_decision(recorder, found, doubted or frozenset())
    new = recorder.add_once("decision", found, author)
    if earlier is None or new is None or new is earlier:
        return
    if author == "agent" and earlier.basis == "stated" and earlier.author == "user":
        recorder.hint(earlier, author, found.sentence)
    else:
        recorder.supersede(earlier, new, "decision_reversed")


def _sides(summary: str, sentence: Sentence) -> tuple[Terms, Terms]:
    """The terms of what was chosen, and of what was turned down."""
    cutter = sentence.language.cutter("rejected_option")
    chosen = content_terms(cutter.sub(" ", summary))
    return chosen, content_terms(" ".join(cutter.findall(summary))) - chosen


def _reversed_decision(recorder: Recorder, found: Finding, doubted: Terms) -> Item | None:
    chosen, rejected = _sides(found.summary, found.sentence)
    held = recorder.related(chosen | rejected | rivals(chosen) | doubted, ("decision",))
    latest = [item for item in recorder.recent if item.type == "decision"][-1:]
    earlier = [
        item for item in held + latest if item.state.status == "open" and not recorder.is_new(item)
    ]
    scored = [(_conflict(recorder, item, found, doubted), item.order, item) for item in earlier]
    best = max(scored, key=lambda each: each[:2], default=None)
    return best[2] if best and best[0] else None


def _conflict(recorder: Recorder, earlier: Item, found: Finding, doubted: Terms) -> float:
    """How surely the new decision replaces the earlier one; 0 if nothing says that it does."""
    sentence = found.sentence
    chosen, rejected = _sides(found.summary, sentence)
    held = _sides(earlier.summary, sentence)[0]
    if recorder.share(rejected, held) >= 0.5 and recorder.shared(rejected, held) >= 1:
        return 5 + recorder.shared(rejected, held)  # It names what it replaces.
    if earlier.basis == "stated" or not recorder.is_recent(earlier):
        return 0
    given_up = held & rivals(chosen)
    if held & chosen & rivals(given_up) or recorder.share(chosen, held) >= 0.7:
        return 0  # They agree.
    reverses = sentence.has("reversal")
    common_words = 2 if found.basis == "labelled" else 1
    same_subject = (
        found.rule != "approach" and recorder.shared(held, chosen | doubted) >= common_words
    )
    objected_to = recorder.share(doubted, held) >= 0.15 and (reverses or sentence.has("design"))
    just_before = bool(doubted) and recorder.event.seq - earlier.state.seq == 1
    rival = bool(given_up) and (reverses or bool(doubted))
    return 2 * rival + objected_to + reverses * (same_subject + just_before)
