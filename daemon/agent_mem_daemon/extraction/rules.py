"""Standing rules: the user's, and any that an agent labels as its own."""

from agent_mem_daemon.extraction.findings import Finding
from agent_mem_daemon.extraction.prompt import Prompt
from agent_mem_daemon.extraction.recorder import Recorder, Terms
from agent_mem_daemon.model.items import Author

# Rules never expire, so one turn may add only a few by inference.
_MOST_RULES = 6


def track_user_rules(recorder: Recorder, prompt: Prompt) -> None:
    track_rules(recorder, prompt.of("constraint"), "user")
    for found in prompt.of("rule_lifted"):
        earlier = [
            item
            for item in recorder.related(found.terms, ("constraint",))
            if not recorder.is_new(item) and recorder.alike(item.terms, found.terms)
        ]
        if lifted := recorder.closest(found.terms, earlier):
            recorder.update(lifted, "rule_lifted", "user", found.sentence, status="dropped")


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
