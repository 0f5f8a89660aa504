"""Syncing one more turn as history grows, and how many files a year of that leaves."""

import json
import tempfile
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import corpus
from report import Row, time_ratio
from timing import interleave, timed

from agent_mem_bridge.client import Client

_SYNCS_A_DAY = 5


@contextmanager
def sending(user):
    """A client of the user's daemon, which syncs through a new folder."""
    user.run("agent-mem-daemon", "start")
    with tempfile.TemporaryDirectory(prefix="am-") as folder, Client(str(user.data)) as client:
        client.call("sync_setup", folder=folder)
        client.call("sync_now")
        yield client, Path(folder)


def store(client, event):
    event = {**event, "session_id": "later", "timestamp": datetime.now(UTC).isoformat()}
    settle(client, client.call("ingest", lines=[(1, json.dumps(event))])["project_ids"])


def settle(client, project_ids):
    while not client.call("settle", project_ids=project_ids)["settled"]:
        pass


def numbered(count, project):
    events = corpus.events(count, project, seed=1)
    return ({**event, "turn_id": number} for number, event in enumerate(events))


def pair(bench, history, stack):
    """Gives a function that stores a turn on one machine, and times its way to the other."""
    user, other = (stack.enter_context(bench.user_with(history)) for _ in range(2))
    sender, folder = stack.enter_context(sending(user))
    other.run("agent-mem-daemon", "start")
    receiver = stack.enter_context(Client(str(other.data)))
    key = user.run("agent-mem", "sync", "key").stdout
    receiver.call("sync_join", folder=str(folder), key=key)
    assert receiver.call("sync_now") == {"sent": 0, "received": 0}, "both have the history"
    events = numbered(1000, history.project)

    def one_more():
        for event in events:
            store(sender, event)
            sending_seconds, sent = timed(sender.call, "sync_now")
            receiving_seconds, received = timed(receiver.call, "sync_now")
            if sent["sent"] == received["received"] == 1:  # Else a daemon's own round had it.
                return sending_seconds + receiving_seconds
        raise AssertionError("no turn arrived")

    return one_more, folder


def measure(bench):
    yield from as_history_grows(bench)
    yield from after_a_year(bench)


def as_history_grows(bench):
    sizes = bench.scale.turns // 10, bench.scale.turns * 10
    histories = [bench.history(turns) for turns in sizes]
    with ExitStack() as stack:
        (small, _), (large, folder) = (pair(bench, h, stack) for h in histories)
        yield files_row(f"Sync: files for {sizes[1]:,} turns", folder)
        times = interleave({"large": large, "small": small}, bench.scale.rounds).values()
    title = f"Sync: one more turn, with {sizes[1]:,} over {sizes[0]:,}"
    yield time_ratio(title, *times, at_most=2)


def after_a_year(bench):
    days = min(365, bench.scale.turns // 10)
    with bench.user() as user, sending(user) as (client, folder):
        for event in numbered(days * _SYNCS_A_DAY, user.project("shop")):
            store(client, event)
            client.call("sync_now")
        yield files_row(f"Sync: files after {days} days of {_SYNCS_A_DAY} syncs", folder)


def files_row(name, folder):
    sizes = [path.stat().st_size for path in folder.glob("*/*.seg")]
    return Row(name, len(sizes), "", basis=f"{sum(sizes) / 1e6:.1f} MB in all")
