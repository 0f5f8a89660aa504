"""Saying so when a project's latest commands come from a transcript that has no results."""

from collections.abc import Iterator

from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import sessions, turns

_LATEST_TURNS = 8


def missing_results(store: Store, project_id: int) -> Iterator[str]:
    for host in (host.name for host in HOSTS.values() if host.lacks_results):
        if sessions.has_host(store, project_id, host) and any(
            stored.turn.runtime == host and {c.exit_code for c in stored.turn.commands} == {None}
            for stored in turns.latest(store, project_id, _LATEST_TURNS, 0)
        ):
            yield (
                f"Cannot see the results of commands run in {host}, whose transcript has none:"
                " no run there counts as a pass"
            )
