"""The turns of one transcript, built from what any host's records mean."""

import re
import shlex
from abc import abstractmethod
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.capture.readers.base import Batch, Reader
from agent_mem_daemon.capture.readers.calls import Calls, text_of
from agent_mem_daemon.model.turns import Command, ToolEvent, Turn
from agent_mem_protocol.errors import Refusal

REWIND_REACH = 2000  # Turns.
# When a turn goes on after a reply, one this long was a report and stays in front of the next.
# A shorter one ("Waiting for the build.") is replaced.
REPORT_CHARS = 300

_ABSOLUTE_CD = re.compile(r"""cd\s+["']?(?:[/~]|[A-Za-z]:)""")


@dataclass(slots=True)
class _OpenTurn:
    head: Turn  # Its identity, without text or events.
    active_at: int
    prompts: list[str]
    calls: Calls = field(default_factory=Calls)
    proposal: str = ""
    answers: list[str] = field(default_factory=list)
    draft: str = ""  # The final reply, unless a tool call follows it.
    ended: bool = False
    changed: bool = True
    has_spoken: bool = False

    @property
    def is_worth_keeping(self) -> bool:
        """Once true it stays true, so narration that was taken for a reply is always corrected."""
        return self.has_spoken or any(self.prompts) or bool(self.calls.events)

    def replies(self) -> list[str]:
        """The final replies, if the draft turns out to be one."""
        if self.draft in ("", *self.answers[-1:]):
            return self.answers
        return [*(answer for answer in self.answers if len(answer) >= REPORT_CHARS), self.draft]

    def as_turn(self) -> Turn:
        return replace(
            self.head,
            active_at=self.active_at,
            user="\n\n".join(filter(None, self.prompts)),
            reply="\n\n".join(filter(None, [self.proposal, *self.replies()])),
            events=[*self.calls.events],
            ended=self.ended or bool(self.draft),
        )

    def is_resent_as(self, text: str) -> bool:
        if self.replies() or self.proposal or len(self.prompts) != 1:
            return False
        earlier = self.prompts[0]
        return bool(earlier) and text.startswith(earlier) and not text[len(earlier) :][:1].isalnum()


class Conversation:
    """A reader sets the public attributes as it learns them, then reports what happened."""

    def __init__(self, host: str, session: str) -> None:
        self.session = session
        self.cwd: str | None = None
        self.branch: str | None = None
        self.model: str | None = None
        self.delegated = False
        self.turn_is_unique = False
        self.now = 0
        self._host = host
        self._open: _OpenTurn | None = None
        self._closed: dict[str, Turn] = {}
        self._retracted: list[Turn] = []
        self._history: deque[tuple[Collection[str], Turn]] = deque(maxlen=REWIND_REACH)

    @property
    def started_at(self) -> int | None:
        """When the open turn began, or None if there is none."""
        return self._open.head.started_at if self._open else None

    @property
    def draft(self) -> str:
        return self._open.draft if self._open else ""

    def set_time(self, timestamp: str | None) -> None:
        """A record without a usable time happened when the one before it did."""
        with suppress(Refusal):
            self.now = clock.parse(timestamp or "")

    def begin(self, turn_id: str, text: str, anchors: Collection[str] = ()) -> None:
        """Start a turn. A later rewind to one of its `anchors` undoes it and all that follow."""
        if not self.now or not turn_id:
            raise ValueError("a turn needs a time and an id")
        text = "" if self.delegated else text.strip()
        earlier = self._open
        if earlier and earlier.head.turn == turn_id:
            return
        head = Turn(
            runtime=self._host,
            session=self.session,
            turn=turn_id,
            started_at=self.now,
            active_at=self.now,
            cwd=self.cwd,
            branch=self.branch,
            model=self.model,
            delegated=self.delegated,
            turn_is_unique=self.turn_is_unique,
        )
        self._close()
        self._open = _OpenTurn(head, self.now, [text])
        self._history.append((anchors, head))
        if earlier and earlier.is_resent_as(text):
            self._retract(earlier.head)
            self._open.calls = earlier.calls  # What the first attempt did has still happened.

    def add_prompt(self, text: str) -> None:
        """Words that the person sent while the agent was working."""
        if text.strip() and not self.delegated and (turn := self._touch()):
            turn.prompts.append(text.strip())

    def say(self, text: str) -> None:
        """Text that is the final reply unless the agent goes on. No text withdraws the last."""
        if turn := self._touch():
            turn.draft = text.strip()
            turn.has_spoken |= bool(turn.draft)

    def propose(self, plan: str) -> None:
        """A plan put to the person. It replaces the one before."""
        if turn := self._touch():
            turn.proposal = plan.strip()
            turn.has_spoken |= bool(turn.proposal)

    def work(self) -> None:
        """The agent goes on, so what it has just said was narration."""
        if turn := self._touch():
            turn.draft, turn.ended = "", False

    def confirm(self) -> None:
        """What the agent has just said was a final reply, whatever follows."""
        if self._open and self._open.draft:
            self.end()

    def end(self) -> None:
        if turn := self._open:
            turn.answers, turn.draft = turn.replies(), ""
            turn.ended = turn.changed = True

    def interrupt(self) -> None:
        if turn := self._open:
            turn.draft = ""
            turn.calls.abandon(turn.active_at)
            self.end()

    def command(self, text: object, folder: object = None) -> list[ToolEvent]:
        """The event for a shell command. One run outside the turn's folder says so with `cd`."""
        command, place = text_of(text), text_of(folder)
        if not command:
            return []
        home = self._open.head.cwd if self._open else None
        if place not in ("", ".", home) and not _ABSOLUTE_CD.match(command):
            command = f"cd {shlex.quote(place)} && {command}"
        return [Command(command)]

    def knows_call(self, call_id: str) -> bool:
        return self._open is not None and call_id in self._open.calls

    def call(self, call_id: str, events: list[ToolEvent], since: int | None = None) -> None:
        """`since` is when it started, for a host that reports a call only afterwards."""
        if turn := self._touch():
            plausible = since is not None and turn.head.started_at <= since <= turn.active_at
            turn.calls.start(call_id, events, since if since and plausible else turn.active_at)

    def result(self, call_id: str, ok: bool, exit_code: int | None = None) -> None:
        if turn := self._touch():
            turn.calls.finish(call_id, ok, exit_code, turn.active_at)

    def began(self, turn_id: str) -> bool:
        return any(head.turn == turn_id for _, head in self._history)

    def rewind(self, anchor: str) -> bool:
        """Undo the latest turn that has this anchor, and all after it. False if none has."""
        if not any(anchor in anchors for anchors, _ in self._history):
            return False
        self._open = None
        while True:
            anchors, head = self._history.pop()
            self._retract(head)
            if anchor in anchors:
                return True

    def take(self, at_end: bool) -> tuple[list[Turn], list[Turn]]:
        turns, retracted = list(self._closed.values()), self._retracted
        self._closed, self._retracted = {}, []
        if at_end and self._open and self._open.changed and self._open.is_worth_keeping:
            self._open.changed = False
            turns.append(self._open.as_turn())
        return turns, retracted

    def _touch(self) -> _OpenTurn | None:
        if turn := self._open:
            turn.changed, turn.active_at = True, max(turn.active_at, self.now)
            turn.head.cwd = turn.head.cwd or self.cwd
            turn.head.branch, turn.head.model = self.branch, self.model
        return turn

    def _close(self) -> None:
        if turn := self._open:
            turn.calls.abandon(turn.active_at)
            turn.ended = True
            if turn.is_worth_keeping:
                self._closed[turn.head.turn] = turn.as_turn()

    def _retract(self, head: Turn) -> None:
        self._closed.pop(head.turn, None)
        self._retracted.append(head)


class ConversationReader(Reader):
    """A reader that only has to say what each line means."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.conversation = Conversation(self.host, path.stem)
        self._skipped = 0

    @abstractmethod
    def read(self, line: bytes) -> None:
        """Raises ValueError for a damaged line or an unknown record."""

    def feed(self, line: bytes) -> None:
        if line and not line.isspace():
            try:
                self.read(line)
            except ValueError:
                self._skipped += 1

    def take(self, at_end: bool) -> Batch:
        skipped, self._skipped = self._skipped, 0
        return Batch(*self.conversation.take(at_end), skipped)
