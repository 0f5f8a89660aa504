"""One line for a session: what was asked and how it ended."""

from agent_mem_daemon.extraction.layout import prose_lines
from agent_mem_daemon.extraction.wording import ERASED, plain
from agent_mem_daemon.model.items import SUMMARY_CHARS, clip
from agent_mem_daemon.model.turns import Turn

_JOINT = " → "


def summarize_session(first: Turn, last: Turn) -> str:
    asked, outcome = _opening(first.user), _opening(last.reply)
    if not (asked and outcome):
        return clip(asked or outcome)
    asked = clip(asked, max(SUMMARY_CHARS // 2, SUMMARY_CHARS - len(outcome) - len(_JOINT)))
    return clip(asked + _JOINT + outcome)


def _opening(text: str) -> str:
    lines = prose_lines(text[: SUMMARY_CHARS * 16])
    return " ".join(
        plain(line.text)
        for line in lines[:3]
        if line.shape != "heading" and ERASED not in line.text
    )
