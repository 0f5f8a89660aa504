"""Standing rules: the user's, and any that an agent labels as its own."""

from dataclasses import replace

from agent_mem_daemon.extraction.findings import Finding
from agent_mem_daemon.extraction.prompt import Prompt
from agent_mem_daemon.extraction.recorder import Recorder, Terms
from agent_mem_daemon.memory.items import Author

# Rules never expire, so one turn may add only a few by inference.
_MOST_RULES = 6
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
    brief = sentence.line.shape == "paragraph" and len(sentence.text) <= _BRIEF_CONDITION_CHARS
    if not brief or len(sentence.terms) < 2 or sentence.is_question:
        return False
    if sentence.has("complaint", "past", "first_person", "hearsay"):
        return False
    return sentence.has("limit") and (found.kind == "remark" or not sentence.has("chore"))


def track_rules(recorder: Recorder, rules: list[Finding], author: Author) -> None:
    inferred = [each for each in rules if each.basis == "inferred"]
    inferred.sort(key=lambda each: not each.sentence.has("lasting"))
    for found in [each for each in rules if each.basis != "inferred"] + inferred[:_MOST_RULES]:
        new = recorder.add_once("constraint", found, author)
        if new and author == "user" and found.basis == "inferred":
            for item in recorder.related(found.terms, ("constraint",)):
                if not recorder.is_new(item) and _differs_in_number(item.terms, new.terms):
                    recorder.supersede(item, new, "rule_changed")


def _differs_in_number(old: Terms, new: Terms) -> bool:
    return bool(old - new and new - old) and all(map(str.isdigit, old ^ new)) and len(old) > 2
