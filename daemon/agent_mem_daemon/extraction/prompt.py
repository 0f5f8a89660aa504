"""Judges each sentence that the user wrote."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from agent_mem_daemon.extraction import classifier, features
from agent_mem_daemon.extraction.findings import Finding, antecedent, finding, from_label
from agent_mem_daemon.extraction.labels import labelled
from agent_mem_daemon.extraction.layout import Line
from agent_mem_daemon.extraction.sentences import Message, Sentence
from agent_mem_daemon.extraction.terms import content_terms

# Beyond these a message is a pasted plan or specification: one request, however many its bullets.
_DOCUMENT_HEADINGS = 2
_DOCUMENT_LINES = 30
_DOCUMENT_CHARS = 2500
# Prose is read only this far. Labels are read to the end.
_MOST_SENTENCES = 60
_DOCUMENT_SENTENCES = 6
_LONGEST_RULE = 200
# Log odds above which a clause is each of these.
_REQUEST_ABOVE, _RULE_ABOVE, _CHOICE_ABOVE = -0.3, -1.2, -0.3
_CUED_CHOICE_ABOVE = -4.0
# Without a cue, more is needed in a long message, much of which is background or pasted.
_CHARS_FOR_DOUBT_OF_ONE = 400
_SPLIT_ABOVE = 0.0
_REPLY_CHARS = 1500
_NUMBER = re.compile(r"(?<![\d.])(\d\d?)(?:\s?[-–~〜]\s?(\d\d?))?(?!\d|\.\d)")
_REPLIES = ("assent", "resume", "confirmation", "provision")
_WEIGHED = ("request", "constraint", "decision", "remark")
_SURE = {"title", "selection", "session_dod", "rule_list", "rule_lifted"}
_ACTS = {"drop", "deferral", "recurrence"}


@dataclass(slots=True)
class Prompt:
    findings: list[Finding] = field(default_factory=list)
    sentences: list[Sentence] = field(default_factory=list)
    holds: bool = False  # "Don't change anything yet."
    is_document: bool = False

    @property
    def only_asks(self) -> bool:
        """Whether it is a question and calls for no work."""
        return bool(self.of("question")) and not self.of("request", "assent", "resume", "selection")

    def of(self, *kinds: str) -> list[Finding]:
        return [each for each in self.findings if each.kind in kinds]


def read_prompt(text: str, reply: str) -> Prompt:
    message = Message(text, reply)
    prompt = Prompt(is_document=_is_document(message.lines))
    answered = content_terms(reply[:_REPLY_CHARS])
    for line in message.own_lines():
        lead = message.lead(line)
        if lead and _introduces_paste(lead):
            continue
        labels = labelled(line)
        prompt.findings += [from_label(message, label) for label in labels or ()]
        if labels != [] and line.shape != "row" and _is_worth_reading(prompt, lead):
            for sentence in message.sentences(line)[:_MOST_SENTENCES]:
                if labels and sentence.end > labels[0].start and sentence.start < labels[-1].end:
                    continue
                if not prompt.sentences and sentence.has("recap"):
                    return Prompt([finding("resume", "recap", sentence)])
                prompt.sentences.append(sentence)
                cued = list(_judge(sentence, lead, prompt))
                prompt.findings += (
                    cued if prompt.is_document else _weighed(cued, answered, len(text))
                )
    return prompt


def numbers_in(sentence: Sentence) -> set[int]:
    """The list entries that "1 and 3", "2-4" or "the second" picks."""
    digits = {
        number
        for first, last in _NUMBER.findall(sentence.said)
        for number in range(int(first), int(last or first) + 1)
    }
    ordinals = sentence.language.ordinals
    return digits or {number for word, number in ordinals.items() if word in sentence.said}


def _is_document(lines: list[Line]) -> bool:
    return (
        len(lines) > _DOCUMENT_LINES
        or sum(line.shape == "heading" for line in lines) >= _DOCUMENT_HEADINGS
        or sum(len(line.text) for line in lines) > _DOCUMENT_CHARS
    )


def _is_worth_reading(prompt: Prompt, lead: Sentence | None) -> bool:
    if prompt.is_document and not (lead and _lists_rules(lead)):
        return len(prompt.sentences) < _DOCUMENT_SENTENCES
    return len(prompt.sentences) < _MOST_SENTENCES


def _introduces_paste(lead: Sentence) -> bool:
    if lead.line.shape == "heading" or not lead.line.introduces:
        return False
    return lead.has("pasted_section") and not lead.has("request")


def _lists_rules(lead: Sentence) -> bool:
    return lead.line.introduces and len(lead.text) < 30 and lead.has("rule_section")


def _clauses(sentence: Sentence) -> list[Sentence]:
    """The requests of "add a filter, paging and a print view", each by itself."""
    clauses: list[Sentence] = []
    for clause in sentence.split("prompt_break"):
        pieces = [clause] if clause.has("selection", "criterion") else clause.split("series_break")
        start = clause.start
        for left, right in zip(pieces, [*pieces[1:], None], strict=True):
            if right is None or _is_break(left, right, pieces):
                before = clauses[-1] if clauses else sentence.before
                is_whole = (start, left.end, before) == (clause.start, clause.end, clause.before)
                clauses.append(
                    clause
                    if is_whole
                    else Sentence(clause.line, clause.language, start, left.end, before)
                )
                start = right.start if right else left.end
    return clauses


def _is_break(left: Sentence, right: Sentence, pieces: list[Sentence]) -> bool:
    seen = features.of_break(left, right, len(pieces), left is pieces[0])
    return classifier.log_odds("split", seen, (left, right)) > _SPLIT_ABOVE


def _judge(sentence: Sentence, lead: Sentence | None, prompt: Prompt) -> Iterator[Finding]:
    shape = sentence.line.shape
    if shape == "heading":
        yield finding("title", "title", sentence)
    elif shape != "entry":
        for clause in _clauses(sentence):
            if clause.has("hold"):
                prompt.holds = True
            else:
                yield from _judge_clause(clause, sentence.is_question)
    elif sentence.opens_line:
        first, *further = [sentence] if prompt.is_document else sentence.split("prompt_break")
        yield from _judge_entry(first, lead, prompt.is_document)
        yield from (found for clause in further for found in _judge_clause(clause, False))
    else:
        yield (
            _rule(sentence) if sentence.has("rule") else finding("remark", "entry_remark", sentence)
        )


def _weighed(cued: list[Finding], answered: frozenset[str], length: int) -> Iterator[Finding]:
    """Classifiers have the last word on requests, rules and choices, with cues as evidence."""
    for clause in dict.fromkeys(each.sentence for each in cued):
        own = {each.kind: each for each in cued if each.sentence is clause}
        if own.keys() & _SURE or any(each.rule in _SURE for each in own.values()):
            yield from own.values()
            continue
        verdicts = sorted(
            {f"is_{name}" for each in own.values() for name in (each.kind, each.rule)}
        )
        seen = features.of_prompt(clause, verdicts, clause.before is None, answered)
        doubt = max(0, length / _CHARS_FOR_DOUBT_OF_ONE - 1)
        kept = [each for kind, each in own.items() if kind not in _WEIGHED]
        if classifier.log_odds("rule", seen, clause) > _RULE_ABOVE + doubt * (
            "constraint" not in own
        ) and not clause.has("hearsay"):
            kept.append(_rule(clause))
        score = classifier.log_odds("choice", seen, clause)
        if (
            score > (_CUED_CHOICE_ABOVE if "decision" in own else _CHOICE_ABOVE + doubt)
            and clause.terms
        ):
            kept.append(replace(finding("decision", "user_choice", clause), score=score))
        if (
            classifier.log_odds("request", seen, clause)
            > _REQUEST_ABOVE + doubt * ("request" not in own)
            and not own.keys() & _ACTS
        ):
            kept.append(
                own.get("request")
                or finding("request", "request_implied", clause, antecedent(clause))
            )
        yield from kept or [finding("remark", "remark", clause)]


def _judge_entry(sentence: Sentence, lead: Sentence | None, in_document: bool) -> Iterator[Finding]:
    line = sentence.line
    is_detail = line.lead is not None and line.lead.shape == "entry"
    if line.ticked or is_detail or not sentence.terms:
        return
    if lead and _lists_rules(lead):
        yield finding("constraint", "rule_list", sentence)
    elif sentence.has("rule") and (sentence.has("lasting") or not sentence.has("request")):
        yield _rule(sentence)
    elif in_document or (lead and lead.has("chore") and not sentence.has("request")):
        return  # Under "Review this for:" the entries are aspects of one request.
    elif lead and lead.has("criteria_section"):
        yield finding("session_dod", "criteria_list", sentence)
    elif sentence.has("drop"):
        yield finding("drop", "user_drop", sentence)
    elif not sentence.has("question", "inquiry", "confirmation"):
        yield finding("request", "request_listed", sentence)


def _is_rule(clause: Sentence) -> bool:
    if len(clause.text) > _LONGEST_RULE or not (clause.terms or clause.before):
        return False
    return clause.has("rule") and not clause.has("hearsay")


def _rule(clause: Sentence) -> Finding:
    leans = len(clause.terms) < 2 or clause.said.startswith(("it ", "they "))
    return finding("constraint", "rule", clause, antecedent(clause) if leans else None)


def _judge_clause(clause: Sentence, asks: bool) -> Iterator[Finding]:
    if clause.has("selection") and numbers_in(clause):
        yield finding("drop" if clause.has("drop") else "selection", "selection", clause)
    elif clause.has("question", "inquiry") or (asks and not clause.has("request")):
        yield finding("question", "question", clause)
    elif act := _standing_act(clause):
        yield finding(*act, clause, antecedent(clause))
        if act[0] == "drop" and clause.has("choice"):
            yield finding("decision", "user_choice", clause)
    elif _is_rule(clause):
        yield _rule(clause)
        # "Add search without touching the schema" is a request as well as a rule.
        if clause.before is None and clause.has("request"):
            yield finding("request", "request", clause)
    else:
        yield from (finding(cue, cue, clause) for cue in _REPLIES if clause.has(cue))
        yield from _judge_request(clause)


def _standing_act(clause: Sentence) -> tuple[str, str] | None:
    if clause.has("criterion"):
        return "session_dod", "criterion"
    if clause.has("rule_lifted"):
        return "rule_lifted", "rule_lifted"
    if clause.has("defer") and not clause.has("hypothetical", "lasting"):
        return "deferral", "request_deferred"
    if clause.has("drop"):
        return "drop", "user_drop"
    if clause.has("recurrence") and not clause.has("rule"):
        return "recurrence", "recurrence"
    return None


def _judge_request(clause: Sentence) -> Iterator[Finding]:
    if clause.has("choice") and clause.terms and len(clause.text) < 120 and not clause.is_question:
        yield finding("decision", "user_choice", clause)
    if clause.has("request", "back_reference"):
        if clause.has("hypothetical") and not clause.has("assent") and clause.before:
            return
        if clause.terms or not clause.has("assent", "resume", "provision"):
            further = clause.before is not None and (clause.continues or clause.has("addition"))
            rule = "request_series" if further else "request"
            yield finding("request", rule, clause, antecedent(clause))
    elif clause.has("complaint") and len(clause.terms) > 1:
        yield finding("request", "complaint", clause)
    elif not clause.has(*_REPLIES):
        yield finding("remark", "remark", clause)
