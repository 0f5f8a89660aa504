"""The turns of one transcript, built from what any host's records mean."""

import json
import re
import shlex
from abc import abstractmethod
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from agent_mem_daemon import clock
from agent_mem_daemon.hosts.reading.base import Batch, Reader
from agent_mem_daemon.hosts.reading.calls import Calls, Output, text_of
from agent_mem_daemon.hosts.reading.open_turn import OpenTurn
from agent_mem_daemon.model.markup import is_from_hook
from agent_mem_daemon.model.turns import Command, Ending, Remark, ToolEvent, Turn, Voice
from agent_mem_protocol.errors import Refusal

REWIND_REACH = 2000  # Turns.
ATTACHMENT = "[an image or a file]"  # Stands for a prompt without words.

_LIMIT = re.compile(
    r"\b429\b|quota|(?:rate|usage|session|weekly|spend\w*)[ _-]?limit|hit your .{0,20}limit"
    r"|limit (?:reached|exceeded)|resource[ _]exhausted|credit balance|out of extra usage"
    r"|too many requests",
    re.IGNORECASE,
)
# How hosts open a prompt that they wrote around an agent's plan.
_CARRIES_A_PLAN = re.compile(
    r"(?:PLEASE IMPLEMENT THIS PLAN:|Implement the following plan:(?=\s+#)"
    r"|A previous agent produced the plan below[^\n]*)\s+"
)
_RUNNING_KEPT = 32
_RESTORABLE = 50  # Turns.
_ABSOLUTE_CD = re.compile(r"""cd\s+["']?(?:[/~]|[A-Za-z]:)""")


class Conversation:
    """A reader sets the public attributes as it learns them, then reports what happened."""

    def __init__(self, host: str, session: str) -> None:
        self.session = session
        self.cwd: str | None = None
        self.branch: str | None = None
        self.model: str | None = None
        self.delegated = False
        self.voice: Voice = "person"
        self.turn_is_unique = False
        self.now = 0
        self._host = host
        self._open: OpenTurn | None = None
        self._closed: dict[str, Turn] = {}
        self._retracted: list[Turn] = []
        self._restored: list[Turn] = []
        self._resent: list[tuple[Turn, Turn]] = []
        self._running: dict[str, Command] = {}  # Checks that earlier turns left running.
        self._options: set[str] = set()  # Of the latest questions.
        self._summary = ""  # One that came before any turn.
        self._early_commands = Calls()  # The person's, from before any turn.
        self._latest: deque[Turn] = deque(maxlen=_RESTORABLE)
        self._undone: deque[list[tuple[Collection[str], Turn]]] = deque(maxlen=_RESTORABLE)
        self._history: deque[tuple[Collection[str], Turn]] = deque(maxlen=REWIND_REACH)

    @property
    def started_at(self) -> int | None:
        """When the open turn began, or None if there is none."""
        return self._open.head.started_at if self._open else None

    @property
    def turn_id(self) -> str:
        return self._open.head.turn if self._open else ""

    @property
    def draft(self) -> str:
        return self._open.draft if self._open else ""

    @property
    def is_unanswered(self) -> bool:
        """The agent has not yet said or done anything in the open turn."""
        return self._open is not None and self._open.is_untouched

    def set_time(self, timestamp: str | None) -> None:
        """A record without a usable time happened when the one before it did."""
        try:
            self.now = clock.parse(timestamp or "")
        except Refusal:
            return

    def begin(self, turn_id: str, text: str, anchors: Collection[str] = ()) -> None:
        """Start a turn. A later rewind to one of its `anchors` undoes it and all that follow."""
        if not self.now or not turn_id:
            raise ValueError("a turn needs a time and an id")
        text = "" if self.delegated else text.strip()
        earlier = self._open
        if earlier and earlier.head.turn == turn_id:
            return
        if earlier and is_from_hook(text):
            self.confirm()
            return
        at = active_at = self.now
        if earlier and at < earlier.active_at and not self.began(turn_id):
            # The clock was set back. The transcript's order is what counts.
            active_at = earlier.active_at
            at = at if at >= earlier.head.started_at else (active_at := active_at + 1)
        head = Turn(
            runtime=self._host,
            session=self.session,
            turn=turn_id,
            started_at=at,
            active_at=active_at,
            cwd=self.cwd,
            branch=self.branch,
            model=self.model,
            voice=self.voice,
            delegated=self.delegated,
            turn_is_unique=self.turn_is_unique,
        )
        self._close()
        plan = text[carried.end() :] if (carried := _CARRIES_A_PLAN.match(text)) else ""
        text = "" if plan else text
        self._open = OpenTurn(head, active_at, [text], proposal=plan, summary=self._summary)
        self._open.has_spoken = bool(plan)
        self._open.calls, self._early_commands = self._early_commands, Calls()
        self._summary = ""
        self._history.append((anchors, head))
        if earlier and earlier.is_resent_as(text):
            self._retract(earlier.head)
            self._resent.append((earlier.head, head))
            # What the first attempt did has still happened.
            self._open.calls, self._open.remarks = earlier.calls, earlier.remarks
            self._open.summary = earlier.summary

    def add_prompt(self, text: str) -> None:
        """Words that the person sent while the agent was working."""
        text = text.strip()
        if text and not self.delegated and (turn := self._touch()) and text != turn.prompts[-1]:
            turn.prompts.append(text)
            turn.later_prompts.append(Remark(text, turn.active_at))

    def ask(self, questions: Iterable[tuple[str, list[str]]]) -> None:
        """The host's question tool awaits the person. Each question comes with its options."""
        asked = list(questions)
        self._options = {option for _, options in asked for option in options} or self._options
        lines = [" ".join([text, *(f"[{o}]" for o in options)]) for text, options in asked]
        if lines and (turn := self._touch()):
            turn.question, turn.ending, turn.has_spoken = "\n".join(lines), "question", True

    def answer(self, answers: Iterable[tuple[str, str]]) -> None:
        """The agent wrote the question and its options, so those are quoted and bracketed."""
        self.work()
        pairs = ((" ".join(question.split()), text) for question, text in answers if text)
        self.add_prompt("\n\n".join(f"> {asked}\n{self._marked(text)}" for asked, text in pairs))

    def _marked(self, answer: str) -> str:
        return "\n".join(
            f"[{row}]" if row in self._options or self._options >= {*row.split(", ")} else row
            for row in answer.split("\n")
        )

    def say(self, text: str) -> None:
        """Text that is the final reply unless the agent goes on. No text withdraws the last."""
        if turn := self._touch():
            turn.draft = text.strip()
            turn.has_spoken |= bool(turn.draft)

    def remark(self, text: str) -> None:
        """Text that is known not to be the final reply."""
        if turn := self._touch():
            turn.go_on()
            turn.remark(text.strip())

    def propose(self, plan: str, awaits_answer: bool = False) -> None:
        """A plan put to the person. It replaces the one before."""
        if turn := self._touch():
            turn.proposal = plan.strip()
            turn.has_spoken |= bool(turn.proposal)
            if awaits_answer and turn.proposal:
                turn.ending = "plan"

    def summarise(self, summary: str) -> None:
        """The host's own summary, from a compaction."""
        if not (summary := summary.strip()):
            return
        if self._open:
            self._open.summary, self._open.changed = summary, True
        else:
            self._summary = summary

    def work(self) -> None:
        if turn := self._touch():
            turn.go_on()

    def confirm(self) -> None:
        """What the agent has just said was a final reply, whatever follows."""
        if self._open and self._open.draft:
            self.end()

    def end(self, ending: Ending | None = None, detail: str = "") -> None:
        if turn := self._open:
            turn.keep_draft()
            turn.ended = turn.changed = True
            if ending:
                turn.ending, turn.ending_detail = ending, detail

    def interrupt(self) -> None:
        """A plan that the person leaves this way is still waiting for them."""
        if turn := self._open:
            self._cut_off("plan" if turn.ending == "plan" else "interrupted")

    def fail(self, message: str, is_limit: bool = False) -> None:
        """The model could not be reached. The host may yet try again, and the turn go on."""
        self._touch()
        self._cut_off("limit" if is_limit or _LIMIT.search(message) else "error", message.strip())

    def _cut_off(self, ending: Ending, detail: str = "") -> None:
        if turn := self._open:
            turn.go_on()
            turn.calls.abandon(turn.active_at)
            self.end(ending, detail)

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
        return call_id in self._running or (self._open is not None and call_id in self._open.calls)

    def call(self, call_id: str, events: list[ToolEvent], since: int | None = None) -> None:
        """`since` is when it started, for a host that reports a call only afterwards."""
        if turn := self._touch():
            plausible = since is not None and turn.head.started_at <= since <= turn.active_at
            turn.calls.start(call_id, events, since if since and plausible else turn.active_at)

    def result(
        self, call_id: str, ok: bool, exit_code: int | None = None, output: Output | None = None
    ) -> None:
        if turn := self._touch():
            if call_id not in turn.calls and (late := self._running.pop(call_id, None)):
                turn.calls.start(call_id, [late], late.at or turn.active_at)
            turn.calls.finish(call_id, ok, exit_code, turn.active_at, output)

    def users_command(
        self, text: str, exit_code: int | None, output: str, has_ended: bool = False
    ) -> None:
        """A command that the person ran with `!`. It joins the turn, whose ending stays.

        With `has_ended` and no exit code, the output alone says whether a check passed.
        """
        turn = self._touch()
        calls, at = (turn.calls, turn.active_at) if turn else (self._early_commands, self.now)
        call_id = f"!{len(calls.events)}"
        calls.start(call_id, self.command(text, self.cwd if turn else None), at, has_ended)
        calls.finish(call_id, True, exit_code, at, lambda: output)

    def began(self, turn_id: str) -> bool:
        return any(head.turn == turn_id for _, head in self._history)

    def rewind(self, anchor: str) -> bool:
        """Undo the latest turn that has this anchor, and all after it. False if none has."""
        if not any(anchor in anchors for anchors, _ in self._history):
            return False
        self._close()
        self._open = None
        whole = {turn.turn: turn for turn in self._latest}
        undone: list[tuple[Collection[str], Turn]] = []
        self._undone.append(undone)
        while True:
            anchors, head = self._history.pop()
            self._retract(head)
            if head.turn in whole:
                undone.insert(0, (anchors, whole[head.turn]))
            if anchor in anchors:
                return True

    def restore(self, turn_id: str) -> None:
        """What seemed to undo this turn was no rewind, since the session goes on from it."""
        for undone in self._undone:
            if any(turn.turn == turn_id for _, turn in undone):
                self._history += undone
                self._closed |= {turn.turn: turn for _, turn in undone}
                self._retracted = [t for t in self._retracted if t.turn not in self._closed]
                self._restored += (turn for _, turn in undone)
                undone.clear()

    def take(self, at_end: bool) -> Batch:
        turns, retracted, restored = list(self._closed.values()), self._retracted, self._restored
        self._closed, self._retracted, self._restored = {}, [], []
        if at_end and self._open and self._open.changed and self._open.is_worth_keeping:
            self._open.changed = False
            turns.append(self._open.as_turn())
        resent, self._resent = self._resent, []
        return Batch(turns, retracted, 0, restored=restored, resent=resent)

    def _touch(self) -> OpenTurn | None:
        if turn := self._open:
            turn.changed, turn.active_at = True, max(turn.active_at, self.now)
            turn.head.cwd = turn.head.cwd or self.cwd
            turn.head.branch, turn.head.model = self.branch, self.model
        return turn

    def _close(self) -> None:
        if turn := self._open:
            turn.calls.abandon(turn.active_at)
            running = [*self._running.items(), *turn.calls.running().items()]
            self._running = dict(running[-_RUNNING_KEPT:])
            turn.ended = True
            if turn.is_worth_keeping:
                self._closed[turn.head.turn] = turn.as_turn()
                self._latest.append(self._closed[turn.head.turn])

    def _retract(self, head: Turn) -> None:
        self._closed.pop(head.turn, None)
        self._retracted.append(head)


class ConversationReader(Reader):
    """A reader that only has to say what each line means."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.conversation = Conversation(self.host, path.stem)
        self._skipped = 0

    @property
    def folder(self) -> str | None:
        return self.conversation.cwd

    @abstractmethod
    def read(self, line: bytes) -> None:
        """Raises ValueError for a damaged line or an unknown record."""

    def feed(self, line: bytes) -> None:
        if line and not line.isspace():
            try:
                self.read(line)
            except ValueError:
                glued = _glued_records(line)
                self._skipped += not glued
                for record in glued:
                    self.feed(record)

    def take(self, at_end: bool) -> Batch:
        skipped, self._skipped = self._skipped, 0
        return self.conversation.take(at_end)._replace(skipped=skipped)


def _glued_records(line: bytes) -> list[bytes]:
    """The whole records of a line that lost its newlines, if it has several."""
    if b"}{" not in line:
        return []
    text, start = line.decode(errors="replace").strip(), 0
    records: list[bytes] = []
    with suppress(ValueError, RecursionError):
        while start < len(text):
            end = json.JSONDecoder().raw_decode(text, start)[1]
            records.append(text[start:end].encode())
            start = end
    return records if len(records) > 1 else []
