"""Which items the cues alone take a turn to have ended. The classifier gets this as evidence."""

from collections import Counter

from agent_mem_daemon.extraction.asks import Ask
from agent_mem_daemon.extraction.blockers import cleared_blockers
from agent_mem_daemon.extraction.exchange import Exchange
from agent_mem_daemon.extraction.recorder import Recorder
from agent_mem_daemon.extraction.terms import content_terms
from agent_mem_daemon.model.items import Item

_SEPARATE_REQUESTS = ("request_listed", "request_series", "request_implied", "offer_accepted")
_MOST_AT_ONCE = 5
_SUBJECT_WORDS = 3


class Outcomes:
    def __init__(self, recorder: Recorder, exchange: Exchange, asks: list[Ask]) -> None:
        self._recorder, self._exchange = recorder, exchange
        self._asks = {ask.item: ask for ask in asks}
        self._named = [ask for ask in asks if ask.named]
        self._reported = self._mentioned()
        self._skipped = self._passed_over()
        self.skips_most = len(self._skipped) > max(2, len(self._reported))
        self._cleared = cleared_blockers(recorder, exchange.prompt, exchange.reply, exchange.worked)

    def of(self, item: Item) -> str:
        ask = self._asks.get(item)
        if item in self._cleared:
            return "cleared"
        if ask and ask.named:
            if self._is_waiting(ask):
                return "waiting"
            return (
                "skipped"
                if ask in self._skipped
                else "reported"
                if ask in self._reported
                else "presumed"
            )
        if not self._exchange.worked:
            return "talked"
        if self._is_described(item):
            return "described"
        return "meant" if ask and self._is_pointed_at(ask) else "untouched"

    def _is_waiting(self, ask: Ask) -> bool:
        """The reply talks about the item, but does nothing about it."""
        item, recorder, exchange = ask.item, self._recorder, self._exchange
        if ask.by.kind in ("recurrence", "remark") and not exchange.reply.results:
            return len(exchange.reply.statements) < 2 or not exchange.worked
        if exchange.worked:
            return item.type == "blocker" and recorder.share(item.terms, exchange.told) < 0.3
        if not recorder.is_new(item) or ask.by.kind == "recurrence":
            return True
        if exchange.held_back:
            return ask.by.rule in ("complaint", "request_listed", "offer_accepted")
        is_chore = ask.by.rule != "offer_accepted" and ask.by.sentence.has("chore")
        return exchange.reply.asks_back and not is_chore

    def _mentioned(self) -> set[Ask]:
        """The asks that the reply mentions by words of their own, not shared with another."""
        recorder, mentioned = self._recorder, set()
        holders = Counter(term for ask in self._named for term in ask.item.terms)
        for ask in self._named:
            own = frozenset(term for term in ask.item.terms if holders[term] == 1) or ask.item.terms
            echoed = self._exchange.in_reply(own)
            subject = content_terms(" ".join(ask.item.summary.split()[:_SUBJECT_WORDS]))
            if (
                recorder.shared(echoed, subject) >= 0.8
                or recorder.weight(echoed) >= 2
                or recorder.share(own, echoed) >= 0.3
            ):
                mentioned.add(ask)
        return mentioned

    def _passed_over(self) -> set[Ask]:
        """Of several things asked for at once, one that the reply never mentions was not done."""
        asks, reported = self._named, self._reported
        if not reported or (self._exchange.is_sweeping and len(asks) <= _MOST_AT_ONCE):
            return set()
        last = max(index for index, ask in enumerate(asks) if ask in reported)
        skipped = set()
        for index, ask in enumerate(asks):
            item = ask.item
            if self._recorder.is_new(item):
                # Agents work in order, so the early steps of a sentence were only reworded.
                reworded = item.rule in ("request_series", "request_implied") and index < last
                minor = ask.by.sentence.has("chore") or self._recorder.weight(item.terms) < 1
                if item.rule not in _SEPARATE_REQUESTS or reworded or minor:
                    continue
            skipped.add(ask)
        return skipped - reported

    def _is_pointed_at(self, ask: Ask) -> bool:
        """Of the items that a vague request may have meant, the reply shows which it did."""
        if any(not self._recorder.is_new(each.item) for each in self._named):
            return False
        vague = [each for each in self._asks.values() if not each.named]
        return max(vague, key=self._evidence) is ask and ask.by.sentence.has(
            "back_reference", "definite"
        )

    def _evidence(self, ask: Ask) -> float:
        terms = ask.item.terms
        return self._recorder.weight(self._exchange.in_reply(terms)) + 2 * len(terms & ask.by.terms)

    def _is_described(self, item: Item) -> bool:
        recorder, why = self._recorder, self._exchange.best_statement(item.terms)
        if not why or why.has("claim", "negation", "hypothetical", "intention"):
            return False
        common, in_reply = (
            recorder.shared(item.terms, why.terms),
            recorder.share(item.terms, self._exchange.told),
        )
        return (common >= 1 and recorder.share(item.terms, why.terms) >= 0.6) or (
            common >= 2 and in_reply >= 0.5
        )
