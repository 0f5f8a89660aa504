"""Keeping out of quotations what was dismissed, taken back or excluded by a policy."""

import re
from collections.abc import Iterable

from agent_mem_daemon.derivation.text import sentences
from agent_mem_daemon.derivation.text.labels import is_label
from agent_mem_daemon.derivation.text.wording import wording_key
from agent_mem_daemon.model.items import Item, clip
from agent_mem_daemon.model.policies import Policies
from agent_mem_daemon.views.view import View

_SHORTEST_PART = 8  # Fewer letters than this inside a longer text are a coincidence.
_CLAUSE_END = re.compile("[:：;；]| [-–—] ")


def _key(text: str) -> str:
    return wording_key(clip(text))


def _values(sentence: str) -> set[str]:
    """The keys of what the sentence's labels state, as "deploy" in "Pending: deploy"."""
    parts = _CLAUSE_END.split(sentence)
    ends = [found.end() for found in _CLAUSE_END.finditer(sentence)]
    return {
        _key(value)
        for label, following, end in zip(parts, parts[1:], ends, strict=False)
        if is_label(label)
        for value in (following, sentence[end:])
    }


class Mask:
    """Says which sentences a pack must not quote. A hidden one is hidden wherever it recurs."""

    def __init__(
        self, policies: Policies, hidden: Iterable[Item] = (), excluded: Iterable[Item] = ()
    ) -> None:
        """`hidden` items match whole sentences. `excluded` ones match inside any sentence too."""
        self._policies = policies
        self._excluded = {key for item in excluded if (key := wording_key(item.summary))}
        self._sentences: set[str] = set()
        self._in_own_turn: set[tuple[int, str]] = set()
        self._turns: set[int] = set()
        self._listed: set[str] = set()
        self.hide(hidden)

    @classmethod
    def of(cls, view: View) -> "Mask":
        return cls(view.policies, view.withdrawn)

    @classmethod
    def for_story(cls, view: View, derived: list[Item], excluded: Iterable[Item] = ()) -> "Mask":
        """A mask that also hides settled "Pending: X" lines. `derived` are the story's items."""
        labelled = (item for item in derived if item.basis == "labelled")
        settled = (i for i in labelled if i.state.settled_by and i.state.status != "open")
        hidden = (item for item in derived if view.policies.hides(item, "pack", view.now))
        return cls(view.policies, [*view.withdrawn, *settled], [*excluded, *hidden])

    def applied_to(self, text: str, turn_id: int) -> str:
        """The text with `…` for each hidden sentence."""

        def shown(row: re.Match[str]) -> str:
            line = row[0]
            for sentence in reversed([*sentences.split(line)]):
                if self.hides(sentence.text, turn_id):
                    line = f"{line[: sentence.start]}…{line[sentence.end :]}"
            return line

        return "" if self.hides_turn(turn_id) else re.sub(".+", shown, text)

    def hide(self, hidden: Iterable[Item]) -> None:
        for item in hidden:
            if item.type == "hidden_turn":
                self._turns.add(item.span.source_id)
                continue
            for text in (
                (item.summary, item.quote) if item.type == "constraint" else (item.summary,)
            ):
                parts = [sentence.text for sentence in sentences.split(text)]
                self._sentences |= {_key(text), *map(_key, parts)} - {""}
                # A list entry's item includes its lead-in, but the entry is quoted without it.
                self._in_own_turn.add((item.span.source_id, _key(text.rpartition(": ")[2])))

    def leave_to_list(self, listed: Iterable[Item]) -> None:
        """These labelled lines are shown as items, and so need no quoting."""
        self._listed |= {_key(item.summary) for item in listed}

    def hides_turn(self, turn_id: int) -> bool:
        return turn_id in self._turns

    def hides(self, text: str, turn_id: int = 0) -> bool:
        if turn_id in self._turns or self._policies.silences(text, turn_id):
            return True
        if not (self._sentences or self._excluded or self._listed):
            return False
        key, values = _key(text), _values(text)
        if key in self._sentences or (key and (turn_id, key) in self._in_own_turn):
            return True
        if (
            values & self._sentences
            or values & self._excluded
            or (values and values <= self._listed)
        ):
            return True
        whole = wording_key(text) if self._excluded else ""
        return any(
            whole == words
            or (len(words) >= _SHORTEST_PART and words in whole)
            or (len(whole) >= 2 * _SHORTEST_PART and whole in words)
            for words in self._excluded
        )
