"""Choosing the sentences of a turn that answer a query. Pure."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from textwrap import wrap
from typing import Literal, NamedTuple

from agent_mem_daemon import words
from agent_mem_daemon.derivation.text import cue_tables, sentences, voice
from agent_mem_daemon.derivation.text.wording import plain
from agent_mem_daemon.model.turns import Turn, reported

Speaker = Literal["user", "script", "pasted", "agent", "summary", "tool"]

CUT = "…"
_LONGEST_SENTENCE = 300
_LEAD, _LEAD_CHARS, _LEAD_READ = 1.0, 300, 2000
_SHORTEST_LEAD = 20
_LEAST_OF_A_TOOL = 0.7  # A tool's line shows only with this share of the best match's weight.
_MOST_WEIGHED = 24
_AFTER, _BEFORE = 0.4, 0.1  # Boosts for the sentences after and before a match.
_EXPLAINS = 0.2
_ROW = re.compile(r"\S[^\n]*")
_MARKER = re.compile(r"(?P<hashes>#{1,6} +)|(?P<bullet>[-*+•] +|\d{1,3}[.)] +)")
_ACCENT = re.compile("[\u0300-\u036f]")
_SIGN = re.compile(r"(?<=\w)(?:plusplus|sharp)$")  # As C++ and C# are indexed.
_ERASED = re.compile("█+")


class Passage(NamedTuple):
    speaker: Speaker
    text: str


class Source(NamedTuple):
    speaker: Speaker
    text: str
    share: float = 1  # What a match in it counts for.
    has_lead: bool = False  # Whether it opens with its conclusion.


class _Sentence(NamedTuple):
    source: int
    place: int  # Its position. Adjacent sentences differ by one.
    text: str
    mark: str
    whole: str  # All of a sentence that is quoted in parts.
    start: int
    weight: float


class Matcher:
    """`weights` is by term. One that ends in `*` is a prefix."""

    def __init__(self, weights: dict[str, float]) -> None:
        self._weights = weights
        self._prefixes = {term[:-1]: weight for term, weight in weights.items() if term[-1] == "*"}
        self._clue = re.compile("|".join(map(re.escape, map(stem_prefix, weights))) or "(?!)")

    def weight_in(self, text: str) -> float:
        if not self.may_match(text):
            return 0
        held = set(words.terms(text))
        by_prefix = (w for p, w in self._prefixes.items() if any(t.startswith(p) for t in held))
        return sum(self._weights[term] for term in self._weights.keys() & held) + sum(by_prefix)

    def may_match(self, text: str) -> bool:
        """A quick test for any query word, before the costly splitting into terms."""
        if not text.isascii():
            text += _ACCENT.sub("", unicodedata.normalize("NFKD", text))
        return bool(self._clue.search(text.lower()))


def stem_prefix(term: str) -> str:
    """What the words with this stem start with: "retri" stands for "retry" too."""
    term = _SIGN.sub("", term.rstrip("*"))
    return term[:-1] if len(term) > 3 and term[-1] in "ie" else term


def sources_of(turn: Turn, with_commands: bool = True) -> list[Source]:
    found, start = [], 0
    prompt_author: Speaker = "user" if turn.voice == "person" else "script"
    for paste in voice.pastes(turn.user):
        found.append(Source(prompt_author, turn.user[start : paste.start], 0.7))
        found.append(Source("pasted", turn.user[paste.start : paste.end], 0.6))
        start = paste.end
    return [
        *found,
        Source(prompt_author, turn.user[start:], 0.7),
        Source("summary", turn.summary, 0.7),
        Source("agent", turn.proposal, 0.8, has_lead=not turn.reply),
        Source("agent", turn.text("remarks"), 0.7 if turn.reply else 1),
        Source("tool", reported(turn), 0.6),
        Source("agent", turn.reply, has_lead=True),
        Source("tool", turn.text("activity") * with_commands, 0.4),
    ]


class Excerpt:
    def __init__(
        self,
        sources: list[Source],
        matcher: Matcher,
        hides: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._sources, self._hides = sources, hides
        self._found = [s for n, source in enumerate(sources) for s in _weighed(n, source, matcher)]

    def best_match(self) -> tuple[float, Passage]:
        """The sentence with most of the query's words, and their weight."""
        best = max(self._found, key=self._merit_as_match, default=None)
        if not best:
            return 0, Passage("agent", "")
        return best.weight, Passage(self._sources[best.source].speaker, best.text)

    def _merit_as_match(self, sentence: _Sentence) -> tuple[float, float]:
        return sentence.weight, self._sources[sentence.source].share

    def allows(self, text: str) -> bool:
        return not self._hides(text)

    def passages(self, room: int, told: Iterable[str] = ()) -> list[Passage]:
        """The best sentences that fit, in order and joined by speaker. Skips those in `told`."""
        taken: list[_Sentence] = []
        known = " ".join(told)
        for sentence in self._ranked():
            size = len(sentence.mark + sentence.text) + len(CUT) + 2
            if size <= room and sentence.text not in known and not self._hides(sentence.whole):
                taken.append(sentence)
                room, known = room - size, f"{known} {sentence.text}"
        places = {(sentence.source, sentence.place) for sentence in taken}
        found: list[Passage] = []
        for source, place, text, mark, *_ in sorted(taken):
            if text.endswith((":", "：")) and (source, place + 1) not in places:
                continue  # A lead-in without what it introduces.
            speaker = self._sources[source].speaker
            if found and found[-1].speaker == speaker:
                joint = " " if (source, place - 1) in places else f" {CUT} "
                found[-1] = Passage(speaker, found[-1].text + joint + mark + text)
            else:
                found.append(Passage(speaker, text))
        return found

    def _ranked(self) -> list[_Sentence]:
        top = max((sentence.weight for sentence in self._found), default=0) or 1
        weights = {(s.source, s.place): s.weight / top for s in self._found if s.weight}
        scored = []
        for sentence in self._found:
            source, place = self._sources[sentence.source], sentence.place
            own, last, earlier, following = (
                weights.get((sentence.source, place + step), 0) for step in (0, -1, -2, 1)
            )
            near = _AFTER * (last + earlier / 2) + _BEFORE * following
            if source.speaker == "tool" and own < _LEAST_OF_A_TOOL:
                continue
            is_pleasantry = len(sentence.text.encode()) < _SHORTEST_LEAD and len(self._found) > 1
            lead = source.has_lead and not is_pleasantry
            if worth := own + near + lead * _LEAD / (1 + sentence.start / _LEAD_CHARS):
                scored.append((worth * source.share, sentence))
        scored.sort(key=lambda entry: -entry[0])
        best = [
            (worth + _wording(sentence.text), sentence)
            for worth, sentence in scored[:_MOST_WEIGHED]
        ]
        return [sentence for worth, sentence in sorted(best, key=lambda e: -e[0]) if worth > 0]


def _wording(text: str) -> float:
    words = text.lower()
    if cue_tables.has(words, "announcing"):
        return -1
    return _EXPLAINS * cue_tables.has(words, "explanation")


def _weighed(number: int, source: Source, matcher: Matcher) -> Iterator[_Sentence]:
    if not (source.has_lead or matcher.may_match(source.text)):
        return
    place, follows_match, is_code = 0, False, False
    for row in _ROW.finditer(source.text):
        is_code ^= (is_fence := row[0].startswith("```"))
        # A quotation in a prompt, such as the agent's question, is not the user's words.
        if is_fence or (source.speaker == "user" and row[0].startswith("> ")):
            continue
        may_match = matcher.may_match(row[0])
        if may_match or follows_match or (source.has_lead and row.start() < _LEAD_READ):
            start = row.start()
            for mark, whole in _sentences(row[0], is_code or source.speaker == "tool"):
                is_long = len(whole) > _LONGEST_SENTENCE
                for part in wrap(whole, _LONGEST_SENTENCE * 2 // 3) if is_long else [whole]:
                    weight = matcher.weight_in(part) if may_match else 0
                    yield _Sentence(number, place, part, mark, whole, start, weight)
                    place, start, mark = place + 1, start + len(part), ""
        else:
            place += 1
        follows_match = may_match and source.speaker != "tool"


def _sentences(row: str, is_one: bool) -> Iterator[tuple[str, str]]:
    """The row's sentences, each with its list mark or "". `is_one` keeps the row whole."""
    marker = None if is_one else _MARKER.match(row)
    text = _ERASED.sub("[forgotten]", row[marker.end() if marker else 0 :])
    mark = "- " if marker and marker["bullet"] else ""
    for sentence in [text] if is_one else (each.text for each in sentences.split(text)):
        if any(map(str.isalpha, shown := " ".join(plain(sentence).split()))):
            yield mark, shown + ":" * bool(marker and marker["hashes"] and shown[-1] not in ":：?")
            mark = ""
