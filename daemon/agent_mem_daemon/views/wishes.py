"""The user's own words, with those first that most likely say how they want work done."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, takewhile
from typing import NamedTuple

from agent_mem_daemon import words
from agent_mem_daemon.derivation.text import cue_tables
from agent_mem_daemon.derivation.text.wording import normalized, wording_key
from agent_mem_daemon.derivation.wishes import Merit, without_opener
from agent_mem_daemon.model.items import Item, Status
from agent_mem_daemon.views.masking import Mask
from agent_mem_daemon.views.view import View

_SENTENCES_WEIGHED = 1500  # Only the latest this many are considered.
_SENTENCES_RANKED = 160
_LEAST_WORTH, _LEAST_IN_A_YOUNG_PROJECT = 1.9, 1.2
_YOUNG_PROJECT = 60  # With fewer sentences there is no repetition to go by, so wording is enough.
_SETTLED: tuple[Status, ...] = ("dropped", "superseded", "done")
_ALIKE = 0.45  # The cosine from which two sentences say the same.
_MOST_SESSIONS = 5  # More repetition than this adds nothing.
_MOST_COMPARED = 24  # Each sentence is compared with this many that share most words with it.
_IN_FOCUS = 1.5
_AFTER_A_TWIN = 0.7
_SAME_SUBJECT = 0.85


class Wish(NamedTuple):
    item: Item
    worth: float
    alike: list[Item]  # The other sentences that say the same.

    @property
    def sessions(self) -> int:
        """In how many sessions the user said it, or something like it."""
        return len({item.session_id for item in (self.item, *self.alike)})

    @property
    def is_likely(self) -> bool:
        """Whether it is likely a wish: by its wording, or by recurring in three sessions."""
        return _merit(self.item.merit).is_wish or self.sessions > 2

    @property
    def text(self) -> str:
        return without_opener(self.item.summary)


_merit = lru_cache(maxsize=1 << 12)(Merit.decode)


@lru_cache(maxsize=1 << 12)
def _is_negative(text: str) -> bool:
    return cue_tables.has(normalized(text), "negation", "reproach")


def likely_wishes(view: View, mask: Mask, known: list[Item], focus: str = "") -> Iterator[Wish]:
    """Best first. `known` are the rules, lessons and quotes that say some of them already."""
    said = view.items("open", "said", most=_SENTENCES_WEIGHED)[:_SENTENCES_WEIGHED]
    # A sentence that is no wish, or has become a rule, is still quoted where it is a request.
    settled = [
        i for status in _SETTLED for i in view.items(status, "said", most=_SENTENCES_WEIGHED)
    ]
    covered = "\n".join(wording_key(f"{item.summary} {item.quote}") for item in known)
    ended = {wording_key(item.summary) for item in settled}
    least = _LEAST_IN_A_YOUNG_PROJECT if len(said) < _YOUNG_PROJECT else _LEAST_WORTH
    ranked = Wishes(said, words.content_terms(focus), _SENTENCES_RANKED).ranked()
    for wish in takewhile(lambda wish: wish.worth >= least, ranked):
        item = wish.item
        is_known = wording_key(item.summary)[-40:] in covered or wording_key(item.summary) in ended
        # Once one wording is taken back or reversed, the others no longer hold either.
        is_hidden = (mask.hides(i.summary, i.span.source_id) for i in (item, *wish.alike))
        if wish.is_likely and not (is_known or any(is_hidden)):
            yield wish


class Wishes:
    def __init__(
        self, said: list[Item], focus: frozenset[str] = frozenset(), most: int = -1
    ) -> None:
        """Ranks only the `most` best-worded sentences, but counts repetitions among all."""
        self._most = most
        self._said, self._focus = said, cue_tables.specific(focus)
        self._merits = [_merit(item.merit) for item in said]
        self._holders: dict[str, list[int]] = defaultdict(list)
        for number, merit in enumerate(self._merits):
            for term in merit.terms:
                self._holders[term].append(number)
        self._weights = {t: math.log(1 + len(said) / len(h)) ** 2 for t, h in self._holders.items()}
        self._sizes = [math.sqrt(self._weight(merit.terms)) for merit in self._merits]

    def ranked(self) -> Iterator[Wish]:
        """Best first. Each one lowers its near twins, so that a list does not repeat itself.

        Finding twins is costly, so each is queued at its highest possible worth, and is compared
        with the others only when it reaches the front.
        """
        queue = [(-self._worth(n, _MOST_SESSIONS), n) for n in range(len(self._said))]
        queue = sorted(queue)[: self._most if self._most >= 0 else None]
        known: dict[int, tuple[dict[int, float], Wish]] = {}
        shares = [1.0] * len(self._said)
        subjects = Counter[frozenset[str]]()
        while queue:
            hoped, number = heapq.heappop(queue)
            if number not in known:
                alike = self._alike(number)
                twins = [
                    self._said[other]
                    for other, cosine in alike.items()
                    if cosine >= _ALIKE and self._forbids(other) == self._forbids(number)
                ]
                known[number] = alike, Wish(self._said[number], 0, twins)
            alike, wish = known[number]
            worth = self._worth(number, wish.sessions - 1) * shares[number]
            if subject := self._subject(number):
                worth *= _SAME_SUBJECT ** subjects[subject]
            if worth < -hoped:
                heapq.heappush(queue, (-worth, number))
                continue
            yield wish._replace(worth=worth)
            subjects[self._subject(number)] += 1
            for other, cosine in alike.items():
                lowered = shares[other] * (_AFTER_A_TWIN if cosine >= _ALIKE else 1)
                shares[other] = min(lowered, max(0.0, 1 - cosine))

    def _forbids(self, number: int) -> bool:
        return _is_negative(self._said[number].summary)

    def _subject(self, number: int) -> frozenset[str]:
        return self._merits[number].terms & cue_tables.terms("about_work")

    def _worth(self, number: int, other_sessions: int) -> float:
        merit = self._merits[number]
        worth = merit.wording + math.log2(1 + min(other_sessions, _MOST_SESSIONS))
        if merit.is_wish and len(merit.terms & self._focus) > 1:
            worth += _IN_FOCUS
        size = max(40, len(self._said[number].summary.encode()))
        return float(worth * merit.confidence * (140 / (size + 80)) ** 0.6)

    def _weight(self, terms: frozenset[str]) -> float:
        return sum(map(self._weights.__getitem__, terms))

    def _alike(self, number: int) -> dict[int, float]:
        terms, size = self._merits[number].terms, self._sizes[number]
        shared = Counter(chain.from_iterable(self._holders[term] for term in terms))
        del shared[number]
        return {
            other: self._weight(terms & self._merits[other].terms) / size / self._sizes[other]
            for other, count in shared.most_common(_MOST_COMPARED)
            if count >= min(2, len(terms))
        }
