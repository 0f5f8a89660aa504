"""What the user's message does to open work: asks for it, adds to it, drops it or settles it."""

from dataclasses import dataclass, replace

from agent_mem_daemon.extraction.findings import Finding
from agent_mem_daemon.extraction.halves import settle
from agent_mem_daemon.extraction.prompt import Prompt
from agent_mem_daemon.extraction.recorder import TRACKED_WORK, Recorder
from agent_mem_daemon.extraction.references import References, is_open_task, is_open_work
from agent_mem_daemon.extraction.terms import content_terms, matching_terms
from agent_mem_daemon.model.items import DOD, Item

# The rules of the hidden items that mark a turn whose requests got no real answer.
UNANSWERED = ("asked_back", "interrupted")

_MOST_REQUESTS = 40


@dataclass(slots=True, eq=False)
class Ask:
    """An item that this turn's message asked for."""

    item: Item
    by: Finding
    named: bool = True  # False when the message only may have meant it.


def track_prompt(recorder: Recorder, prompt: Prompt) -> list[Ask]:
    asks = _Asks(recorder, prompt)
    for found in prompt.of("drop"):
        asks.drop(found)
    for found in prompt.of("confirmation"):
        asks.confirm(found)
    for found in prompt.of("deferral"):
        asks.defer(found)
    for found in prompt.of("recurrence")[:1]:
        asks.reopen(found)
    for found in prompt.of("selection"):
        asks.select(found)
    for found in prompt.of("request", "remark")[:_MOST_REQUESTS]:
        asks.request(found)
    if not prompt.of("selection"):
        for found in prompt.of("resume")[:1]:
            asks.resume(found)
        for found in [] if prompt.of("resume") else prompt.of("assent")[:1]:
            asks.assent(found)
    asks.answer()
    return list(asks.found.values())


class _Asks:
    def __init__(self, recorder: Recorder, prompt: Prompt) -> None:
        self.found: dict[Item, Ask] = {}
        self._recorder, self._prompt = recorder, prompt
        self._references = References(recorder)
        self._last_turn = self._references.last_turn
        self._deferred: set[Item] = set()

    def _ask(self, item: Item, by: Finding, named: bool = True) -> None:
        if item in self._deferred or (item in self.found and self.found[item].named):
            return
        turn_id = self._recorder.event.id
        if named and item.state.asked_in != turn_id:
            self._recorder.update(item, "asked", "user", by.sentence, asked_in=turn_id)
        self.found[item] = Ask(item, by, named)

    def _add(self, found: Finding) -> None:
        recorder = self._recorder
        if not recorder.was_dismissed(found, TRACKED_WORK):
            known = recorder.twin(found, TRACKED_WORK)
            self._ask(known or recorder.add("pending_item", found, "user", asked=True), found)

    def drop(self, found: Finding) -> None:
        own = found.sentence.terms
        if found.rule != "selection" and (not own or found.sentence.has("refers_to_it")):
            meant = self._references.meant(found)
            latest = list(filter(is_open_task, self._last_turn))
            items = [meant] if meant else latest[-1:] if not own or len(latest) == 1 else []
        elif found.rule == "selection" or all(map(str.isdigit, own)):
            items = self._references.numbered(found)
        else:
            items = [meant] if (meant := self._references.meant(found)) else []
        for item in filter(is_open_work, items):
            settle(self._recorder, item, "dropped", found.rule, "user", found.sentence, found.terms)

    def confirm(self, found: Finding) -> None:
        recorder, sentence = self._recorder, found.sentence
        item = self._references.meant(found)
        if item is None or sentence.has("request", "negation"):
            return
        if recorder.alike(item.terms, found.terms):
            settle(recorder, item, "done", "user_confirmed", "user", sentence, found.terms)

    def defer(self, found: Finding) -> None:
        recorder = self._recorder
        if item := self._references.meant(found):
            recorder.update(item, "deferred", "user", found.sentence)
            self._deferred.add(item)
            return
        # "Not now, I'm busy" puts off what the sentence before it asked for.
        requests = [
            each for each in self._prompt.of("request") if each.sentence is found.sentence.before
        ]
        if requests and not found.sentence.has("request"):
            self._prompt.findings.remove(requests[0])
            found = replace(requests[0], rule=found.rule)
        names_work = recorder.weight(content_terms(found.summary)) >= 1.3
        if names_work and not recorder.was_dismissed(found, TRACKED_WORK):
            self._deferred.add(recorder.add("pending_item", found, "user"))

    def reopen(self, found: Finding) -> None:
        recorder = self._recorder
        if item := self._references.meant(found):
            self._ask(item, found)
            return
        if len(found.sentence.terms) > 2 or not found.sentence.has("bare_recurrence"):
            related = recorder.related(found.terms, TRACKED_WORK, "done", "dormant")
            closed = [item for item in related if recorder.alike(item.terms, found.terms)]
        else:  # A bare "still broken" is about whatever was last asked for.
            asked = [item for item in recorder.recent if item.state.asked_in]
            closed = [item for item in asked if item.state.status == "done"][-1:]
        item = recorder.closest(found.terms, closed)
        if item and item.state.settled_by is None:
            recorder.update(item, "reopened", "user", found.sentence, status="open")
            self._ask(item, found)
        else:
            self._add(found)

    def select(self, found: Finding) -> None:
        for item in self._references.numbered(found):
            if item.type == "offer":
                self._accept(item, found)
            elif is_open_work(item):
                self._ask(item, found)

    def _accept(self, offer: Item, by: Finding) -> None:
        terms = matching_terms(offer.summary)
        accepted = replace(by, rule="offer_accepted", summary=offer.summary, terms=terms)
        item = self._references.meant(accepted)
        if item and self._recorder.alike(item.terms, terms):
            self._ask(item, by)
        else:
            self._add(accepted)

    def request(self, found: Finding) -> None:
        recorder = self._recorder
        # Filing a ticket about an item does not ask for the item.
        earlier = [] if found.sentence.has("paperwork") else self._references.earlier_work(found)
        items = [item for item in earlier if item.type not in DOD]
        named = [item for item in items if self._names(found, item)]
        best = recorder.closest(found.terms, named)
        firm = found.kind == "request" or (len(found.terms) <= 3 and not self._prompt.only_asks)
        for item in items:
            apart = best is not None and recorder.shared(item.terms - best.terms, found.terms) >= 1
            if item is best or (apart and item in named):
                self._ask(item, found, firm)
            elif recorder.is_recent(item) and recorder.shared(item.terms, found.terms) >= 0.7:
                self._ask(item, found, named=False)
        if best or found.kind != "request":
            return
        if found.sentence.has("back_reference", "definite"):
            self._refer_back(found)
        if content_terms(found.summary):
            self._add(found)

    def _names(self, found: Finding, item: Item) -> bool:
        recorder = self._recorder
        if item.basis == "stated" or not recorder.is_recent(item):
            return (
                recorder.alike(item.terms, found.terms)
                and recorder.share(item.terms, found.terms) >= 0.5
            )
        if recorder.shared(item.terms, found.terms) < 0.7:
            return False
        return (
            recorder.alike(item.terms, found.terms)
            or recorder.share(found.terms, item.terms) >= 0.45
        )

    def _refer_back(self, found: Finding) -> None:
        latest = list(filter(is_open_task, self._last_turn))
        if not found.sentence.terms and len(latest) == 1:
            self._ask(latest[0], found)
        for item in filter(is_open_task, self._recorder.recent):
            self._ask(item, found, named=False)

    def resume(self, found: Finding) -> None:
        recorder = self._recorder
        if found.sentence.terms and any(
            ask.named and not recorder.is_new(ask.item) for ask in self.found.values()
        ):
            return  # "Finish the remaining docs" has said which.
        latest = list(filter(is_open_task, self._last_turn))
        everything = list(filter(is_open_task, recorder.recent)) or recorder.latest_open_tasks()
        for item in latest if latest and found.sentence.has("everything") else everything:
            self._ask(item, found, named=found.rule != "recap")

    def assent(self, found: Finding) -> None:
        offers = [item for item in self._last_turn if item.rule in ("offer", "offer_listed")]
        latest = list(filter(is_open_task, self._last_turn))
        moves_on = self._prompt.of("request", "question", "drop", "deferral", "constraint")
        if moves_on and (found.sentence.terms or not found.sentence.has("agreement")):
            return  # "OK, now do X" accepts nothing.
        if not offers:
            for item in latest if not moves_on and found.sentence.has("agreement") else ():
                self._ask(item, found)
            return
        offer = offers[-1]
        ordinals = found.sentence.language.ordinals
        places = [place for word, place in ordinals.items() if word in offer.summary.lower()]
        if latest and places and places[0] <= len(latest):
            self._ask(latest[places[0] - 1], found)
        elif latest and self._recorder.weight(content_terms(offer.summary)) < 2:
            for item in latest:
                self._ask(item, found)
        elif found.sentence.has("agreement"):
            listed = [item for item in offers if item.rule == "offer_listed"]
            for each in listed if listed and found.sentence.has("everything") else [offer]:
                self._accept(each, found)

    def answer(self) -> None:
        """A request that got only a question back, or was interrupted, goes on in this turn."""
        recorder, prompt = self._recorder, self._prompt
        marks = [item for item in self._last_turn if item.rule in UNANSWERED]
        if not marks or not prompt.findings or marks[-1].session_id != recorder.event.session_id:
            return
        first = prompt.findings[0]
        anew = [
            item for item in self.found if recorder.is_new(item) and item.rule != "offer_accepted"
        ]
        moved_on = bool(anew) and not first.sentence.has("addition")
        for item in filter(is_open_task, self._last_turn):
            waiting = item.state.asked_in == marks[-1].span.source_id and item.author == "user"
            if not waiting or item in self._deferred:
                continue
            if moved_on and item.rule in ("request", "request_series"):
                recorder.supersede(item, anew[0], "asked_anew")
            else:
                self._ask(item, first, named=not moved_on)
