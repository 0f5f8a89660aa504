"""What sort of prompt a person sent."""

import re

from agent_mem_daemon.derivation.text import cue_tables
from agent_mem_daemon.derivation.text.cue_tables import Cue
from agent_mem_daemon.derivation.text.layout import prose_lines
from agent_mem_daemon.derivation.text.voice import pastes, typed_lines
from agent_mem_daemon.derivation.text.wording import normalized, plain
from agent_mem_daemon.model.items import clip
from agent_mem_protocol.tools import CONTINUE_PROMPT, LEARN_PROMPT

_LONGEST_NUDGE = 120
_LONGEST_LEAD_IN = 40
_PASTE_SHOWN = 160
_OUR_PROMPT = re.compile(
    rf"{re.escape(CONTINUE_PROMPT)}(?: Pass session_id \d+\.)?"
    r"|/\S{0,40}agent-mem\S{1,3}continue"
)
_LEARNING = re.compile(rf"{re.escape(LEARN_PROMPT[:60])}|/\S{{0,40}}agent-mem\S{{1,3}}learn\b")


def is_learning(prompt: str) -> bool:
    """Whether the prompt is our own `learn` prompt, which is not work on the project."""
    return bool(_LEARNING.match(prompt))


def is_ours(prompt: str) -> bool:
    return is_learning(prompt) or bool(_OUR_PROMPT.fullmatch(prompt.strip()))


def _in_plain_words(prompt: str) -> str:
    """Replaces the prompt that `agent-mem continue` or its slash command sends with "carry on"."""
    return "carry on" if _OUR_PROMPT.fullmatch(prompt.strip()) else prompt


def _is_made_of(prompt: str, *cues: Cue) -> bool:
    prompt = _in_plain_words(prompt)
    if len(prompt) > _LONGEST_NUDGE:
        return False
    rest = cue_tables.pattern(*cues, "filler").sub("", normalized(prompt))
    return not any(map(str.isalnum, rest))


def is_nudge(prompt: str) -> bool:
    """Whether it asks for nothing of its own, as "yes" and "carry on" do."""
    return _is_made_of(prompt, "carry_on", "assent")


def is_carry_on(prompt: str) -> bool:
    return is_nudge(prompt) and takes_over(prompt)


def takes_over(prompt: str) -> bool:
    """Whether it says to go on with earlier work, in whatever further words."""
    prompt = _in_plain_words(prompt)
    return len(prompt) <= 2 * _LONGEST_NUDGE and cue_tables.has(normalized(prompt), "carry_on")


def points_back(prompt: str) -> bool:
    """Whether it means nothing without the reply before it, as "do 1 and 3" does."""
    return len(prompt) <= 2 * _LONGEST_NUDGE and cue_tables.has(
        normalized(prompt), "back_reference"
    )


def opening(text: str) -> str:
    """Its first lines of prose, or failing that its start."""
    start = text[:4000]
    return " ".join(plain(line.text) for line in prose_lines(start)[:3]) or start


def request_in(prompt: str) -> str:
    """The start of what was typed. If that is very short, the start of the paste follows."""
    typed = " ".join(plain(line.text) for line in typed_lines(prompt)[:3])
    found = pastes(prompt)
    if not found or (typed and not typed.endswith((":", "：")) and len(typed) >= _LONGEST_LEAD_IN):
        return typed or opening(prompt)
    pasted = clip(opening(prompt[found[0].start : found[0].end].strip()), _PASTE_SHOWN)
    return f"{typed} [pasted: {pasted}]".strip()
