"""The objective: one for each branch, from a label or from the request that opened the work."""

from agent_mem_daemon.extraction.findings import Finding, finding
from agent_mem_daemon.extraction.prompt import Prompt
from agent_mem_daemon.extraction.recorder import TRACKED_WORK, Recorder
from agent_mem_daemon.extraction.sentences import Sentence
from agent_mem_daemon.extraction.terms import content_terms
from agent_mem_daemon.model.items import SUMMARY_CHARS, Author, Item

_FEWEST_TERMS = 2
_OPENING_SENTENCES = 3
# After such a pause, a new session that asks for something unrelated has a new objective.
_PAUSE_MS = 4 * 3600 * 1000
# Rules by which an objective is only a stand-in until the user asks for something to be made.
_PROVISIONAL = ("opening_question", "opening_chore")


def track_objective(recorder: Recorder, prompt: Prompt) -> None:
    if labelled := prompt.of("objective"):
        set_objective(recorder, labelled[0 if prompt.is_document else -1], "user")
        return
    current, found = recorder.objective, _opening_request(prompt)
    if found and (current is None or _moves_on(recorder, current, found, prompt)):
        set_objective(recorder, found, "user")
    elif current and current.state.day != recorder.event.day:
        same_session = current.session_id == recorder.event.session_id
        if same_session or (found and found.terms & current.terms):
            recorder.ledger.update(current, "pursued")  # This puts off its dormancy.


def set_objective(recorder: Recorder, found: Finding, author: Author) -> None:
    current = recorder.objective
    if recorder.was_dismissed(found, ("objective",)):
        return
    if same := recorder.twin(found, ("objective",)):
        recorder.update(same, "restated", author, found.sentence)
    elif author == "user" or current is None or not _is_users_own(current):
        earlier = list(filter(recorder.is_here, recorder.ledger.open("objective")))
        recorder.objective = recorder.add("objective", found, author)
        for item in earlier:
            recorder.supersede(item, recorder.objective, "new_objective")


def _is_users_own(objective: Item) -> bool:
    return objective.author == "user" and objective.basis != "inferred"


def _opening_request(prompt: Prompt) -> Finding | None:
    titles = prompt.of("title")
    if titles and titles[0].sentence in prompt.sentences[:2] and len(titles[0].terms) > 2:
        return finding("objective", "opening_request", titles[0].sentence)
    asks = [each for each in prompt.of("request", "recurrence") if each.rule != "request_listed"]
    told = [each for each in prompt.of("remark", "request") if len(each.terms) >= _FEWEST_TERMS]
    wished = [each for each in asks if each.rule != "complaint"]
    candidates = wished or asks or told or prompt.of("question")
    if not candidates:
        return None
    announced = [each for each in _opening(prompt) if each.has("goal") and len(each.terms) > 3]
    clause = announced[0] if announced else candidates[0].sentence
    sentence = next(each for each in prompt.sentences if each.end >= clause.end)
    scene = _scene(prompt, sentence)
    rule = "opening_request"
    if not asks and prompt.of("question"):
        rule = "opening_question"
    elif prompt.sentences[0].text.startswith("/") or (
        sentence.has("chore") and len(sentence.terms) < 5 and scene is None
    ):
        rule = "opening_chore"
    found = finding(
        "objective",
        rule,
        clause if clause.before is None and len(clause.terms) > 3 else sentence,
        scene,
    )
    return found if len(content_terms(found.summary)) >= _FEWEST_TERMS else None


def _opening(prompt: Prompt) -> list[Sentence]:
    return prompt.sentences[:_OPENING_SENTENCES]


def _scene(prompt: Prompt, request: Sentence) -> Sentence | None:
    """The earlier sentence that says what the request is about."""
    earlier = [
        each
        for each in prompt.sentences
        if each.end <= request.start and len(each.terms) > 1 and not each.has("rule", "goal")
    ]
    if not earlier or (
        len(earlier[0].text) + len(request.text) > SUMMARY_CHARS and len(request.terms) > 7
    ):
        return None
    near = earlier[-1].line is request.line and len(earlier) > 2
    return earlier[-1] if near else earlier[0]


def _moves_on(recorder: Recorder, current: Item, found: Finding, prompt: Prompt) -> bool:
    if found.rule in _PROVISIONAL:
        return False
    if any(sentence.has("goal") for sentence in _opening(prompt)):
        return True
    if current.rule in _PROVISIONAL:
        return len(found.terms) > 3 and not found.terms & current.terms
    session = recorder.event.session_id
    if current.basis != "inferred" or session == current.session_id or prompt.of("resume"):
        return False
    if any(item.session_id == session for item in recorder.recent):
        return False
    work = recorder.related(found.terms, TRACKED_WORK)
    if any(recorder.share(found.terms, item.terms) >= 0.3 for item in work):
        return False
    last_active = max([item.state.at for item in recorder.recent], default=current.state.at)
    paused = recorder.event.at - last_active >= _PAUSE_MS
    return (paused or prompt.is_document) and len(found.terms & current.terms) < 3
