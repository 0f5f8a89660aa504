"""The turn that a reader is in the middle of."""

from collections import deque
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from agent_mem_daemon.hosts.reading.calls import Calls
from agent_mem_daemon.model.turns import Ending, Remark, Turn

# When a turn goes on after a reply, one this long was a report and stays in front of the next.
# A shorter one ("Waiting for the build.") becomes a remark.
REPORT_CHARS = 300
_REMARKS_KEPT = 60


@dataclass(slots=True)
class OpenTurn:
    head: Turn  # Its identity, without text or events.
    active_at: int
    prompts: list[str]
    later_prompts: list[Remark] = field(default_factory=list)
    calls: Calls = field(default_factory=Calls)
    proposal: str = ""
    summary: str = ""
    remarks: deque[Remark] = field(default_factory=partial(deque, maxlen=_REMARKS_KEPT))
    answers: list[str] = field(default_factory=list)
    draft: str = ""  # The final reply, unless a tool call follows it.
    question: str = ""
    ending: Ending = "silence"  # If there is no draft, and nothing more comes.
    ending_detail: str = ""
    ended: bool = False
    changed: bool = True
    has_spoken: bool = False

    @property
    def is_worth_keeping(self) -> bool:
        """Once true it stays true, so narration that was taken for a reply is always corrected."""
        return self.has_spoken or any(self.prompts) or bool(self.calls.events)

    @property
    def is_untouched(self) -> bool:
        return not (self.has_spoken or self.calls.events)

    def remark(self, text: str) -> None:
        """Hosts write some messages twice, and some again as they grow."""
        if self.remarks and text.startswith(self.remarks[-1].text):
            self.remarks[-1] = Remark(text, self.remarks[-1].at)
        elif text:
            self.remarks.append(Remark(text, self.active_at))
        self.has_spoken |= bool(text)

    def go_on(self) -> None:
        """What the agent has just said was narration."""
        if self.draft and self.draft not in self.answers[-1:]:
            self.remark(self.draft)
        self.draft = self.question = self.ending_detail = ""
        self.ending, self.ended = "silence", False

    def keep_draft(self) -> None:
        if self.draft:
            self.ending = "reply"
            replies = self._replies(self.draft)
            for replaced in (answer for answer in self.answers if answer not in replies):
                self.remark(replaced)
            self.answers, self.draft = replies, ""

    def _replies(self, draft: str) -> list[str]:
        if draft in ("", *self.answers[-1:]):
            return self.answers
        return [*(answer for answer in self.answers if len(answer) >= REPORT_CHARS), draft]

    def as_turn(self) -> Turn:
        # "Now the tests:" announces a tool call that was never written.
        is_narration = self.draft.endswith((":", "：")) and bool(self.calls.events)
        draft = "" if is_narration else self.draft
        return replace(
            self.head,
            active_at=self.active_at,
            user="\n\n".join(filter(None, self.prompts)),
            later_prompts=[*self.later_prompts],
            reply="\n\n".join(filter(None, [*self._replies(draft), self.question])),
            proposal=self.proposal,
            remarks=[*self.remarks, *([Remark(self.draft, self.active_at)] * is_narration)],
            summary=self.summary,
            events=[*self.calls.events],
            ending="reply" if draft else self.ending,
            ending_detail="" if draft else self.ending_detail,
            ended=self.ended or bool(draft),
        )

    def is_resent_as(self, text: str) -> bool:
        if self.answers or self.draft or self.proposal or len(self.prompts) != 1:
            return False
        earlier = self.prompts[0]
        return bool(earlier) and text.startswith(earlier) and not text[len(earlier) :][:1].isalnum()
