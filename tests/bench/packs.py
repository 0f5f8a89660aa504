"""The context pack: cached, unchanged, fresh after a new turn, and first after a restart."""

from datetime import UTC, datetime
from functools import partial

import corpus
from report import Row, time_ratio
from search import PeerSearcher
from timing import interleave, seconds, timed

PACK = "mem_context_pack"


def measure(bench):
    with bench.both_sizes() as stands:
        yield from _cached(bench, *stands[0])
        fresh = {history: fresh_packs(history, user, agent) for history, user, agent in stands}
        small, large = interleave(fresh, bench.scale.rounds, burst=1).values()
        yield time_ratio("Fresh pack: cost of ten times the history", large, small, at_most=2)
        briefs = {stand[0]: fresh_packs(*stand, with_task=True) for stand in stands}
        small, large = interleave(briefs, bench.scale.rounds, burst=1).values()
        yield time_ratio("Fresh brief: cost of ten times the history", large, small, at_most=2)
        yield from _shared(bench, *stands[0])
        first = {stand[0]: partial(first_pack, *stand[1:]) for stand in stands}
        small, large = interleave(first, max(1, bench.scale.rounds // 4), burst=1).values()
        yield time_ratio("First pack after a restart: cost of ten times the history", large, small)


def fresh_packs(history, user, agent, with_task=False):
    """A contender that stores a new turn, then times the pack that must reflect it."""
    events = corpus.events(10_000, history.project, seed=1 + with_task)
    tasks = corpus.events(10_000, history.project, seed=3)

    def attempt():
        user.ingest({**next(events), "timestamp": datetime.now(UTC).isoformat()})
        return seconds(agent.call, PACK, focus=next(tasks)["input_messages"][0] * with_task)

    return attempt


def first_pack(user, agent):
    user.run("agent-mem-daemon", "restart")
    agent.request("tools/list")  # The bridge reconnects, which is not the pack's cost.
    return seconds(agent.call, PACK)


def _cached(bench, history, user, agent):
    known = agent.call(PACK)["pack_hash"]

    def unchanged():
        elapsed, answer = timed(agent.call, PACK, known_pack_hash=known)
        assert answer.get("not_modified"), answer
        return elapsed

    with bench.server_memory(history) as peer:
        contenders = {
            "Cached pack": partial(seconds, agent.call, PACK),
            "not_modified": unchanged,
            "peer": peer and PeerSearcher(peer, history),
        }
        times = interleave(contenders, bench.scale.rounds)
    theirs = times.pop("peer")
    for name, ours in times.items():
        title = f"{name}, {history.turns:,} turns: speed over server-memory's search"
        yield time_ratio(title, theirs, ours, at_least=20)


def _shared(bench, history, user, agent):
    """One host changes the objective and fetches the pack; then another, which held the old one."""
    rounds, stale, rebuilt = bench.scale.rounds, 0, 0
    with user.agent(history.project, name="another-host") as other:
        for number in range(rounds):
            known = other.call(PACK)["pack_hash"]
            objective = f"Ship release {number}.0 of the shop"
            agent.call("mem_note_create", type="objective", text=objective)
            first, second = agent.call(PACK), other.call(PACK, known_pack_hash=known)
            stale += any(objective not in pack.get("text", "") for pack in (first, second))
            rebuilt += first != second  # A second build would report its own build_ms.
    basis = f"of {rounds} changes"
    yield Row("Stale packs after a change", stale, "", at_most=0, basis=basis)
    yield Row("Packs built again for a second host", rebuilt, "", at_most=0, basis=basis)
