"""Judges each sentence of the agent's final reply."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from agent_mem_daemon.extraction.classifier import (
    DECISION_CUES,
    EXPLICIT_CUES,
    TROUBLE_CUES,
    WARNING_MARK,
    Context,
    log_odds,
)
from agent_mem_daemon.extraction.findings import Finding, antecedent, finding, from_label, trimmed
from agent_mem_daemon.extraction.labels import labelled
from agent_mem_daemon.extraction.layout import Line
from agent_mem_daemon.extraction.sections import announced, by_structure, section
from agent_mem_daemon.extraction.sentences import Message, Sentence
from agent_mem_daemon.extraction.terms import content_terms
from agent_mem_daemon.memory.items import SUMMARY_CHARS

# Log odds above which a clause counts.
_EXPLICIT_ABOVE = -1.5
_IMPLIED_ABOVE = 0.8
_CHOICE_BONUS = 1.5
_DOUBT_PER_TICK = 0.25
_DECISION_ABOVE = -1.5
# A long reply is mostly a review or an explanation, full of problems that are nobody's task.
_SHORT_REPLY_CHARS = 800
_DOUBT_PER_CHAR = 1.5 / 1000
_MOST_DOUBT = 2.5
# Agents report first and confess last. Between these, only labels and structure are read.
_OPENING_CHARS = 500
_CLOSING_CHARS = 900
_MOST_SENTENCES = 30
_CLOSING_SHARE = 0.5

_ASIDES = ("next", "caveat")
_OPEN_WORK = ("pending_item", "blocker")


@dataclass
class Reply:
    findings: list[Finding] = field(default_factory=list)
    # Clauses that neither leave work open nor offer any, and those of them that report a result.
    statements: list[Sentence] = field(default_factory=list)
    results: list[Sentence] = field(default_factory=list)
    numbered: list[Sentence] = field(default_factory=list)
    skimmed: list[str] = field(default_factory=list)  # The middle of a long reply.
    idle: bool = False  # "I haven't changed anything."
    is_brief: bool = True
    asks_back: bool = False  # It puts a question to the user, or says what it is going to do.

    @cached_property
    def told(self) -> frozenset[str]:
        """The terms of all its statements."""
        return frozenset().union(*(each.terms for each in self.statements))

    @cached_property
    def mentioned(self) -> frozenset[str]:
        return self.told | content_terms(" ".join(self.skimmed))

    def of(self, *kinds: str) -> list[Finding]:
        return [each for each in self.findings if each.kind in kinds]


def read_reply(text: str, prompt: str, explains: bool) -> Reply:
    """`explains` says that the user only asked a question, so "needs" and "must" are advice."""
    return _Reader(text, prompt, explains).read()


def clauses_in_context(
    text: str, prompt: str, explains: bool
) -> Iterator[tuple[Sentence, Context]]:
    """The clauses that the classifiers would be shown, for training them."""
    reader = _Reader(text, prompt, explains)
    for line in reader.message.lines:
        under = section(reader.message, line)
        if line.introduces or labelled(line) is not None or under in ("open", "blocked", "idea"):
            continue
        for sentence in reader.message.sentences(line):
            for clause in sentence.split("clause_break"):
                if not (sentence.is_question or clause.has("idle", "offer")):
                    yield clause, reader.context(clause, under)


class _Reader:
    def __init__(self, text: str, prompt: str, explains: bool) -> None:
        self.message, self._reply = Message(text, prompt), Reply()
        self._explains, self._length = explains, len(text)
        self._prose = prose = sum(len(line.text) for line in self.message.lines)
        self._doubt = min(_MOST_DOUBT, max(0, prose - _SHORT_REPLY_CHARS) * _DOUBT_PER_CHAR)
        self._reply.is_brief = prose <= _SHORT_REPLY_CHARS
        self._open: Finding | None = None  # The open work found in the current line.
        self._header: Sentence | None = None  # The first row of the current table.

    def context(self, clause: Sentence, under: str) -> Context:
        closing = clause.before is not None and clause.end > self._length * _CLOSING_SHARE
        return Context(under, self._explains, clause.before is None, closing)

    def read(self) -> Reply:
        lines = self.message.lines
        leads = {line.lead.start for line in lines if line.lead and line.shape != "paragraph"}
        passed = 0
        for line in lines:
            self._open = None
            at_start, passed = passed < _OPENING_CHARS, passed + len(line.text)
            if (labels := labelled(line)) is not None:
                self._read_labels(line, [from_label(self.message, label) for label in labels])
            elif line.shape == "heading":
                self._header = None
            elif at_start or self._prose - passed < _CLOSING_CHARS or self._stands_out(line):
                self._read_prose(line, line.start in leads)
            else:
                self._reply.skimmed.append(line.text)
        return self._reply

    def _stands_out(self, line: Line) -> bool:
        if line.ticked is not None or (line.number is not None and line.indent == 0):
            return True
        return section(self.message, line) in ("open", "blocked", *_ASIDES)

    def _read_labels(self, line: Line, found: list[Finding]) -> None:
        self._reply.findings += found
        if not found or line.shape != "paragraph":
            return
        for sentence in self.message.sentences(line)[:_MOST_SENTENCES]:
            if sentence.end <= found[0].sentence.start:
                self._read_sentence(sentence, "")
            elif sentence.start >= found[-1].sentence.end:
                self._open = self._open or (found[-1] if found[-1].kind in _OPEN_WORK else None)
                self._read_sentence(sentence, "")

    def _read_prose(self, line: Line, leads_list: bool) -> None:
        sentences = self.message.sentences(line)[:_MOST_SENTENCES]
        if not sentences:
            return
        self._header = (self._header or sentences[0]) if line.shape == "row" else None
        if line.number is not None:
            self._reply.numbered.append(sentences[0])
        if leads_list and line.introduces and announced(sentences[-1]) not in ("", "done"):
            sentences.pop()  # Its entries speak for it.
        under = section(self.message, line)
        for sentence in sentences:
            self._read_sentence(sentence, under)

    def _read_sentence(self, sentence: Sentence, under: str) -> None:
        if under == "detail":
            return
        if under == "idea" and sentence.line.shape == "entry":
            if sentence.opens_line:
                self._add("offer", "offer_listed", sentence)
        elif sentence.opens_line and (verdict := by_structure(sentence, under, self._header)):
            self._apply(*verdict, sentence)
        elif sentence.is_question:
            self._read_question(sentence)
        else:
            for clause in sentence.split("clause_break"):
                self._read_clause(clause, under)

    def _read_question(self, sentence: Sentence) -> None:
        self._reply.asks_back = True
        if sentence.has("offer"):
            self._add("offer", "offer", sentence, antecedent(sentence))
        elif sentence.has("plea"):
            self._apply("blocker", "plea", sentence)

    def _read_clause(self, clause: Sentence, under: str) -> None:
        if clause.has("idle"):
            self._reply.idle = True
            return
        if clause.has("offer") and not clause.has(*EXPLICIT_CUES):
            self._add("offer", "offer", clause, antecedent(clause))
            return
        context = self.context(clause, under)
        if self._leaves_work(clause, context):
            for part in _separate_problems(clause):
                self._apply(*_open_work_verdict(part), part)
                self._open = self._open if part.end == clause.end else None
            return
        if (score := self._decision_score(clause, context)) > _DECISION_ABOVE:
            rule = "choice" if clause.has("decision") else "approach"
            self._add("decision", rule, clause, _subject(clause)).score = score
        self._apply(*_other_verdict(clause, under), clause)

    def _leaves_work(self, clause: Sentence, context: Context) -> bool:
        if clause.text.endswith((":", "：")) and len(clause.terms) < 3:
            return False
        if clause.has(*EXPLICIT_CUES):
            doubt = self._doubt / 2 + _EXPLICIT_ABOVE
        elif self._may_imply(clause, context) and (
            context.section in _ASIDES or clause.has(*TROUBLE_CUES)
        ):
            doubt = self._doubt + _IMPLIED_ABOVE + _technicality(clause)
        else:
            return False
        if context.section == "past" or not _can_be_work(clause):
            return False
        return log_odds("open", clause, context) > doubt

    def _may_imply(self, clause: Sentence, context: Context) -> bool:
        """Work is only left unsaid after some has been reported, and outside lists of changes."""
        line = clause.line
        if context.section in _ASIDES or line.text.startswith(WARNING_MARK):
            return line.shape != "row"
        if line.shape != "paragraph" or line.introduces or clause.before is None:
            return False
        if clause.has("past") and not clause.has("needed", "lingering", "noticed", "makeshift"):
            return False
        return self._length - clause.end < _SHORT_REPLY_CHARS

    def _decision_score(self, clause: Sentence, context: Context) -> float:
        worth_a_look = self._reply.is_brief or clause.has("first_person", "decision")
        if clause.line.shape == "row" or not worth_a_look or not clause.has(*DECISION_CUES):
            return -math.inf
        if clause.has("decision"):
            return log_odds("decision", clause, context) + _CHOICE_BONUS
        if clause.has("hypothetical", "intention") or context.explains:
            return -math.inf
        doubt = self._doubt / 2 + _technicality(clause) / 2
        return log_odds("decision", clause, context) - doubt

    def _apply(self, kind: str, rule: str, clause: Sentence) -> None:
        if kind in _OPEN_WORK:
            self._add_open_work(kind, rule, clause)
            return
        if rule:
            self._add(kind, rule, clause)
        if kind == "intention":
            self._reply.asks_back = True
        elif kind != "drop":
            self._add_statement(kind, clause)

    def _add_statement(self, kind: str, clause: Sentence) -> None:
        reply, problem = self._reply, self._open
        if problem and problem.rule in ("implied", "inability") and clause.has("repaired"):
            reply.findings.remove(problem)  # It was only being described, and has been fixed.
            self._open = None
        if self._open is None or kind != "statement":
            reply.statements.append(clause)
        if kind in ("result", "cleared"):
            reply.results.append(clause)

    def _add_open_work(self, kind: str, rule: str, clause: Sentence) -> None:
        context, earlier = antecedent(clause), self._open
        same_sentence = clause.before is not None and clause.continues
        if earlier and (
            context
            or clause.line.shape == "entry"
            or _explains(earlier, kind, clause, same_sentence)
        ):
            _extend(earlier, kind, rule, clause)
            return
        if context is None and clause.before and clause.before.line is clause.line:
            context = clause.before if clause.line.shape == "entry" or rule == "plea" else None
        for told in (self._reply.statements, self._reply.results):
            if context and told and told[-1].end == context.end:
                told.pop()
        self._open = self._add(kind, rule, clause, context)

    def _add(
        self, kind: str, rule: str, clause: Sentence, context: Sentence | None = None
    ) -> Finding:
        self._reply.findings.append(finding(kind, rule, clause, context))
        return self._reply.findings[-1]


def _technicality(clause: Sentence) -> float:
    """Long sentences full of code describe how something works."""
    return clause.text.count("`") * _DOUBT_PER_TICK + max(0, len(clause.text) - 140) / 100


def _can_be_work(clause: Sentence) -> bool:
    if clause.has("nothing_left", "optional", "cleared", "withdrawn") and not clause.has(
        "obstacle"
    ):
        return False
    return not clause.has("hypothetical") or clause.has("obstacle", "unfinished", "lingering")


def _separate_problems(clause: Sentence) -> list[Sentence]:
    """ "There is no help page, and it throws on an empty name" is two pieces of work."""
    parts = [] if clause.has("obstacle", "inability") else clause.split("compound_break")
    troubled = ("defect", "negation", "unfinished", "makeshift")
    if len(parts) == 2 and all(len(part.terms) > 1 and part.has(*troubled) for part in parts):
        if not parts[0].terms & parts[1].terms and not parts[1].has("needed"):
            parts[1].before = None
            return parts
    return [clause]


def _open_work_verdict(clause: Sentence) -> tuple[str, str]:
    for cue in ("obstacle", "inability", "denial"):
        if clause.has(cue):
            return "blocker", cue
    return "pending_item", "unfinished" if clause.has("unfinished") else "implied"


def _other_verdict(clause: Sentence, under: str) -> tuple[str, str]:
    if clause.has("claim", "nothing_left"):
        return "completion_claim", "claim"
    if clause.has("withdrawn"):
        return "drop", "withdrawn"
    if clause.has("cleared"):
        return "cleared", "cleared"
    if clause.has("finished") or under == "done":
        return "result", ""
    return "intention" if clause.has("intention") else "statement", ""


def _subject(clause: Sentence) -> Sentence | None:
    return antecedent(clause) if len(clause.terms) < 3 else None


def _explains(earlier: Finding, kind: str, clause: Sentence, same_sentence: bool) -> bool:
    """Whether the clause goes on about the work just named, as its cause or its remedy."""
    if clause.has("addition"):
        return False
    remedy = clause.has("needed", "intention") or len(clause.terms & earlier.terms) > 1
    return same_sentence or kind == "blocker" or remedy


def _extend(earlier: Finding, kind: str, rule: str, clause: Sentence) -> None:
    if earlier.basis != "inferred":
        return
    if kind == "blocker":
        earlier.kind = kind
    if earlier.rule == "implied":
        earlier.rule = rule
    longer = f"{earlier.summary}; {trimmed(clause)}"
    if len(longer) <= SUMMARY_CHARS:
        earlier.summary = longer
    earlier.terms |= clause.terms
