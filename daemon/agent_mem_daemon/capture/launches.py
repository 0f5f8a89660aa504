"""Recognising a prompt that one agent gave another host from its shell, as with `claude -p`.

Most hosts record it just as they would a person's. The other agent's command gives it away,
whichever of the two transcripts is read first.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.checks.shell import Simple, simple_commands
from agent_mem_daemon.derivation.text.wording import wording_key
from agent_mem_daemon.hosts.registry import BY_PROGRAM
from agent_mem_daemon.model.turns import Turn
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import turns

# The longest delays from the command to the turn, by evidence. Approving it may take a while.
_WITH_ITS_WORDS = 30 * clock.MINUTE
_IF_HEADLESS = 5 * clock.MINUTE
_WITHOUT_A_SIGN = 20_000
_OPENING_CHARS = 60
_SHORTEST_OPENING = 8
_AFTER_NAME = re.compile(r"(-code|-cli|-ai)?([@.].*)?$")
_PROGRAM = re.compile(rf"(?<![\w.-])(?:{'|'.join(BY_PROGRAM)})(?:-code|-cli)?(?:@\S+)?\s")


class _Launch(NamedTuple):
    host: str
    at: int
    command: str
    is_headless: bool
    marks_headless: bool

    def started(self, store: Store, turn: Turn) -> bool:
        delay = turn.started_at - self.at
        if turn.runtime != self.host or not -turns.CLOCK_SLACK <= delay <= _WITH_ITS_WORDS:
            return False
        opening = wording_key(turn.user[:_OPENING_CHARS])
        if len(opening) >= _SHORTEST_OPENING and opening in wording_key(self.command):
            return True
        # The prompt came from a file or a pipe.
        if turn.voice == "script":
            return delay <= _IF_HEADLESS and self.is_headless
        if delay > _WITHOUT_A_SIGN or not self.is_headless or self.marks_headless:
            return False
        session = turns.of_host_session(store, turn.runtime, turn.session)
        return all(stored.turn.started_at >= turn.started_at for stored in session)


def _launches(turn: Turn) -> Iterator[_Launch]:
    for event in turn.commands:
        if not _PROGRAM.search(f"{event.command} "):
            continue
        for command in _with_inner(event.command):
            for words in (command.words, *command.pipe):
                names = [_AFTER_NAME.sub("", word.rpartition("/")[2]) for word in words]
                for place, host in enumerate(map(BY_PROGRAM.get, names)):
                    if host and (program := host.program):
                        options = {*words[place + 1 :]}
                        is_fed = words is not command.words and place == 0
                        is_headless = is_fed or not options.isdisjoint(program.headless_options)
                        at = event.at or turn.started_at
                        yield _Launch(
                            host.name, at, event.command, is_headless, program.marks_headless
                        )


def _with_inner(line: str) -> Iterator[Simple]:
    """The line's commands, with those inside a shell's script, as in `bash -lc '...'`."""
    for command in simple_commands(line, "unknown"):
        yield command
        for option, script in pairwise(command.words):
            if re.fullmatch("-[a-z]*c", option):
                yield from simple_commands(script, "unknown")


def with_voice(store: Store, turn: Turn) -> Turn:
    """The turn as an agent's run, if an agent is known to have started it."""
    if turn.delegated or turn.voice == "agent":
        return turn.as_agents_run() if turn.voice == "agent" else turn
    span = (turn.started_at - _WITH_ITS_WORDS, turn.started_at + turns.CLOCK_SLACK)
    for parent in turns.launching(store, turn.runtime, *span):
        if parent.turn.session != turn.session and any(
            launch.started(store, turn) for launch in _launches(parent.turn)
        ):
            return turn.as_agents_run()
    return turn


def note_launches(store: Store, parent: turns.StoredTurn) -> set[int]:
    """Refile the turns that this one's commands started. Returns their projects' ids."""
    changed = set()
    for launch in _launches(parent.turn):
        turns.note_launch(store, parent, launch.host, launch.at)
        span = (launch.at - turns.CLOCK_SLACK, launch.at + _WITH_ITS_WORDS)
        for stored in turns.begun_between(store, launch.host, *span):
            is_another = stored.session_id != parent.session_id and not stored.turn.elsewhere
            if is_another and launch.started(store, stored.turn):
                turns.rewrite(store, stored, stored._replace(turn=stored.turn.as_agents_run()))
                changed.add(stored.project_id)
    return changed
