"""A person's typed sentences, each with the lead-in and exceptions that qualify it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agent_mem_daemon.derivation.text import cue_tables, sentences
from agent_mem_daemon.derivation.text.labels import heading_kind
from agent_mem_daemon.derivation.text.layout import Line
from agent_mem_daemon.derivation.text.wording import normalized, plain

_LONGEST_UNBROKEN = 160
_PAUSE = re.compile(r"(?<=[^.\s])\.{2,}\s*(?=[^./\s])")  # Some people end sentences this way.
_DEEPEST_LIST = 4


class Statement(NamedTuple):
    text: str  # With the "do not" above its list, and the "unless" after it.
    own_text: str
    start: int  # The range of `own_text`.
    end: int
    is_question: bool
    is_listed_as_rule: bool  # It stands, at any depth, under a label such as "Rules".
    context: str  # The words around it that could limit it to one occasion.

    @property
    def is_meant(self) -> bool:
        """False if it says "just this once", or reports what someone else says."""
        is_for_once = cue_tables.has(normalized(self.context), "just_once")
        return not (is_for_once or cue_tables.has(normalized(self.text), "reported"))

    @property
    def may_last(self) -> bool:
        is_for_now = cue_tables.has(normalized(self.context), "for_now")
        return self.is_meant and not (self.is_question or is_for_now)


def statements(lines: list[Line]) -> Iterator[Statement]:
    """Each sentence as a statement. A list's lead-in is not one, but is put before each entry."""
    leads = {id(line.lead) for line in lines if line.lead and line.lead.introduces}
    for line in lines:
        if line.shape not in ("entry", "paragraph"):
            continue
        found = _sentences(line)
        above, is_listed_as_rule = _above(line)
        for number, own in enumerate(found[: -1 if id(line) in leads else None]):
            asides = (s.text for s in found[max(0, number - 1) : number + 2] if len(s.text) < 40)
            text = " ".join([*above, plain(own.text)])
            context = " ".join([text, *asides])
            yield Statement(
                text,
                plain(own.text),
                own.start,
                own.end,
                own.is_question,
                is_listed_as_rule,
                context,
            )


def _sentences(line: Line) -> list[sentences.Sentence]:
    found: list[sentences.Sentence] = []
    for sentence in sentences.split(line.text, line.start):
        for part in _parts(sentence):
            if found and cue_tables.has(normalized(part.text[:40]), "exception"):
                start = found.pop().start
                text = line.text[start - line.start : part.end - line.start]
                found.append(sentences.Sentence(text, start))
            else:
                found.append(part)
    return found


def _parts(sentence: sentences.Sentence) -> Iterator[sentences.Sentence]:
    start = 0
    for pause in _PAUSE.finditer(sentence.text) if len(sentence.text) > _LONGEST_UNBROKEN else ():
        if pause.start() - start > _LONGEST_UNBROKEN // 3:
            yield sentences.Sentence(sentence.text[start : pause.start()], sentence.start + start)
            start = pause.end()
    yield sentences.Sentence(sentence.text[start:], sentence.start + start)


def _above(line: Line) -> tuple[list[str], bool]:
    """The lead-ins that it stands under, outermost first. A bare label is left out."""
    above: list[str] = []
    lead, is_rule = line.lead, False
    for _ in range(_DEEPEST_LIST):
        if lead is None:
            break
        kind = heading_kind(lead, "user")
        is_rule |= kind == "constraint"
        if lead.introduces and not kind:
            *_, last = sentences.split(lead.text)
            above.insert(0, plain(last.text).rstrip(":：") + ":")
        lead = lead.lead
    return above, is_rule


def around(lines: list[Line], start: int, end: int) -> Statement | None:
    """The whole statements around this range, joined, since a fragment could mean the opposite."""
    found = [each for each in statements(lines) if each.start < end and start < each.end]
    if not found or start < found[0].start or found[-1].end < end:
        return None
    lead = found[0].text.removesuffix(found[0].own_text)
    return found[0]._replace(
        text=lead + " ".join(each.text.removeprefix(lead) for each in found),
        end=found[-1].end,
        is_question=any(each.is_question for each in found),
        context=" ".join(each.context for each in found),
    )
