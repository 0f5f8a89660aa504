"""The story as lines: who said what, in time order."""

from collections.abc import Iterator

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.model.items import clip
from agent_mem_daemon.store.tables.turns import StoredTurn
from agent_mem_daemon.views.handoff.fitting import Line
from agent_mem_daemon.views.handoff.quoting import Piece, TextKind, masked, pieces
from agent_mem_daemon.views.handoff.story import Story, Thread, work_status_of
from agent_mem_daemon.views.masking import Mask

_REMARKS_TOLD = 25
_SESSIONS_LISTED = 3
_SHORTEST_PASTE = 20
_IN_SHORT = 200


def day(at: int) -> str:
    return clock.date(at)[5:]


def prompt_author(stored: StoredTurn) -> str:
    return "user" if stored.turn.voice == "person" else "script"


def opening(stored: StoredTurn, text: str, limit: int, mask: Mask) -> str:
    """How a request or a reply starts."""
    first = masked(pieces(text[:2000], "request")[:3], mask, stored.id)
    typed = " ".join(piece.text for piece in first if not piece.is_pasted).strip()
    pasted = " ".join(piece.text for piece in first if piece.is_pasted).strip()
    if pasted and (room := limit - len(typed) - len(" [pasted: ]")) >= _SHORTEST_PASTE:
        return f"{clip(typed)} [pasted: {clip(pasted, room)}]".strip()
    return clip(typed, limit)


def request_of(stored: StoredTurn, limit: int, mask: Mask) -> str:
    """The start of the turn's request, or of its plan if the prompt only approves that."""
    turn = stored.turn
    if turn.proposal and prompts.is_nudge(turn.user):
        return opening(stored, prompts.opening(turn.proposal), limit, mask)
    return opening(stored, turn.user, limit, mask)


class StoryLines:
    def __init__(self, story: Story, mask: Mask) -> None:
        self._story, self._mask = story, mask

    def lines(self) -> list[Line]:
        story = self._story
        found = []
        if story.first:
            found += self._request(story.first, "First request", 1.0)
            found += self._quote(
                story.first, "Its plan, agent", story.first.turn.proposal, "document", 0.4
            )
        # "Yes" and "carry on" ask for nothing, so the turn before them counts as the last too.
        distances, distance = [], 0
        for stored in reversed(story.turns):
            distances.append(distance)
            distance += not (prompts.is_nudge(stored.turn.user) and not stored.turn.proposal)
        summarised = next((s for s in reversed(story.turns) if s.turn.summary), None)
        proposed = next((s for s in reversed(story.turns) if s.turn.proposal), None)
        for number, (stored, distance) in enumerate(zip(story.turns, distances[::-1], strict=True)):
            turn, is_last = stored.turn, stored is story.last
            age = len(story.turns) - 1 - number
            if is_last:
                found += self._request(stored, "Last request", 3, is_essential=True)
            elif not (prompts.is_nudge(turn.user) and age > 2):
                is_first = number == 0 and not story.first
                weight = 2.5 if not distance else max(1.5 / distance**0.6, 1.0 * is_first)
                found += self._request(stored, "Earlier", weight, is_essential=not distance)
            if stored is proposed:
                weight = 4 if turn.how_it_ended == "plan" and is_last else 2 / (1 + distance / 2)
                found += self._quote(
                    stored, "Proposed plan, agent", turn.proposal, "document", weight
                )
            if stored is summarised:
                found += self._quote(
                    stored, "Host's summary", turn.summary, "document", 0.9 / (1 + age / 3)
                )
            found += (
                self._last_words(stored) if is_last else self._earlier_words(stored, age, distance)
            )
        return found

    def in_short(self) -> list[Line]:
        """For a caller who has another task: what was asked, and the last that was said."""
        last = self._story.last
        lines = self._request(self._story.asking_turn, "Last request", 3, is_essential=True)
        for line in (*lines, *(words := self._last_words(last)[-1:])):
            line.most = _IN_SHORT
        return lines + words

    def _quote(
        self, stored: StoredTurn, title: str, text: str, text_kind: TextKind, weight: float
    ) -> list[Line]:
        return self._line(stored, title, list(pieces(text, text_kind)), weight)

    def _line(
        self, stored: StoredTurn, title: str, found: list[Piece], weight: float
    ) -> list[Line]:
        shown = masked(found, self._mask, stored.id)
        at = stored.turn.started_at
        is_other_day = clock.date(at) != clock.date(self._story.last.turn.active_at)
        date = f" ({day(at)})" if is_other_day else ""
        line = Line(f"{title} #{stored.id}{date}:", shown, weight, source_id=stored.id)
        return [line] if shown else []

    def _request(
        self, stored: StoredTurn, title: str, weight: float, is_essential: bool = False
    ) -> list[Line]:
        lines = self._quote(
            stored, f"{title}, {prompt_author(stored)}", stored.turn.user, "request", weight
        )
        for line in lines:
            line.is_essential = is_essential
        return lines

    def _earlier_words(self, stored: StoredTurn, age: int, distance: int) -> list[Line]:
        turn, last = stored.turn, self._story.last.turn
        weight = 1.5 / age**1.3
        is_needed = not distance or prompts.points_back(last.user)
        if age == 1 and (is_needed or len(last.text("remarks") + last.reply) < 300):
            weight = 3
        if turn.is_cut_off and turn.remarks:
            return self._line(stored, "Earlier, before a cut, agent", _remarks(stored), weight)
        return self._quote(stored, "Earlier, agent", turn.reply, "reply", weight)

    def _last_words(self, stored: StoredTurn) -> list[Line]:
        turn = stored.turn
        if not turn.is_cut_off:
            title = "Asked, agent" if turn.how_it_ended == "question" else "Last reply, agent"
            weight = 3 if turn.how_it_ended != "reply" or len(turn.reply) < 300 else 0.7
            on_the_way = self._line(stored, "On the way, agent", _remarks(stored), weight)
            return on_the_way + self._quote(stored, title, turn.reply, "reply", 6)
        found = self._quote(stored, "Earlier in this turn, agent", turn.reply, "reply", 2.5)
        for helper in reversed([h for h in self._story.delegated if h.turn.reply][:2]):
            found += self._quote(helper, "Sub-agent", helper.turn.reply, "reply", 0.7)
        return found + self._line(stored, "Before the cut, agent", _remarks(stored), 6)

    def sessions(self) -> Iterator[Line]:
        """One entry for each other session."""
        story = self._story
        for title, threads, weight in (
            ("Meanwhile:", story.later, 2.0),
            ("Earlier sessions:", story.earlier[:_SESSIONS_LISTED], 0.35),
        ):
            entries = [entry for thread in threads if (entry := self._entry(thread))]
            if entries:
                listed = [entry._replace(worth=-number) for number, entry in enumerate(entries)]
                yield Line(title, listed, weight, separator=" | ")

    def _entry(self, thread: Thread) -> Piece | None:
        asked = [s for s in thread.turns if not prompts.is_nudge(s.turn.user)] or thread.turns
        stored = asked[-1] if thread.is_left_open else asked[0]
        request = request_of(stored, 100, self._mask)
        if not request:
            return None
        last = thread.last.turn
        is_settled = last.is_cut_off and not thread.is_left_open
        work_status: str = "finished" if is_settled else work_status_of(last)
        if not last.ended and thread in self._story.later:
            work_status = "still running"
        elif thread in self._story.later and (
            reply := opening(thread.last, prompts.opening(last.reply), 160, self._mask)
        ):
            work_status += f': "{reply}"'
        text = f'{day(last.active_at)} {last.runtime} #{stored.id} "{request}" ({work_status})'
        return Piece(text, 0, id=stored.id)


def _remarks(stored: StoredTurn) -> list[Piece]:
    """The turn's remarks as pieces. The latest rank highest, as they say where the work stood."""
    remarks = stored.turn.remarks[-_REMARKS_TOLD:]
    found: list[Piece] = []
    for number, remark in enumerate(remarks):
        age, start = len(remarks) - 1 - number, len(found)
        for piece in pieces(remark.text, "remark"):
            # Every remark has a first and a last sentence, so those count for less here.
            worth = min(piece.worth, 2 + (piece.worth - 2) / 4) + 5 / (1 + age) - age / 12
            under = None if piece.under is None else piece.under + start
            found.append(piece._replace(worth=worth, under=under))
    return found
