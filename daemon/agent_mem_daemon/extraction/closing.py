"""Which open items a turn ends.

Finished work is seldom reported in the words that asked for it. So a classifier weighs the shape of
the exchange: whether the user asked for the item or brought news of it, whether the agent worked,
and whether the reply fits this item better than the others.
"""

from collections import Counter
from functools import cached_property

from agent_mem_daemon.extraction import classifier
from agent_mem_daemon.extraction.asks import Ask
from agent_mem_daemon.extraction.classifier import crossed, facts, level
from agent_mem_daemon.extraction.exchange import Exchange
from agent_mem_daemon.extraction.features import tokens
from agent_mem_daemon.extraction.halves import settle
from agent_mem_daemon.extraction.outcomes import Outcomes
from agent_mem_daemon.extraction.recorder import TRACKED_WORK, Recorder, Terms
from agent_mem_daemon.extraction.sentences import Sentence
from agent_mem_daemon.model.items import DOD, Item, Span

# An item closes above even odds. An item lost is worse than one left over, so it takes more where
# the cues speak against it, and for a second item that a vague request may have meant.
_DOUBT = {"waiting": 3, "talked": 1.5, "skipped": 2, "untouched": 0.4}
_DOUBT_OF_A_SECOND = 1.5
_DOUBT_OF_A_GUESS = 3  # What may be no request at all does not outlive a discussion of it.
_DOUBT_OF_THE_UNMENTIONED = 2.0
_MENTION, _MENTIONED_SHARE = 0.9, 0.25
_HINT_ABOVE = -1.0
_FEWEST_TERMS_OF_A_REPORT = 5
_MOST_CLAIMED = 3  # A bare "done" can answer this many requests just made, but not a long list.
_MOST_CANDIDATES = 60


class Closing:
    def __init__(
        self, recorder: Recorder, exchange: Exchange, asks: list[Ask], kept: set[Item]
    ) -> None:
        """`kept` holds what the reply says is still open."""
        self._recorder, self._exchange, self._kept = recorder, exchange, kept
        self._asks = {ask.item: ask for ask in asks}
        near = [*self._asks, *reversed(recorder.recent), *recorder.ledger.recent(0)]
        near += reversed(recorder.related(exchange.told | exchange.said, TRACKED_WORK))
        self._candidates = list(filter(self._may_close, dict.fromkeys(near)))[:_MOST_CANDIDATES]
        self._holders = Counter(term for item in self._candidates for term in item.terms)
        self._outcomes = Outcomes(recorder, exchange, asks)
        self.closed_something = False

    def _may_close(self, item: Item) -> bool:
        if item.type not in TRACKED_WORK or item.state.status != "open" or item in self._kept:
            return False
        if self._recorder.is_new(item) and not (item.type in DOD or item in self._asks):
            return False
        # A step that this turn's plan leaves open is open, whatever the reply says.
        return not (item.basis == "planned" and self._exchange.planned)

    def settle(self) -> None:
        judged = [
            (item, classifier.log_odds("closed", self._features(item), item))
            for item in self._candidates
        ]
        likeliest = max(
            (odds for item, odds in judged if not self._recorder.is_new(item)), default=0
        )
        for item, odds in judged:
            why = self._exchange.best_statement(item.terms)
            needed = self._odds_needed(item, is_likeliest=odds >= likeliest)
            if odds > needed and self._is_permitted(item, why):
                self._close(item, why)
            elif odds > _HINT_ABOVE and why and self._is_about(item, why):
                self._recorder.hint(item, "agent", why)

    def _is_about(self, item: Item, sentence: Sentence) -> bool:
        ask = self._asks.get(item)
        is_tied = (
            bool(ask and ask.named) or self._recorder.shared(item.terms, sentence.terms) >= _MENTION
        )
        return is_tied and not self._recorder.is_new(item)

    def _odds_needed(self, item: Item, is_likeliest: bool) -> float:
        ask = self._asks.get(item)
        is_guess = item.rule == "request_implied" and self._recorder.is_new(item)
        if is_guess and not (self._exchange.reply.is_brief and self._exchange.worked):
            return -_DOUBT_OF_A_GUESS
        is_second = not (is_likeliest or self._recorder.is_new(item) or (ask and ask.named))
        said, told = self._fits[item]
        # A long item shares a word or two with any reply.
        enough = max(_MENTION, self._recorder.weight(item.terms) * _MENTIONED_SHARE)
        is_meant = ask and (ask.named or self._outcomes.of(item) == "meant")
        is_unsung = not is_meant and said < _MENTION and told < enough
        # Over a long conversation, small chances of closing it by mistake add up.
        if is_unsung and self._exchange.prompt.of("request", "question"):
            return _DOUBT_OF_THE_UNMENTIONED + _DOUBT_OF_A_SECOND * is_second
        return _DOUBT.get(self._outcomes.of(item), 0) + _DOUBT_OF_A_SECOND * is_second

    def _is_ruled_out(self, item: Item) -> bool:
        exchange, outcome = self._exchange, self._outcomes.of(item)
        if self._kept and not exchange.reply.statements and not self._recorder.is_new(item):
            return True  # The reply only lists what is open.
        if outcome == "waiting" and item.rule != "request_implied":
            return not exchange.reply.results and (exchange.held_back or exchange.reply.asks_back)
        if outcome == "skipped":  # The reply names some of the things asked for, but not this one.
            is_plain = self._asks[item].by.kind == "resume" or self._outcomes.skips_most
            return is_plain and not self._fits[item][1]
        if outcome in ("talked", "untouched", "meant") and not self._recorder.is_new(item):
            return self._only_asks and self._fits[item][0] < 2 * _MENTION
        return False

    @cached_property
    def _only_asks(self) -> bool:
        """A question, and no order or news beside it, finishes nothing by itself."""
        findings = self._exchange.prompt.findings
        is_idle = all(
            f.kind in ("question", "remark") or f.rule == "request_implied" for f in findings
        )
        return is_idle and any(
            each.sentence.is_question or each.kind == "question" for each in findings
        )

    def _is_permitted(self, item: Item, why: Sentence | None) -> bool:
        """What was said outright, or long ago, is not closed on a likelihood alone."""
        recorder, ask = self._recorder, self._asks.get(item)
        if self._is_ruled_out(item) or self._has_no_sign(item):
            return False
        if self._exchange.only_claims:
            is_single = sum(each.named for each in self._asks.values()) <= _MOST_CLAIMED
            is_meant = recorder.is_new(item) or not self._exchange.prompt.of("resume")
            return bool(ask and ask.named and is_single and is_meant)
        if item.basis == "inferred" and recorder.is_recent(item):
            return True
        share = recorder.share(item.terms, why.terms) if why else 0
        if why and share and _numbers_differ(item.terms, why.terms):
            return False
        # After "go on", only a full report can stand for labelled work that it never names.
        is_full = (
            item.basis == "labelled" and len(self._exchange.told) >= 2 * _FEWEST_TERMS_OF_A_REPORT
        )
        if ask and ask.named and (ask.by.kind != "resume" or is_full):
            return True
        if item.basis == "stated" or not recorder.is_recent(item):
            return share >= 0.8
        exchange = self._exchange
        is_reported = exchange.worked and why is not None and not why.has("unfinished", "negation")
        return is_reported and recorder.share(item.terms, exchange.said | exchange.told) >= 0.4

    def _has_no_sign(self, item: Item) -> bool:
        """Neither side mentions it, and the reply is too slight to be a report in other words."""
        exchange, ask = self._exchange, self._asks.get(item)
        if self._recorder.is_new(item) or (item.author == "user" and item.basis == "inferred"):
            return False
        if exchange.in_prompt(item.terms) or exchange.in_reply(item.terms):
            return False
        is_picked = ask and ask.by.kind == "selection"
        if is_picked or self._outcomes.of(item) == "cleared" or exchange.calling_off(item):
            return False
        return len(exchange.told) < _FEWEST_TERMS_OF_A_REPORT

    def _close(self, item: Item, why: Sentence | None) -> None:
        recorder, exchange, ask = self._recorder, self._exchange, self._asks.get(item)
        rule = (
            "blocker_cleared"
            if item.type == "blocker"
            else "request_answered"
            if ask
            else "reported_done"
        )
        self.closed_something |= not recorder.is_new(item)
        if not (ask and ask.named) and (called_off := exchange.calling_off(item)):
            recorder.update(item, "user_drop", "user", called_off, status="dropped")
        elif why is None:  # The whole answer was code or a quotation.
            whole = Span(recorder.event.id, "reply", 0, exchange.reply_length)
            recorder.ledger.update(item, rule, whole, status="done")
        elif recorder.is_new(item):
            recorder.update(item, rule, "agent", why, status="done")
        else:
            settle(
                recorder, item, "done", rule, "agent", why, exchange.reply.mentioned | exchange.said
            )

    def _own(self, item: Item) -> Terms:
        own = frozenset(term for term in item.terms if self._holders[term] == 1)
        ask = self._asks.get(item) if self._recorder.is_new(item) else None
        return own or (ask.by.sentence.terms if ask else own)

    @cached_property
    def _fits(self) -> dict[Item, tuple[float, float]]:
        """How much of each item's own words the user's message has, and the reply."""
        weight, exchange = self._recorder.weight, self._exchange
        return {
            item: (
                0 if self._recorder.is_new(item) else weight(exchange.in_prompt(own)),
                weight(exchange.in_reply(own)),
            )
            for item in self._candidates
            for own in [self._own(item)]
        }

    def _group(self, item: Item) -> str:
        if item.type in DOD:
            return "dod"
        if not self._recorder.is_new(item):
            return "asked_before" if item.author == "user" else item.type
        if item.rule == "request_listed":
            return "listed"
        return "series" if sum(map(self._recorder.is_new, self._asks)) > 1 else "single"

    def _features(self, item: Item) -> list[str]:
        recorder, exchange, ask = self._recorder, self._exchange, self._asks.get(item)
        is_new = recorder.is_new(item)
        kind = self._group(item)
        asked = "named" if ask and ask.named else "vague" if ask else "unasked"
        signs = ["bias", f"from_{item.rule}", f"by_{item.author}", *exchange.signs]
        signs.append(f"seems_{self._outcomes.of(item)}")
        signs += [f"ask_{ask.by.kind}"] if ask else []
        signs += level("age", recorder.event.seq - item.created_seq, 2, 3, 5)
        if ask and is_new:
            signs += facts(in_series=ask.by.sentence.continues, chore=ask.by.sentence.has("chore"))
        signs += level("size", len(item.terms), 2, 4, 8)
        signs += self._overlaps(item) + self._rivalry(item)
        clause = ask.by.sentence if ask else exchange.best_prompt_clause(item.terms)
        words = [f"{kind}:u:{word}" for word in (tokens(clause) if clause else ())]
        words += [f"{'new' if is_new else 'old'}:{word}" for word in exchange.words]
        return [*crossed(signs, kind, f"{kind}_{asked}"), *dict.fromkeys(words)]

    def _overlaps(self, item: Item) -> list[str]:
        recorder, exchange = self._recorder, self._exchange
        whole = recorder.weight(item.terms) or 1
        own_said, own_told = self._fits[item]
        said, told = exchange.in_prompt(item.terms), exchange.in_reply(item.terms)
        signs = level("own_said", own_said, 0.3, 0.7, 1.3, 2) + level(
            "own_told", own_told, 0.3, 0.7, 1.3, 2, 3
        )
        signs += level(
            "own_share", own_told / (recorder.weight(self._own(item)) or 1), 0.15, 0.3, 0.5
        )
        signs += level("own_untold", recorder.weight(self._own(item)) - own_told, 1, 2, 3)
        if not recorder.is_new(item):
            signs += level("said", recorder.weight(said) / whole, 0.1, 0.25, 0.5)
        signs += level("told", recorder.weight(told) / whole, 0.1, 0.25, 0.4, 0.6)
        signs += level("beyond", recorder.weight(told - said), 0.7, 1.7)
        signs += facts(both=own_said >= 0.7 and own_told >= 0.7, neither=not said and not told)
        signs += level(
            "left",
            max((recorder.shared(item.terms, k.terms) for k in self._kept), default=0),
            0.3,
            1,
            2,
        )
        if (why := exchange.best_statement(item.terms)) and why.terms & item.terms:
            signs += level("in_one", recorder.shared(why.terms, item.terms), 1, 2, 3)
            signs += [
                f"why_{cue}"
                for cue in ("finished", "acted", "negation", "intention")
                if why.has(cue)
            ]
            signs += facts(why_first=why.before is None)
        if not recorder.is_new(item) and (clause := exchange.best_prompt_clause(item.terms)):
            signs += [f"said_as_{kind}" for kind in exchange.kinds_of(clause)]
            signs += level("is_about", recorder.share(clause.terms, item.terms), 0.25, 0.5, 0.9)
        return signs

    def _rivalry(self, item: Item) -> list[str]:
        is_new = self._recorder.is_new
        peers = [
            each for each in self._candidates if is_new(each) == is_new(item) and each is not item
        ]
        said, told = self._fits[item]
        others = [self._fits[each] for each in peers]
        best_said, best_told = (max((fit[n] for fit in others), default=0) for n in (0, 1))
        mentioned = sum(fit[1] >= 0.7 for fit in others)
        signs = level("peers", len(peers), 1, 2, 3, 5) + level("peers_told", mentioned, 1, 2, 3)
        signs += level("peers_untold", len(others) - mentioned, 1, 2, 4)
        return signs + facts(
            most_said=said > best_said,
            less_said=said < best_said,
            most_told=told > best_told,
            less_told=told < best_told,
            passed_over=told < 0.7 and mentioned,
            alone_untold=told < 0.7 and others and mentioned == len(others),
            newest=all(each.order < item.order for each in peers),
            oldest=all(each.order > item.order for each in peers),
            only_of_type=all(each.type != item.type for each in peers),
            another_named=any(self._asks[each].named for each in peers if each in self._asks),
            new_request_told=any(
                is_new(e) and self._fits[e][1] >= 1 for e in self._candidates if e is not item
            ),
            fewer_statements=len(self._exchange.reply.statements) <= len(peers),
        )


def _numbers_differ(item: Terms, sentence: Terms) -> bool:
    return any(term.isdigit() and term not in sentence for term in item)
