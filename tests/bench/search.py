"""Searching for stored turns, and whether the right one comes back."""

from itertools import cycle

from histories import turn_name
from report import Row, time_ratio
from timing import interleave, timed


class Searcher:
    """A contender that asks the history's queries in order. `kind` is question or keyword."""

    def __init__(self, client, history, kind):
        self._client, self._kind = client, kind
        self._queries = cycle(history.record["queries"])
        self._found = {}

    def __call__(self):
        query = next(self._queries)
        elapsed, turns = timed(self._search, query[self._kind])
        self._found[query["turn"]] = query["turn"] in turns
        return elapsed

    def found(self, name):
        right, asked = sum(self._found.values()), len(self._found)
        return Row(name, 100 * right / asked, "%", basis=f"{right} of {asked}")

    def _search(self, text):
        hits = self._client.call("mem_search", query=text)["items"]
        return [turn_name(hit["external_session_id"], hit["external_turn_id"]) for hit in hits]


class PeerSearcher(Searcher):
    """server-memory matches substrings, so a question would find nothing."""

    def __init__(self, client, history):
        super().__init__(client, history, "keyword")

    def _search(self, text):
        return [node["name"] for node in self._client.call("search_nodes", query=text)["entities"]]


def measure(bench):
    with (
        bench.both_sizes() as ((small, _, small_agent), (large, _, large_agent)),
        bench.server_memory(small) as small_peer,
        bench.server_memory(large) as large_peer,
    ):
        searchers = {}
        stands = ((small, small_agent, small_peer), (large, large_agent, large_peer))
        for history, agent, peer in stands:
            searchers[history, "question"] = Searcher(agent, history, "question")
            searchers[history, "keyword"] = Searcher(agent, history, "keyword")
            searchers[history, "peer"] = peer and PeerSearcher(peer, history)
        times = interleave(searchers, bench.scale.rounds, burst=8)
    for kind in ("question", "keyword"):
        for history, factor in ((small, 10), (large, 25)):
            title = f"Search by {kind}, {history.turns:,} turns"
            peer, ours = times[history, "peer"], times[history, kind]
            yield time_ratio(f"{title}: speed over server-memory", peer, ours, at_least=factor)
            yield searchers[history, kind].found(f"{title}: right turn in the top 10")
        title = f"Search by {kind}: cost of ten times the history"
        yield time_ratio(title, times[large, kind], times[small, kind], at_most=2)
    if peer := searchers[small, "peer"]:
        yield peer.found(f"server-memory by keyword, {small.turns:,} turns: right turn found")
