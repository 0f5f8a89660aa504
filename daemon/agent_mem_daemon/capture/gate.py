"""The one place where text is admitted, whether it is a turn's, a summary's or an act's.

`screen` needs only the settings, so a worker process can run it. `Gate` adds what the store
remembers by hash: forgotten words, and those that were marked private.
"""

import os
import re
from functools import cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from agent_mem_daemon import words
from agent_mem_daemon.capture.cleaning import clean_act, clean_turn
from agent_mem_daemon.config import CaptureConfig
from agent_mem_daemon.derivation.checks.output import is_check_or_commit
from agent_mem_daemon.model.acts import AnyBody, map_body_text
from agent_mem_daemon.model.turns import Command, Edit, Plan, ToolEvent, Turn, map_text, texts
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.erasing import erased_words
from agent_mem_daemon.store.erasing.erased_words import ErasedWords
from agent_mem_daemon.store.search import documents
from agent_mem_daemon.store.tables import erasures, turns
from agent_mem_protocol.redaction import private_phrases
from agent_mem_protocol.repository import is_excluded

NOT_KEPT = "[not kept: capture was paused]"
_LEFT_OUT = "[not kept: it was written in an excluded folder]"
_PATH = re.compile(r"(?<![\w.:/])(?:~|\.\.|[A-Za-z]:)?[/\\][^\s'\";|&()<>]+")


class Screened(NamedTuple):
    turn: Turn  # Cleaned. Without any text if it began in a pause.
    is_paused: bool = False
    hides_part: bool = False  # Some text was left out, so summaries must not be kept.
    private: tuple[str, ...] = ()  # Phrases marked <private>. Only their hashes are stored.
    text_terms: str = ""


def screen(turn: Turn, config: CaptureConfig, with_terms: bool = False) -> Screened:
    if config.is_paused_at(turn.started_at):
        return Screened(without_text(turn), is_paused=True, hides_part=True)
    shown = _outside_pauses(turn, config) if config.pauses else turn
    shown = _outside_exclusions(shown, config.exclude) if config.exclude else shown
    private = tuple(
        each for each in private_phrases(turn.user) if words.content_terms(each, strict=True)
    )
    cleaned = clean_turn(shown)
    text_terms = documents.of_text(cleaned) if with_terms else ""
    return Screened(cleaned, False, shown is not turn, private, text_terms)


def without_text(turn: Turn) -> Turn:
    bare = replace(turn, later_prompts=[], remarks=[], events=[])
    return map_text(bare, lambda _: "")


def _outside_pauses(turn: Turn, config: CaptureConfig) -> Turn:
    """The turn without what happened in a pause, or all after it if the user typed in it."""
    starts = (int(pause.start.timestamp() * 1000) for pause in config.pauses)
    first = min((at for at in starts if turn.started_at < at <= turn.active_at), default=None)
    if first is None:
        return turn
    typed = [prompt for prompt in turn.later_prompts if config.is_paused_at(prompt.at)]
    user = turn.user
    for prompt in typed:
        user = "".join(user.rpartition(prompt.text)[::2])

    def is_hidden(at: int) -> bool:
        return at >= first if typed else config.is_paused_at(at)

    # A plan has no time of its own, so it goes by the next event's.
    at, events = turn.active_at, []
    for event in reversed(turn.events):
        at = at if isinstance(event, Plan) else event.at or at
        is_check = isinstance(event, Command) and is_check_or_commit(event.command)
        if not (config.is_paused_at(at) if is_check else is_hidden(at)):
            events.append(event)
    ends_hidden = is_hidden(turn.active_at)
    return replace(
        turn,
        user=user,
        reply=NOT_KEPT if ends_hidden and turn.reply else turn.reply,
        proposal="" if ends_hidden else turn.proposal,
        remarks=[remark for remark in turn.remarks if not is_hidden(remark.at)],
        events=events[::-1],
    )


def _outside_exclusions(turn: Turn, excluded: list[str]) -> Turn:
    """Without the commands and edits that reached into an excluded folder.

    If the agent moved there, without all that it said from then on.
    """

    @cache
    def is_inside(path: str) -> bool:
        whole = os.path.join(turn.cwd or os.sep, os.path.expanduser(path))
        return "\0" not in whole and is_excluded(whole, excluded)

    def reaches_in(event: ToolEvent) -> bool:
        if isinstance(event, Edit):
            return is_inside(os.path.dirname(event.path))
        return isinstance(event, Command) and any(map(is_inside, _PATH.findall(event.command)[:20]))

    events = [event for event in turn.events if not reaches_in(event)]
    if len(events) == len(turn.events):
        return turn
    moves = (c for c in turn.commands if c.command.startswith("cd "))
    moved = next((c for c in moves if any(map(is_inside, _PATH.findall(c.command)[:1]))), None)
    if not moved:
        return replace(turn, events=events)
    before = [remark for remark in turn.remarks if remark.at < (moved.at or 0)]
    return replace(turn, events=events, remarks=before, proposal="", reply=turn.reply and _LEFT_OUT)


class Gate:
    """Blanks forgotten and private words in turns and acts. Make one for each transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._erased = cache(partial(erased_words.of_scope, store))

    def turn(self, screened: Screened, project_id: int) -> Turn:
        """The turn with erased words blanked, except those that the user has since typed again."""
        turn = screened.turn
        private_scope = erased_words.private_in(turn.runtime, turn.session)
        for phrase in screened.private:
            erased_words.record(self._store, private_scope, project_id, phrase, turn.started_at)
        if screened.private:
            self._erased.cache_clear()
        if not (present := _repeated(turn, self._in_force(turn))):
            return turn
        # Spare words that the stored turn already has: an imported erasure does not remove them.
        known = turns.find(self._store, turn, project_id)
        found = ErasedWords(present).found_in
        present -= {e for text in (texts(known.turn) if known else ()) for e, _, _ in found(text)}
        return _without(turn, present)

    def synced_turn(self, turn: Turn) -> Turn:
        """Blanks another machine's turn, by the erasures made before its last activity."""
        earlier = [erasure for erasure in self._in_force(turn) if erasure.at <= turn.active_at]
        return _without(turn, _repeated(turn, earlier))

    def act(self, body: AnyBody, turn: Turn | None = None, at: int | None = None) -> AnyBody:
        """`turn` is the one that an agent writes it in. `at` is when the user typed it."""
        erased = self._in_force(turn) if turn else self._erased(erased_words.EVERYWHERE)
        erased = [erasure for erasure in erased if at is None or at <= erasure.at]
        body = clean_act(body)
        return map_body_text(body, ErasedWords(erased).blanked) if erased else body

    def _in_force(self, turn: Turn) -> list[erasures.Erasure]:
        private = self._erased(erased_words.private_in(turn.runtime, turn.session))
        return [
            *self._erased(erased_words.EVERYWHERE),
            *self._erased(erased_words.of_session(turn.runtime, turn.session)),
            *(erasure for erasure in private if erasure.at <= turn.started_at),
        ]

    def hides(self, turn: Turn, config: CaptureConfig) -> bool:
        """Whether what an agent writes in this turn would retell what is not kept."""
        return config.is_paused_at(turn.started_at) or erasures.is_gone(
            self._store, turns.key_of(turn)
        )


def _repeated(turn: Turn, erased: list[erasures.Erasure]) -> set[erasures.Erasure]:
    if not erased:
        return set()
    found = ErasedWords(erased).found_in
    private_scope = erased_words.private_in(turn.runtime, turn.session)
    return {erasure for text in texts(turn) for erasure, _, _ in found(text)} - {
        erasure
        for erasure, _, _ in found(turn.user)
        if erasure.key != private_scope and erasure.at < turn.started_at
    }


def _without(turn: Turn, erased: set[erasures.Erasure]) -> Turn:
    if not erased:
        return turn
    blanked = map_text(turn, ErasedWords(erased).blanked)
    blanked.events = [*map(_still_a_check, turn.events, blanked.events)]
    return turn if blanked == turn else blanked


def _still_a_check(event: ToolEvent, blanked: ToolEvent) -> ToolEvent:
    """The blanked event, unless blanking would hide a check, as forgetting "run pytest" would."""
    if event == blanked or not (isinstance(event, Command) and isinstance(blanked, Command)):
        return blanked
    is_lost = is_check_or_commit(event.command) and not is_check_or_commit(blanked.command)
    return event if is_lost else blanked
