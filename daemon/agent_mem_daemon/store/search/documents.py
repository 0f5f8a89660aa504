"""What the search index holds for a turn or a note: its terms, laid out for ranking. Pure.

    prompt ; reply ; plan ; remarks and results ; commands and paths ; labels

A `|` parts the passages of each section. FTS5 ignores both marks, so the best passage is found
without reading the turn. Every term has a space on each side, and can be counted as a substring.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from agent_mem_daemon import words
from agent_mem_daemon.model.failures import failure_signatures
from agent_mem_daemon.model.paths import edited_files
from agent_mem_daemon.model.turns import Turn, reported
from agent_mem_daemon.store.connection import digest

# Raised whenever the same text would give another document.
INDEX_VERSION = 2
_LEAD_PASSAGES = 2
_ASKED_CHARS = 100
# About 300 characters, up to the end of a sentence or a line.
_PASSAGE = re.compile(
    r"\S(?:.{0,299}\Z|.{100,298}(?:[.!?](?=\s)|[。！？]|(?=\n))|.{0,299}(?=\s)|.{0,299})", re.DOTALL
)


class Document(NamedTuple):
    main: str  # The prompt, the reply and the plan.
    lead: str  # How the prompt and the reply open.
    lesser: str  # Remarks, results and the host's summary.
    activity: str

    @classmethod
    def parse(cls, terms: str) -> "Document":
        prompt, reply, plan, lesser, activity, *_ = *terms.split(";"), "", "", "", ""
        leads = (part.split("|", _LEAD_PASSAGES)[:_LEAD_PASSAGES] for part in (prompt, reply))
        return cls(f"{prompt}|{reply}|{plan}", "".join(map("".join, leads)), lesser, activity)


def session_label(session_id: int) -> str:
    return f"§{session_id}"


def host_label(runtime: str) -> str:
    return _label("¶", runtime, 8)


def file_label(path: str) -> str:
    """The label of a file or folder. Letter case is ignored, as some systems ignore it."""
    return _label("ƒ", path.casefold())


def commit_label(name: str) -> str:
    return f"¤{name[:7]}"


def failure_label(signature: str) -> str:
    return _label("‼", signature)


def asked_label(term: str) -> str:
    """The label of a word near the start of the prompt."""
    return f"¿{term}"


def _label(mark: str, text: str, digits: int = 12) -> str:
    return mark + digest(text).hex()[:digits]


def of_note(text: str, session_id: int | None) -> str:
    return _laid_out([_passages(text), "", "", "", "", session_label(session_id or 0)])


def of_turn(turn: Turn, session_id: int, text_terms: str = "") -> str:
    labels = dict.fromkeys([session_label(session_id), host_label(turn.runtime), *_labels(turn)])
    return _laid_out([text_terms or of_text(turn), " ".join(labels)])


def of_text(turn: Turn) -> str:
    """The terms of a turn's text. This is the costly part, and it needs no database."""
    # A reply sums up the remarks. Without one, they stand in for it.
    remarks = turn.text("remarks")
    reply, lesser = (turn.reply, remarks) if turn.reply else (remarks, "")
    prose = (turn.user, reply, turn.proposal, f"{lesser}\n{reported(turn)}\n{turn.summary}")
    activity = dict.fromkeys(words.terms(turn.text("activity")))
    return " ; ".join([*map(_passages, prose), " ".join(activity)])


def _labels(turn: Turn) -> Iterator[str]:
    yield from map(
        asked_label, filter(words.is_content_term, words.terms(turn.user[:_ASKED_CHARS]))
    )
    paths: dict[str, None] = {}
    for path in edited_files(turn):
        while path not in paths:
            paths[path], path = None, posixpath.dirname(path) or "."
    yield from map(file_label, paths)
    for command in turn.commands:
        yield from map(commit_label, command.commits)
        yield from map(failure_label, failure_signatures(command))


def _passages(text: str) -> str:
    return " | ".join(" ".join(words.terms(passage)) for passage in _PASSAGE.findall(text))


def _laid_out(sections: list[str]) -> str:
    return f" {' ; '.join(sections)} "
