"""What holds beyond one task: rules and decisions."""

from dataclasses import replace

from agent_mem_daemon.extraction.findings import Finding, finding
from agent_mem_daemon.extraction.prompt import Prompt
from agent_mem_daemon.extraction.recorder import Recorder, Terms
from agent_mem_daemon.extraction.reply import Reply
from agent_mem_daemon.extraction.sentences import Sentence
from agent_mem_daemon.extraction.terms import content_terms, rivals
from agent_mem_daemon.memory.items import Author, Item

# These never expire, so one turn may add only a few by inference.
_MOST_RULES = 6
_MOST_DECISIONS = 2
_BRIEF_SENTENCES = 5
_BRIEF_CONDITION_CHARS = 90


def track_user_rules(recorder: Recorder, prompt: Prompt) -> None:
    rules = prompt.of("constraint")
    objective = recorder.objective
    if objective and recorder.is_new(objective) and len(prompt.sentences) <= _BRIEF_SENTENCES:
        # What follows the request in a short brief is a condition on it, however it is put.
        rules += [
            replace(each, rule="brief_condition")
            for each in prompt.of("remark", "request")
            if each.sentence.start >= objective.span.end and _is_condition(each)
        ]
    track_rules(recorder, rules, "user")
    for found in prompt.of("rule_lifted"):
        earlier = [
            item
            for item in recorder.related(found.terms, ("constraint",))
            if not recorder.is_new(item) and recorder.alike(item.terms, found.terms)
        ]
        if lifted := recorder.closest(found.terms, earlier):
            recorder.update(lifted, "rule_lifted", "user", found.sentence, status="dropped")


def _is_condition(found: Finding) -> bool:
    sentence = found.sentence
    if sentence.line.shape != "paragraph" or len(sentence.terms) < 2 or sentence.is_question:
        return False
    if len(sentence.text) > _BRIEF_CONDITION_CHARS or sentence.has(
        "complaint", "past", "first_person", "hearsay"
    ):
        return False
    return sentence.has("limit") and (found.kind == "remark" or not sentence.has("chore"))


def track_rules(recorder: Recorder, rules: list[Finding], author: Author) -> None:
    inferred = [each for each in rules if each.basis == "inferred"]
    inferred.sort(key=lambda each: not each.sentence.has("lasting"))
    for found in [each for each in rules if each.basis != "inferred"] + inferred[:_MOST_RULES]:
        new = _record(recorder, "constraint", found, author)
        if new and author == "user" and found.basis == "inferred":
            for item in recorder.related(found.terms, ("constraint",)):
                if not recorder.is_new(item) and _differs_in_number(item.terms, new.terms):
                    recorder.supersede(item, new, "rule_changed")


def _differs_in_number(old: Terms, new: Terms) -> bool:
    return bool(old - new and new - old) and all(map(str.isdigit, old ^ new)) and len(old) > 2


def _record(recorder: Recorder, kind: str, found: Finding, author: Author) -> Item | None:
    """Add a rule or decision, unless it only repeats one."""
    if recorder.was_dismissed(found, (kind,)):
        return None
    same = recorder.twin(found, (kind,))
    if same is None and found.basis == "inferred" and kind == "decision":
        held = recorder.related(found.terms, (kind,))
        same = next((item for item in held if found.terms <= item.terms), None)
    if same and (same.author == "user" or author == "agent"):
        recorder.update(same, "restated", author, found.sentence)
        return same
    return recorder.add(kind, found, author)


def track_decisions(recorder: Recorder, prompt: Prompt, reply: Reply) -> None:
    objections = [each for each in prompt.sentences if each.has("reversal", "objection")]
    # What the user talks about while asking for a change is what is being given up.
    doubted = frozenset().union(*(each.terms for each in prompt.sentences)) if objections else None
    # The first answer to a new objective, or to an objection, is where an approach gets chosen.
    opens = recorder.objective is not None and recorder.is_new(recorder.objective)
    choosing = reply.is_brief and (opens or bool(objections))
    agents = [each for each in reply.of("decision") if choosing or _is_deliberate(each)]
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


def _is_deliberate(found: Finding) -> bool:
    """Whether it is worded as a choice, and not only as a description of how something works."""
    sentence = found.sentence
    if found.rule != "approach":
        return True
    return sum(sentence.has(cue) for cue in ("first_person", "contrast", "reason")) >= 2


def _switches(recorder: Recorder, sentences: list[Sentence], rule: str) -> list[Finding]:
    """An order such as "make it JSON" is a decision when another format had been decided on."""
    return [
        finding("decision", rule, each)
        for each in sentences[:_MOST_RULES]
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
    new = _record(recorder, "decision", found, author)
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
    others = rivals(chosen)
    switches = found.sentence.has("reversal") and found.rule in ("choice", "user_choice", "label")

    def conflict(item: Item) -> float:
        held = _sides(item.summary, found.sentence)[0]
        if recorder.share(rejected, held) >= 0.5 and recorder.shared(rejected, held) >= 1:
            return 3 + recorder.shared(rejected, held)
        if item.basis == "stated" or not recorder.is_recent(item):
            return 0
        if held & chosen & rivals(held & others) or recorder.share(chosen, held) >= 0.7:
            return 0  # They agree.
        rival = bool(held & others) and (bool(doubted) or found.sentence.has("reversal"))
        same_subject = recorder.shared(held, chosen | doubted) >= (
            1 if found.rule != "label" else 2
        )
        objected = (
            found.sentence.has("reversal", "design") and recorder.share(doubted, held) >= 0.15
        )
        just_before = recorder.event.seq - item.state.seq == 1
        answers = bool(doubted) and just_before and found.sentence.has("reversal")
        return 2 * rival + (switches and same_subject) + objected + answers

    latest = [
        item for item in recorder.recent if item.type == "decision" and item.state.status == "open"
    ]
    held = recorder.related(chosen | rejected | others | doubted, ("decision",)) + latest[-1:]
    scored = [(conflict(item), item.order, item) for item in held if not recorder.is_new(item)]
    best = max(scored, key=lambda each: each[:2], default=None)
    return best[2] if best and best[0] else None
