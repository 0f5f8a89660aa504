from itertools import count

import pytest

from agent_mem_daemon import words
from agent_mem_daemon.derivation.turn_context import TurnContext
from agent_mem_daemon.derivation.turn_folding import fold_turn
from agent_mem_daemon.model.items import DOD, PENDING, Span
from agent_mem_daemon.model.ledger import Event, Ledger
from agent_mem_daemon.model.turns import Turn

MINUTE = 60_000


class Chat:
    """A project's ledger, fed one turn at a time."""

    def __init__(self):
        ids = count(1_000_000)
        self.ledger = Ledger(lambda _span, _kind: next(ids), dormant_days=7)
        self.turns = {}
        self._seqs = count(1)
        self._at = 0

    def _begin(self, session=1, branch=None, minutes=1):
        seq = next(self._seqs)
        self._at += minutes * MINUTE
        self.ledger.begin(Event(seq, seq, 1, self._at, session, branch))
        return seq

    def say(self, user="", reply="", *events, session=1, branch=None, minutes=1, **fields):
        seq = self._begin(session, branch, minutes)
        self.turns[seq] = Turn(
            runtime="codex",
            session=str(session),
            turn=str(seq),
            started_at=self._at,
            active_at=self._at,
            user=user,
            reply=reply,
            events=list(events),
            **{"ended": bool(reply), **fields},
        )
        earlier = [*self.turns.values()][-2:-22:-1]
        own = [turn for turn in earlier if turn.session == str(session)]
        fold_turn(TurnContext(self.ledger, self.turns[seq], lambda: own, lambda: earlier))
        return self

    def state(self, kind, text):
        """Add an item as `mem_note_create` does."""
        span = Span(self._begin(), "user", 0, len(text))
        terms = words.content_terms(text)
        return self.ledger.add(
            kind, text, span, author="user", basis="stated", rule="stated", terms=terms
        )

    def dismiss(self, item):
        self._begin()
        self.ledger.update(item, "act", status="dismissed", settled_by="user")

    def items(self, *types):
        """Every item ever made, of any status."""
        made = [change.item for change in self.ledger.changes if change.before is None]
        return [item for item in made if not types or item.type in types]

    def open(self, *types):
        return [item.summary for item in self.ledger.open(*types)]

    def work(self):
        return self.open(*PENDING, "blocker", *DOD)

    def has_work(self, *words):
        """Whether the open work is exactly one item for each of these words, in order."""
        work = self.work()
        pairs = zip(words, work, strict=False)
        return len(work) == len(words) and all(word in summary for word, summary in pairs)

    def source(self, span):
        return self.turns[span.source_id].text(span.part)[span.start : span.end]

    def __repr__(self):
        return repr([(i.type, i.rule, i.state.status, i.summary) for i in self.items()][-12:])


@pytest.fixture(scope="session")
def new_chat():
    return Chat


@pytest.fixture
def chat():
    return Chat()
