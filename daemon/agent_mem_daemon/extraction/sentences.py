"""Lines cut into sentences and clauses, each of which can be asked for cues."""

import re
from collections.abc import Iterator

from agent_mem_daemon.extraction.language import Detector, Language
from agent_mem_daemon.extraction.layout import Line, prose_lines
from agent_mem_daemon.extraction.terms import content_terms
from agent_mem_daemon.extraction.wording import ERASED, masked, plain

# Cues are looked for only this far into a sentence, which bounds what any pattern can cost.
CUE_CHARS = 400

_END = re.compile(r"[.!?](?<!\b[a-zA-Z]\.[a-z]\.)(?<!\bvs\.)(?<!\betc\.)[*)]{0,3}\s+|[。！？]+\s*")
_ORNAMENT = re.compile(r"^[^\w¤¿]+")


class Sentence:
    """A sentence or clause: characters `start` to `end` of its part of the turn."""

    __slots__ = (
        "_clues",
        "_cues",
        "_terms",
        "before",
        "end",
        "language",
        "line",
        "said",
        "start",
        "text",
    )

    def __init__(
        self, line: Line, language: Language, start: int, end: int, before: "Sentence | None" = None
    ) -> None:
        self.line, self.language, self.start, self.end = line, language, start, end
        self.before = before  # The one before it in the message.
        self.text = plain(self.source)
        self.said = language.normalise(_ORNAMENT.sub("", masked(self.text[:CUE_CHARS])))
        self._clues = language.clues(self.said)
        self._cues: dict[str, bool] = {}
        self._terms: frozenset[str] | None = None

    @property
    def source(self) -> str:
        return self.line.text[self.start - self.line.start : self.end - self.line.start]

    @property
    def terms(self) -> frozenset[str]:
        if self._terms is None:
            self._terms = content_terms(self.text[:CUE_CHARS])
        return self._terms

    @property
    def opens_line(self) -> bool:
        return self.start == self.line.start

    @property
    def continues(self) -> bool:
        """Whether it is a later clause of the sentence that the one before it belongs to."""
        before = self.before
        return bool(before and before.line is self.line and before.text[-1:] not in ".!?。！？")

    @property
    def is_question(self) -> bool:
        return self.text.endswith(("?", "？"))

    def has(self, *cues: str) -> bool:
        """Whether it shows any of these cues."""
        gates = self.language.gates
        for cue in cues:
            if not gates[cue] & self._clues:
                continue
            found = self._cues.get(cue)
            if found is None:
                found = self._cues[cue] = self.language.shows(cue, self.said, self._clues)
            if found:
                return True
        return False

    def split(self, cue: str) -> "list[Sentence]":
        """Its clauses, cut wherever the cue is found outside code and quotations."""
        cutter = self.language.cutter(cue)
        if not cutter.search(self.text, 0, CUE_CHARS):
            return [self]
        cuts = list(_between(cutter, masked(self.source[:CUE_CHARS]), self.end - self.start))
        if len(cuts) < 2:
            return [self]
        clauses: list[Sentence] = []
        for start, end in cuts:
            before = clauses[-1] if clauses else self.before
            start, end = self.start + start, self.start + end
            clauses.append(Sentence(self.line, self.language, start, end, before))
        return clauses


def _between(cutter: re.Pattern[str], text: str, length: int) -> Iterator[tuple[int, int]]:
    start = 0
    for cut in cutter.finditer(text):
        if cut.start() > start:
            yield start, cut.start()
        start = cut.end()
    if start < length:
        yield start, length


class Message:
    """What one speaker wrote in a turn."""

    def __init__(self, text: str, other_speaker: str) -> None:
        self._text, self.lines = text, prose_lines(text)
        self._language = Detector(text.replace("\r", ""), other_speaker.replace("\r", ""))
        self._last: Sentence | None = None
        self._leads: dict[int, Sentence] = {}

    def sentences(self, line: Line) -> list[Sentence]:
        """Call this for lines in their order, so that each sentence knows the one before it."""
        language = self._language(line.text)
        found = []
        for start, end in _bounds(line):
            if ERASED not in line.text[start:end]:
                start, end = line.start + start, line.start + end
                self._last = Sentence(line, language, start, end, self._last)
                found.append(self._last)
            else:
                self._last = None  # A later "that" must not take an older sentence for it.
        return found

    def own_lines(self) -> Iterator[Line]:
        """Without what follows "the page says:", down to the next blank line."""
        quoting, previous = False, None
        for line in self.lines:
            if quoting and previous and not previous.introduces:
                quoting = self._text.count("\n", previous.start, line.start) < 2
            elif previous and previous.introduces and previous.shape != "heading":
                lead = self.lead(line)
                quoting = quoting or bool(lead and lead.line is previous and lead.has("hearsay"))
            previous = line
            if not quoting:
                yield line

    def piece(self, line: Line, start: int, end: int) -> Sentence:
        text = line.text[start - line.start : end - line.start]
        return Sentence(line, self._language(text), start, end)

    def lead(self, line: Line) -> Sentence | None:
        """The last sentence of the heading or lead-in that the line stands under."""
        lead = line.lead
        if lead is None or ERASED in lead.text[-CUE_CHARS:]:
            return None
        if lead.start not in self._leads:
            start, end = _bounds(lead)[-1]
            self._leads[lead.start] = self.piece(lead, lead.start + start, lead.start + end)
        return self._leads[lead.start]


def _bounds(line: Line) -> list[tuple[int, int]]:
    if line.shape == "row":
        return [(0, len(line.text))]
    bounds, start = [], 0
    for stop in _END.finditer(masked(line.text)):
        bounds.append((start, stop.start() + len(stop[0].rstrip())))
        start = stop.end()
    if start < len(line.text):
        bounds.append((start, len(line.text)))
    return bounds
