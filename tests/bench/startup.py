"""From spawning a server to holding its list of tools."""

import subprocess
import time
from functools import partial

from report import time_ratio
from timing import interleave, seconds


def measure(bench):
    history = bench.history(bench.scale.turns)
    with bench.user_with(history) as warm, bench.user_with(history) as cold:

        def cold_start():
            elapsed = _time_to_tools(partial(cold.agent, history.project))
            cold.run("agent-mem-daemon", "stop")
            return elapsed

        bare = partial(subprocess.run, [bench.python, "-c", "pass"], env=warm.env, check=True)
        peer = partial(_time_to_tools, partial(bench.start_server_memory, warm))
        contenders = {
            "python": partial(seconds, bare),
            "warm": partial(_time_to_tools, partial(warm.agent, history.project)),
            "cold": cold_start,
            "peer": bench.peers and peer,
        }
        times = interleave(contenders, bench.scale.rounds, burst=3)
    python, warm, cold, peer = times.values()
    yield time_ratio("Start, daemon warm: cost over `python -c pass`", warm, python, at_most=3)
    yield time_ratio("Start, daemon warm: speed over server-memory", peer, warm, at_least=5)
    yield time_ratio("Start, daemon cold: cost over server-memory", cold, peer, at_most=1.5)


def _time_to_tools(connect):
    started = time.perf_counter()
    with connect() as client:
        assert client.request("tools/list")["result"]["tools"]
        return time.perf_counter() - started
