"""Keeping what was dismissed or excluded by policy out of quotations."""

import re
from collections.abc import Iterable, Sequence

from agent_mem_daemon.derivation.text.wording import identity
from agent_mem_daemon.model.policies import Policies
from agent_mem_daemon.views.handoff.quoting import Piece

_SHORTEST_PART = 16  # Fewer letters than this inside a longer text are a coincidence.
_LABEL_END = re.compile("[:：]")
_LONGEST_LABEL = 30


class Mask:
    def __init__(self, hidden: Iterable[str], listed: Iterable[str], policies: Policies) -> None:
        """`listed` are the labelled lines that the pack shows as items, and so need not quote."""
        self._hidden = {key for text in hidden if (key := identity(text))}
        self._listed = {identity(text) for text in listed}
        self._policies = policies

    def hides(self, text: str, turn_id: int = 0) -> bool:
        if self._policies.silences(text, turn_id):
            return True
        key = identity(text) if self._hidden else ""
        return bool(key) and any(
            key.endswith(hidden)
            or (len(hidden) >= _SHORTEST_PART // 2 and hidden in key)
            or (len(key) >= _SHORTEST_PART and key in hidden)
            for hidden in self._hidden
        )

    def _repeats(self, text: str) -> bool:
        label, *stated = _LABEL_END.split(text, 1)
        return len(label) <= _LONGEST_LABEL and identity("".join(stated)) in self._listed

    def applied(self, pieces: Sequence[Piece], turn_id: int) -> Sequence[Piece]:
        """A piece that is taken out leaves a cut."""
        if not (self._hidden or self._listed or self._policies.exist):
            return pieces
        masked = [
            piece._replace(text="")
            if self.hides(piece.text, turn_id) or self._repeats(piece.text)
            else piece
            for piece in pieces
        ]
        return masked if any(piece.text for piece in masked) else []
