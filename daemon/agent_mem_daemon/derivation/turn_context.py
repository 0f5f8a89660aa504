"""One turn, as the rules that fold it in see it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from agent_mem_daemon import words
from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.derivation.text.layout import Line, prose_lines
from agent_mem_daemon.derivation.text.statements import Statement, statements
from agent_mem_daemon.derivation.text.voice import typed_lines
from agent_mem_daemon.derivation.text.wording import wording_key
from agent_mem_daemon.model.items import LASTING, Author, Item, Span, clip
from agent_mem_daemon.model.ledger import Ledger
from agent_mem_daemon.model.turns import Turn

_MOST_STATEMENTS = 60


@dataclass
class TurnContext:
    ledger: Ledger
    turn: Turn
    # Earlier turns, latest first: of this session, and of any session on this branch.
    earlier_in_session: Callable[[], Iterable[Turn]] = tuple
    earlier_on_branch: Callable[[], Iterable[Turn]] = tuple

    @cached_property
    def prose(self) -> dict[Author, list[Line]]:
        """Each side's lines of prose, without what the user pasted."""
        return {"user": typed_lines(self.turn.user), "agent": prose_lines(self.turn.reply)}

    @cached_property
    def statements(self) -> list[Statement]:
        """The statements that the person typed. A script's prompt, or one of ours, has none."""
        is_typed = self.turn.voice == "person" and not prompts.is_ours(self.turn.user)
        return list(islice(statements(self.prose["user"]), _MOST_STATEMENTS)) if is_typed else []

    def author(self, side: Author) -> Author:
        """The author to record for a side. A prompt from a script or an agent counts as "agent"."""
        return side if self.turn.voice == "person" else "agent"

    def span(self, author: Author, start: int, end: int) -> Span:
        return Span(self.ledger.event.id, "user" if author == "user" else "reply", start, end)

    def is_here(self, item: Item) -> bool:
        """Whether the item applies on this turn's branch. True if either branch is unknown."""
        branch = self.ledger.event.branch
        return item.type in LASTING or not branch or item.branch in (branch, None)

    def is_own(self, item: Item) -> bool:
        return item.session_id == self.ledger.event.session_id

    def twins(self, text: str, *kinds: str) -> list[Item]:
        """Items of any status on this branch that have the same wording, oldest first."""
        key = wording_key(clip(text))
        return [
            item
            for item in self.ledger.matching(words.content_terms(clip(text)))
            if item.type in kinds and self.is_here(item)
            if key in (wording_key(clip(item.summary)), wording_key(item.reworded_from) or None)
        ]
