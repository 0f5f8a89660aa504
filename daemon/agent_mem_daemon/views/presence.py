"""Who is at work in a project right now: the caller, and any session beside it."""

from typing import NamedTuple

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.hosts.registry import HOST_NAMES
from agent_mem_daemon.store.tables.turns import StoredTurn

_STILL_WARM = 2 * clock.MINUTE


class Presence(NamedTuple):
    own: StoredTurn | None = None
    parallel: tuple[StoredTurn, ...] = ()
    silent: tuple[StoredTurn, ...] = ()  # Taken to be cut off, though they may still be running.
    is_certain: bool = False  # Whether the caller named its host.
    is_onlooker: bool = False  # The caller is a person who watches `own`, not its agent.

    @property
    def key(self) -> tuple[object, ...]:
        groups = ([self.own] if self.own else [], self.parallel, self.silent)
        return (
            self.is_certain,
            self.is_onlooker,
            *(tuple(stored.id for stored in group) for group in groups),
        )

    def is_running(self, turn_id: int | None) -> bool:
        return any(stored and stored.id == turn_id for stored in (self.own, *self.parallel))

    def is_beside(self, session_id: int | None) -> bool:
        return any(stored.session_id == session_id for stored in self.parallel)


def presence(
    in_progress: list[StoredTurn], host: str | None, now: int, session: str | None = None
) -> Presence:
    """Unless its session is known, the caller's turn is its host's latest active one."""
    here = [stored for stored in in_progress if not stored.turn.elsewhere]
    candidates = [stored for stored in here if host in (None, stored.turn.runtime)]
    candidates = [stored for stored in candidates if stored.turn.session == session] or candidates
    if not candidates and host not in HOST_NAMES:
        # An agent that reports its own turns may give its MCP client any name.
        candidates = [s for s in here if s.origin == "event" or _only_says_go_on(s)]
        host = None
    own = max(candidates, key=lambda stored: (stored.turn.active_at, stored.order), default=None)
    others = [stored for stored in in_progress if stored is not own]
    if not own:
        return Presence(silent=tuple(others))
    since = own.turn.started_at
    if not prompts.takes_over(own.turn.user):
        since = min(since, now - _STILL_WARM)
    parallel = tuple(stored for stored in others if stored.turn.active_at > since)
    silent = tuple(stored for stored in others if stored.turn.active_at <= since)
    return Presence(own, parallel, silent, is_certain=host is not None)


def _only_says_go_on(stored: StoredTurn) -> bool:
    return prompts.is_carry_on(stored.turn.user) and not stored.turn.events
