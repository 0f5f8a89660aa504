"""Judges each sentence of the agent's final reply."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from agent_mem_daemon.extraction import classifier, features
from agent_mem_daemon.extraction.features import EXPLICIT_CUES, Place
from agent_mem_daemon.extraction.findings import Finding, antecedent, finding, from_label, trimmed
from agent_mem_daemon.extraction.labels import labelled
from agent_mem_daemon.extraction.layout import Line
from agent_mem_daemon.extraction.sections import announced, by_structure, section
from agent_mem_daemon.extraction.sentences import Message, Sentence
from agent_mem_daemon.extraction.terms import content_terms
from agent_mem_daemon.extraction.verdicts import other_verdict, separate_problems
from agent_mem_daemon.model.items import SUMMARY_CHARS

# Agents report first and confess last. Between these, only labels and structure are read.
_OPENING_CHARS = 500
_CLOSING_CHARS = 900
_MOST_SENTENCES = 30

_BRIEF_CHARS = 800

# Log odds above which a clause counts: without a cue that says so, and with one.
_OPEN_ABOVE, _CUED_OPEN_ABOVE = 0.6, -1.0
_DECISION_ABOVE, _CUED_DECISION_ABOVE = -0.9, -3.0
# The classifiers learnt mostly from brief reports. A long reply is mostly a review or an
# explanation, full of problems that are nobody's task and of facts that nobody decided.
_DOUBT_PER_CHAR = 0.0015
_MOST_DOUBT = 2.5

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


class _Reader:
    def __init__(self, text: str, prompt: str, explains: bool) -> None:
        self.message, self._reply = Message(text, prompt), Reply()
        self._explains, self._asked = explains, content_terms(prompt[:_CLOSING_CHARS])
        # Places are measured in prose alone, so code blocks and line endings do not shift them.
        ends = list(accumulate(len(line.text) for line in self.message.lines))
        self._ends = {line.start: end for line, end in zip(self.message.lines, ends, strict=True)}
        self._prose = ends[-1] if ends else 0
        self._reply.is_brief = self._prose <= _BRIEF_CHARS
        self._open: Finding | None = None  # The open work found in the current line.
        self._header: Sentence | None = None  # The first row of the current table.

    def _place(self, clause: Sentence, under: str) -> Place:
        line = clause.line
        after = self._prose - self._ends[line.start] + line.start + len(line.text) - clause.end
        lead, follows_work = self.message.lead(line), self._open is not None
        return Place(under, lead, self._explains, self._asked, self._prose, after, follows_work)

    def read(self) -> Reply:
        leads = {
            line.lead.start
            for line in self.message.lines
            if line.lead and line.shape != "paragraph"
        }
        for line in self.message.own_lines():
            self._open = None
            passed = self._ends[line.start]
            at_start = passed - len(line.text) < _OPENING_CHARS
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
        seen = features.of_reply(clause, self._place(clause, under))
        doubt = self._doubt(clause)
        needed = _CUED_OPEN_ABOVE + doubt / 3 if clause.has(*EXPLICIT_CUES) else _OPEN_ABOVE + doubt
        if classifier.log_odds("open", seen, clause) > needed and not _is_no_work(clause):
            kind = "blocker" if classifier.log_odds("blocked", seen, clause) > 0 else "pending_item"
            for part in separate_problems(clause):
                self._apply(kind, "unfinished" if part.has(*EXPLICIT_CUES) else "implied", part)
                self._open = self._open if part.end == clause.end else None
        elif clause.has("offer"):
            self._add("offer", "offer", clause, antecedent(clause))
        else:
            score = classifier.log_odds("decision", seen, clause)
            if score > (
                _CUED_DECISION_ABOVE
                if clause.has("decision")
                else _DECISION_ABOVE + doubt + self._explains
            ):
                rule = "choice" if clause.has("decision") else "approach"
                self._add("decision", rule, clause, _subject(clause)).score = score
            self._apply(*other_verdict(clause, under), clause)

    def _doubt(self, clause: Sentence) -> float:
        length = min(_MOST_DOUBT, max(0, self._prose - _BRIEF_CHARS) * _DOUBT_PER_CHAR)
        # Long sentences full of code describe how something works.
        return (
            length + max(0, clause.text.count("`") - 2) / 4 + max(0, len(clause.text) - 160) / 100
        )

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
        if problem and problem.rule == "implied" and clause.has("repaired"):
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


def _is_no_work(clause: Sentence) -> bool:
    """As in "If you ever add night routes, it needs paging", or "Nothing is left to do"."""
    if clause.has("nothing_left") and not clause.has("obstacle"):
        return True
    return (
        clause.has("hypothetical")
        and clause.has("conditional")
        and not clause.has("obstacle", "inability")
    )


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
        earlier.summary, earlier.end = longer, clause.end
    earlier.terms |= clause.terms
