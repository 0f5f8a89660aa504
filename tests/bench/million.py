"""One very long history. With --keep, the ingest's figures are from the run that built it."""

from functools import partial

from notes import note_text
from packs import PACK, first_pack, fresh_packs
from processes import peak_mb, pss_mb
from report import Row, figure, median_time
from search import Searcher
from timing import interleave, seconds


def measure(bench):
    history, rounds = bench.history(bench.scale.million), bench.scale.rounds
    title, ingest = f"{history.turns:,} turns", history.record["ingest"]
    rate = f"{figure(history.turns / ingest['seconds'])} turns/s"
    yield Row(f"{title}: mean prose in a turn", ingest["mean_chars"], " characters")
    yield Row(f"{title}: ingest", ingest["seconds"], " s", basis=rate)
    yield Row(f"{title}: daemon's CPU time in the ingest", ingest["cpu_seconds"], " s")
    yield Row(f"{title}: daemon's peak memory in the ingest", ingest["peak_mb"], " MB")
    size = sum(file.stat().st_size for file in history.database_files())
    yield Row(f"{title}: database", size / 1e6, " MB")
    with bench.user_with(history) as user, user.agent(history.project) as agent:
        restarts = {"first pack after a restart": partial(first_pack, user, agent)}
        times = interleave(restarts, max(1, rounds // 4), burst=1)
        searchers = {
            f"search by {kind}": Searcher(agent, history, kind) for kind in ("question", "keyword")
        }
        times |= interleave(
            {**searchers, "cached pack": partial(seconds, agent.call, PACK)}, rounds
        )
        texts = map(note_text, range(10**6))
        writes = {
            "fresh pack": fresh_packs(history, user, agent),
            "note": lambda: seconds(agent.call, "mem_note_create", text=next(texts)),
        }
        times |= interleave(writes, rounds)
        for name, summary in times.items():
            yield median_time(f"{title}: {name}", summary)
        for name, searcher in searchers.items():
            yield searcher.found(f"{title}: {name}, right turn in the top 10")
        pid = user.status()["pid"]
        peak = f"peak RSS {figure(peak_mb(pid))} MB"
        yield Row(f"{title}: daemon's PSS after these calls", pss_mb(pid), " MB", basis=peak)
