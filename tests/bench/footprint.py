"""What a server costs by being there: memory, and the bytes of its tool list."""

import json
from contextlib import ExitStack

import corpus
from processes import pss_mb
from report import Row, figure

AGENTS = 8


def measure(bench):
    # server-memory grows with its graph, so a short history is the harder comparison.
    a_day = min(corpus.TURNS_PER_DAY, bench.scale.turns)
    for turns in dict.fromkeys([a_day, bench.scale.turns]):
        yield _memory(bench, bench.history(turns))
    with bench.user() as user, user.agent(user.home) as agent, bench.server_memory() as peer:
        size, peer_size = tool_list_bytes(agent), peer and tool_list_bytes(peer)
    basis = f"server-memory: {peer_size:,}" if peer_size else ""
    details = {"server_memory_bytes": peer_size}
    yield Row("tools/list, core profile", size, " B", at_most=4500, basis=basis, details=details)


def tool_list_bytes(client):
    return len(compact_json(client.request("tools/list")["result"]).encode())


def compact_json(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _memory(bench, history):
    keyword = history.record["queries"][0]["keyword"]
    with bench.user_with(history) as user, ExitStack() as stack:
        agents = [stack.enter_context(user.agent(history.project)) for _ in range(AGENTS)]
        for agent in agents:
            agent.request("tools/list")
            agent.call("mem_context_pack")
            agent.call("mem_search", query=keyword)
        daemon = pss_mb(user.status()["pid"])
        bridges = sum(pss_mb(agent.process.pid) for agent in agents)
    ours, theirs = daemon + bridges, bench.peers and _server_memory_mb(bench, history, keyword)
    return Row(
        f"PSS for {AGENTS} agents, {history.turns:,} turns: share of server-memory's",
        theirs and 100 * ours / theirs,
        "%",
        at_most=33.3,
        basis=f"({figure(daemon)} + {figure(bridges)}) / {figure(theirs) if theirs else '?'} MB",
        details={"daemon_mb": daemon, "bridges_mb": bridges, "server_memory_mb": theirs},
    )


def _server_memory_mb(bench, history, keyword):
    with ExitStack() as stack:
        peers = [stack.enter_context(bench.server_memory(history)) for _ in range(AGENTS)]
        for peer in peers:
            peer.request("tools/list")
            peer.call("search_nodes", query=keyword)
        return sum(pss_mb(peer.process.pid) for peer in peers)
