"""Which parts of a person's prompt they typed, and which they pasted. In doubt it is pasted.

No host marks a paste, so this goes by the prompt's own words and layout. A paste in a fence, a tag
or quotation marks ends with them. Any other runs to the end, as nothing says where it stops.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from agent_mem_daemon.derivation.text import cue_tables, sentences
from agent_mem_daemon.derivation.text.labels import is_label
from agent_mem_daemon.derivation.text.layout import Line, is_machine_output, prose_lines
from agent_mem_daemon.derivation.text.wording import masked, normalized

_SHORTEST_DOCUMENT = 1200
_LONGEST_TYPED = 6000
_SHORTEST_BRIEF = 200
_LONGEST_REMARK = 240  # The most that a person types before or after a paste.
_HEADING = re.compile(r"^(?:#{1,6} |<[a-z][\w-]*>$)", re.MULTILINE)
_BLOCK = re.compile(r"\S[^\n]*(?:\n[^\S\n]*\S[^\n]*)*")
_ROW = re.compile(r"\S[^\n]*")
_FIELD = re.compile(r"^ *([\w.-]{1,40}): +\S+(?: \S+){0,2}$", re.MULTILINE)
_COLON = re.compile(r":(?=[*_]{0,2}(?:\s|$))|：")
# The start of text that has its own end: a fence, a tag, a quotation, a link or a path.
_ENCLOSED = re.compile(
    r"""[\s*_]*(?:```|~~~|<[a-z][\w-]*[ >]|>|["“「«]|https?://|[@.~]?/?[\w.-]+/)"""
)
_AGENTS_SCREEN = re.compile(r"[⏺⎿✻●▐] ")
_CHOSEN_OPTION = re.compile(r"\[.*\]|.*\(Recommended\)")


class Paste(NamedTuple):
    start: int
    end: int


def is_document(prompt: str) -> bool:
    """Whether the prompt looks like a pasted template, specification or log."""
    if len(prompt) >= _SHORTEST_BRIEF and cue_tables.has(normalized(prompt[:80]), "role"):
        return True
    if len(prompt) < _SHORTEST_DOCUMENT:
        return False
    return len(prompt) > _LONGEST_TYPED or len(_HEADING.findall(prompt)) >= 2


def typed_lines(prompt: str) -> list[Line]:
    """The prose that the person typed, without pastes or options picked from an agent's list."""
    if len(prompt) > _LONGEST_TYPED:
        prompt = prompt[: pastes(prompt)[0].start]
    lines = []
    for line in prose_lines(prompt):
        for paste in pastes(prompt):
            if paste.start < line.start + len(line.text) and line.start < paste.end:
                line.text = line.text[: max(0, paste.start - line.start)].rstrip()
        if line.text and not _CHOSEN_OPTION.fullmatch(line.text):
            lines.append(line)
    return lines


@lru_cache(maxsize=64)
def pastes(prompt: str) -> tuple[Paste, ...]:
    """The ranges that look pasted, in order. Fences and quotations are left to `prose_lines`."""
    start = _announced(prompt[:_LONGEST_TYPED])
    blocks = list(_BLOCK.finditer(prompt))
    closing = blocks[-1] if len(blocks) > 1 and _is_remark(blocks[-1][0]) else None
    asks_about_it = closing is not None and cue_tables.has(
        normalized(closing[0]), "about_the_above"
    )
    is_foreign = is_document(prompt) or _has_marks_of_a_page(prompt[:start])
    is_announced = start is not None and start <= _LONGEST_REMARK
    if (is_foreign and not is_announced) or (asks_about_it and start is None):
        start = 0
    outputs = [paste for paste in _outputs(blocks) if start is None or paste.end <= start]
    if start is None:
        return tuple(outputs)
    is_typed_again = closing and (
        asks_about_it
        or closing[0].rstrip().endswith(("?", "？"))
        or (not is_foreign and cue_tables.has(normalized(prompt[:start][-40:]), "program_output"))
    )
    has_paste = closing and prompt[start : closing.start()].strip()
    end = closing.start() if closing and is_typed_again and has_paste else len(prompt)
    return (*outputs, Paste(start, end))


def _is_remark(block: str) -> bool:
    return len(block) <= _LONGEST_REMARK and "\n" not in block.strip()


def _has_marks_of_a_page(text: str) -> bool:
    return "\n" in text and any(
        cue_tables.has(normalized(line.text[:120]), "page_mark") for line in prose_lines(text)[:12]
    )


def _announced(prompt: str) -> int | None:
    """The offset of text that the person introduces as someone else's, or None."""
    screen = _AGENTS_SCREEN.search(prompt)
    lines = prose_lines(prompt[: screen.start() if screen else None])
    for number, line in enumerate(lines):
        end = line.start + len(line.text)
        for colon in _COLON.finditer(masked(line.text[:_LONGEST_REMARK])):
            lead, after = line.text[: colon.start()], line.start + colon.end()
            ends_line = not prompt[after:end].strip("*_ ")
            following = lines[number + 1] if number + 1 < len(lines) else None
            if _leads_a_paste(lead, following if ends_line else None) and _is_open(prompt, after):
                return after
        for sentence in sentences.split(line.text[:_LONGEST_REMARK], line.start):
            leads_block = sentence.end == end and (not number or not prompt[end : end + 2].strip())
            words = normalized(sentence.text)
            if _is_open(prompt, sentence.end) and (
                cue_tables.has(words, "announcement")
                or (leads_block and cue_tables.has(words, "pointer"))
            ):
                return sentence.end
    return screen.start() if screen else None


def _leads_a_paste(lead: str, following: Line | None) -> bool:
    """Whether the words before a colon introduce a paste. `following` is the line after it."""
    words = normalized(lead)
    if is_label(lead) or cue_tables.has(words, "own_lead"):
        return False
    if cue_tables.has(words, "announcement", "pointer", "reported", "source"):
        return True
    # People type lists. A paragraph after "what about this:" comes from elsewhere.
    return following is not None and following.shape != "entry"


def _is_open(prompt: str, start: int) -> bool:
    return bool(prompt[start:].strip("*_ \n")) and not _ENCLOSED.match(prompt, start)


def _outputs(blocks: list[re.Match[str]]) -> Iterator[Paste]:
    """From a line of a terminal or a log to the next blank line, or the end of its fence."""
    for block in blocks:
        if fields := _fields(block):
            yield fields
            continue
        start = None
        for row in _ROW.finditer(block.string, *block.span()):
            if start is None and is_machine_output(row[0]):
                start = row.start()
            elif start is not None and row[0].startswith(("```", "~~~", "</")):
                yield Paste(start, row.start())
                start = None
        if start is not None:
            yield Paste(start, block.end())


def _fields(block: re.Match[str]) -> Paste | None:
    """The range of pasted `name: value` rows, as in a config. Rows with our labels do not count."""
    rows = list(_FIELD.finditer(block.string, *block.span()))
    foreign = sum(
        not (is_label(row[1]) or cue_tables.has(normalized(row[1]), "own_lead")) for row in rows
    )
    return Paste(rows[0].start(), rows[-1].end()) if len(rows) > 2 and foreign > 1 else None
