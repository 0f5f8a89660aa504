"""The words of the benchmark corpus: a head of real ones and a long tail of coined ones."""

from __future__ import annotations

import random
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, product

_NOUNS = """
request user error file response config order query session cache token record client field
account schema event message handler index job payment report route page table worker invoice
queue header customer form filter export import timeout retry cart price product search upload
migration template webhook permission role profile address email notification dashboard cursor
batch lock transaction connection pool socket stream buffer parser validator serializer scheduler
refund discount coupon tax currency shipment warehouse inventory supplier catalogue review rating
comment thread draft revision attachment thumbnail avatar locale timezone calendar reminder tenant
workspace team invitation subscription plan quota limit ledger balance payout receipt statement
audit metric trace span alert threshold snapshot backup replica shard partition checksum signature
certificate cookie redirect proxy gateway endpoint payload envelope manifest bundle chunk asset
sidebar modal tooltip dropdown toolbar banner carousel breadcrumb checkbox spinner layout theme
palette font icon chart legend axis column row cell sheet formula widget plugin hook adapter driver
registry factory fixture mock seed sample baseline heartbeat lease election quorum journal segment
offset watermark window bucket histogram percentile forecast budget voucher wishlist basket courier
parcel barcode pallet tariff customs dispute chargeback mandate wallet transfer fee rebate bonus
referral campaign audience newsletter digest survey ticket escalation roster shift payroll expense
contract clause renewal trial upgrade downgrade entitlement licence device sensor firmware reading
geofence waypoint itinerary booking seat fare cabin venue playlist episode caption transcript
"""
_VERBS = """
get load parse build update create validate render fetch save send check format resolve merge
delete list find apply compute sync refresh encode decode normalize filter sort split flush
schedule publish verify convert register restore archive expire reserve release approve reject
"""
_QUALITIES = """
empty missing new duplicate large stale invalid default expired nested partial optional shared
archived concurrent slow local remote unsigned negative hidden legacy truncated oversized unknown
malformed orphaned cancelled recurring anonymous encrypted compressed fractional overlapping
"""
_ONSETS = "b br c cl d dr f g gr h j k l m n p pr r s st t tr v z"
_VOWELS = "a e i o u"
_ENDINGS = "x n r lo ra tik den mar vin sk"


class Zipf:
    """Draws words so that the one of rank r comes up in proportion to 1/r."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        self._weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def draw(self, chance: random.Random) -> str:
        return chance.choices(self._words, cum_weights=self._weights)[0]


@cache
def vocabulary() -> dict[str, Zipf]:
    """Each kind of word. It is the same for every seed, as a language is."""
    chance = random.Random(0)
    nouns, verbs = _NOUNS.split(), _VERBS.split()
    syllables = ["".join(pair) for pair in product(_ONSETS.split(), _VOWELS.split())]
    coined = ["".join(parts) for parts in product(syllables, syllables, _ENDINGS.split())]
    functions = ["_".join(parts) for parts in product(verbs, nouns, nouns[:24])]
    classes = [first.title() + second.title() for first, second in product(nouns, nouns)]
    paths = [f"src/{folder}s/{name}.py" for folder, name in product(nouns[:60], nouns)]
    for words in (coined, functions, classes, paths):
        chance.shuffle(words)
    return {
        "noun": Zipf(nouns + coined[:5_000]),
        "verb": Zipf(verbs),
        "quality": Zipf(_QUALITIES.split()),
        "name": Zipf([word.title() for word in coined[5_000:]]),
        "function": Zipf(functions),
        "type": Zipf(classes),
        "path": Zipf(paths),
    }
