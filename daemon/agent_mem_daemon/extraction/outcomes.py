"""What a reply finishes.

Finished work is seldom reported in the words that asked for it. So the main evidence is the shape
of the exchange: the user asked for an item, the agent worked, and did not say it is still open.
"""

from collections import Counter
from functools import cached_property

from agent_mem_daemon.extraction.asks import Ask
from agent_mem_daemon.extraction.blockers import cleared_blockers
from agent_mem_daemon.extraction.halves import settle
from agent_mem_daemon.extraction.prompt import Prompt
from agent_mem_daemon.extraction.recorder import TRACKED_WORK, Recorder, Terms
from agent_mem_daemon.extraction.reply import Reply
from agent_mem_daemon.extraction.sentences import Sentence
from agent_mem_daemon.extraction.terms import content_terms
from agent_mem_daemon.memory.items import DOD, Item, Span
from agent_mem_daemon.turns import Edit, Plan, Step, Turn, activity_lines

_MOST_STATEMENTS = 40
_SEPARATE_REQUESTS = ("request_listed", "request_series", "offer_accepted")
_MOST_AT_ONCE = 5
_OPENING_STATEMENTS = 5
_STEM_CHARS = 5
_SUBJECT_WORDS = 3


class Outcome:
    def __init__(
        self, recorder: Recorder, turn: Turn, prompt: Prompt, reply: Reply, kept: set[Item]
    ) -> None:
        self._recorder, self._prompt, self._reply, self._kept = recorder, prompt, reply, kept
        self._reply_length = len(turn.reply)
        self._told = reply.told
        self._planned = any(isinstance(event, Plan) for event in turn.events)
        self._events = turn.events
        self.closed_something = False
        edited = any(isinstance(event, Edit) for event in turn.events)
        talks = prompt.only_asks or reply.asks_back or not reply.statements
        # Where the reply may be only talk, it has to begin by saying that something was done.
        opening = reply.statements[: _OPENING_STATEMENTS if talks else 0]
        reported = bool(reply.of("completed_item")) or any(each.has("acted") for each in opening)
        reported = reported or (reply.is_brief and not prompt.only_asks and bool(reply.results))
        self.held_back = (reply.idle or prompt.holds) and not edited
        self.worked = not self.held_back and (edited or reported or not talks)

    def withdraw(self) -> None:
        recorder = self._recorder
        for found in self._reply.of("drop"):
            items = [
                item
                for item in recorder.related(found.terms, TRACKED_WORK)
                if recorder.alike(item.terms, found.terms) and item.basis != "stated"
            ]
            item = recorder.closest(found.terms, items)
            # Only the user can call off what the user asked for.
            if item and (item.author == "agent" or self._prompt.of("drop")):
                settle(recorder, item, "dropped", "withdrawn", "agent", found.sentence, found.terms)

    def clear_blockers(self) -> None:
        why = next((each.sentence for each in self._reply.of("cleared")), None)
        for item in cleared_blockers(self._recorder, self._prompt, self._reply, self.worked):
            if self._may_close(item):
                self._close(item, "blocker_cleared", why)

    def settle_asks(self, asks: list[Ask]) -> None:
        asks = [ask for ask in asks if self._may_close(ask.item)]
        named = [ask for ask in asks if ask.named]
        reported = self._reported(named)
        skipped = self._passed_over(named, reported)
        for ask in named:
            if ask in skipped or self._is_waiting(ask):
                continue
            if ask in reported or self._needs_no_report(ask, len(named)):
                self._close(ask.item, "request_answered", asked=ask.by.terms)
            elif self._reply.statements:
                self._recorder.hint(ask.item, "agent", self._reply.statements[0])
        if self.worked:
            self._settle_vague([ask for ask in asks if not ask.named], named)

    def _needs_no_report(self, ask: Ask, asked: int) -> bool:
        """Whether a reply that never mentions the item can be taken to have done it."""
        item = ask.item
        if self._recorder.is_new(item) and item.rule != "request_listed":
            return True
        if ask.by.kind != "resume":
            return asked <= _MOST_AT_ONCE
        # "All done" closes nothing: the reply has to say something of what it did.
        substantial = any(
            len(each.terms) > 1 and not each.has("claim") for each in self._reply.statements
        )
        return substantial and asked <= _MOST_AT_ONCE and item.basis not in ("stated", "planned")

    def _is_waiting(self, ask: Ask) -> bool:
        """The reply talks about the item, but does nothing about it."""
        item, recorder = ask.item, self._recorder
        if ask.by.kind in ("recurrence", "remark") and not self._reply.results:
            return len(self._reply.statements) < 2 or not self.worked
        if self.worked:
            return item.type == "blocker" and recorder.share(item.terms, self._told) < 0.3
        if not recorder.is_new(item) or ask.by.kind == "recurrence":
            return True
        if self.held_back:
            return ask.by.rule in ("complaint", "request_listed", "offer_accepted")
        return self._reply.asks_back and (
            ask.by.rule == "offer_accepted" or not ask.by.sentence.has("chore")
        )

    def _passed_over(self, asks: list[Ask], reported: set[Ask]) -> set[Ask]:
        """Of several things asked for at once, one that the reply never mentions was not done."""
        sweeping = any(each.has("everything") for each in self._reply.statements[:3])
        if not reported or (sweeping and len(asks) <= _MOST_AT_ONCE):
            return set()
        last = max(index for index, ask in enumerate(asks) if ask in reported)
        skipped = set()
        for index, ask in enumerate(asks):
            item = ask.item
            if self._recorder.is_new(item):
                # Agents work in order, so the early steps of a sentence were only reworded.
                reworded = item.rule == "request_series" and index < last
                minor = ask.by.sentence.has("chore") or self._recorder.weight(item.terms) < 1
                if item.rule not in _SEPARATE_REQUESTS or reworded or minor:
                    continue
            skipped.add(ask)
        return skipped - reported

    def _reported(self, asks: list[Ask]) -> set[Ask]:
        """The asks that the reply mentions by words of their own, not shared with another."""
        recorder, reported = self._recorder, set()
        holders = Counter(term for ask in asks for term in ask.item.terms)
        for ask in asks:
            own = frozenset(term for term in ask.item.terms if holders[term] == 1) or ask.item.terms
            echoed = self._echoed(own)
            subject = content_terms(" ".join(ask.item.summary.split()[:_SUBJECT_WORDS]))
            if (
                recorder.shared(echoed, subject) >= 1
                or recorder.weight(echoed) >= 2
                or recorder.share(own, echoed) >= 0.3
            ):
                reported.add(ask)
        return reported

    @cached_property
    def _stems(self) -> set[str]:
        finished = [
            line
            for entry, line, _ in activity_lines(self._events)
            if isinstance(entry, Step) and entry.status == "completed"
        ]
        terms = self._reply.mentioned | content_terms(" ".join(dict.fromkeys(finished)))
        return {term[:_STEM_CHARS] for term in terms}

    def _echoed(self, terms: Terms) -> Terms:
        """The terms that the reply repeats, if only in part ("adv" for "advantage")."""
        stems = self._stems
        return frozenset(
            term
            for term in terms
            if term[:_STEM_CHARS] in stems or (term[6:] and term[:3] in stems)
        )

    def _settle_vague(self, asks: list[Ask], named: list[Ask]) -> None:
        """Of the items that the message may have meant, the reply shows which it did."""
        recorder = self._recorder
        asks = [ask for ask in asks if ask.item.basis != "stated" and ask.item.type != "blocker"]
        resolved = any(not recorder.is_new(ask.item) for ask in named)
        best = None if resolved else max(asks, key=self._evidence, default=None)
        for ask in asks:
            echoed = self._echoed(ask.item.terms)
            described = recorder.share(ask.item.terms, echoed) >= 0.35
            beyond = recorder.weight(echoed - ask.by.terms) >= 1
            if (ask is best and self._is_pointed_at(ask, len(asks))) or (described and beyond):
                self._close(ask.item, "request_answered")

    def _evidence(self, ask: Ask) -> float:
        terms = ask.item.terms
        return self._recorder.weight(self._echoed(terms)) + 2 * len(terms & ask.by.terms)

    def _is_pointed_at(self, ask: Ask, candidates: int) -> bool:
        sentence = ask.by.sentence
        if sentence.has("back_reference"):
            return self._evidence(ask) >= 1 or (candidates == 1 and len(sentence.terms) <= 2)
        return sentence.has("definite") and self._evidence(ask) >= 3

    def close_reported(self) -> None:
        """Items that nobody asked for in this turn, but that the reply describes as done."""
        recorder, reply = self._recorder, self._reply
        acted = self.worked and not self._prompt.only_asks
        sentences = (reply.statements if acted else reply.results)[:_MOST_STATEMENTS]
        for item in recorder.related(self._told, TRACKED_WORK):
            if not self._may_close(item) or (recorder.is_new(item) and item.type not in DOD):
                continue
            if recorder.share(item.terms, self._told) >= 0.1:
                about = [each for each in sentences if not each.terms.isdisjoint(item.terms)]
                self._close_if_described(item, about)

    def _close_if_described(self, item: Item, sentences: list[Sentence]) -> None:
        recorder, likely = self._recorder, None
        for sentence in sentences:
            if sentence.has("claim", "negation", "hypothetical", "intention"):
                continue
            common = recorder.shared(item.terms, sentence.terms)
            part = recorder.share(item.terms, sentence.terms)
            if self.worked and self._is_enough(item, sentence, common, part):
                self._close(item, "reported_done", sentence)
                return
            if common >= 1.5 and part >= 0.3:
                likely = likely or sentence
        if likely and item.state.hint is None and not recorder.is_new(item):
            recorder.hint(item, "agent", likely)

    def _is_enough(self, item: Item, sentence: Sentence, common: float, part: float) -> bool:
        recorder = self._recorder
        in_reply = recorder.share(item.terms, self._told)
        if item.type in DOD:
            enough = in_reply >= 0.45 or (
                item.basis == "inferred" and recorder.shared(item.terms, self._told) >= 2
            )
            return item.basis != "stated" and enough and not self._kept
        if item.basis != "inferred" and _numbers_differ(item.terms, sentence.terms):
            return False
        if item.basis == "stated" or not recorder.is_recent(item):
            return part >= 0.8 and sentence.has("finished")
        if item.basis != "inferred" and not sentence.has("finished"):
            return False
        caption = _caption(sentence)
        if caption <= item.terms and recorder.weight(caption) >= 1 and not self._kept:
            return True
        return (part >= 0.6 and common >= 1) or (common >= 2 and in_reply >= 0.5)

    def _may_close(self, item: Item) -> bool:
        # A step that this turn's plan leaves open is open, whatever the reply says.
        in_plan = item.basis == "planned" and self._planned
        return item.state.status == "open" and item not in self._kept and not in_plan

    def _close(
        self, item: Item, rule: str, why: Sentence | None = None, asked: Terms = frozenset()
    ) -> None:
        recorder = self._recorder
        sentences = (self._reply.results or self._reply.statements)[:_MOST_STATEMENTS]
        why = why or max(sentences, key=lambda each: len(item.terms & each.terms), default=None)
        if why is None:  # The whole answer was code or a quotation.
            whole = Span(recorder.event.id, "reply", 0, self._reply_length)
            recorder.ledger.update(item, rule, whole, status="done")
        elif recorder.is_new(item):
            recorder.update(item, rule, "agent", why, status="done")
        else:
            self.closed_something = True
            settle(recorder, item, "done", rule, "agent", why, self._reply.mentioned | asked)


def _caption(sentence: Sentence) -> Terms:
    """The terms of "Links" in the list entry "Links: all 14 point to the right page"."""
    caption, colon, _ = sentence.text[:30].replace("：", ":").partition(":")
    return content_terms(caption) if colon and sentence.line.shape == "entry" else frozenset()


def _numbers_differ(item: Terms, sentence: Terms) -> bool:
    return any(term.isdigit() and term not in sentence for term in item)
