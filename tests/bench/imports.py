"""Importing the hosts' own transcripts, until every turn is searchable and understood."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import corpus
import transcripts
from notes import FLAT, note_text
from processes import peak_mb
from report import Row, figure, time_ratio
from timing import seconds, summarise, timed

from support.user import User

_SECONDS_BETWEEN_CALLS = 0.02


class Archive(NamedTuple):
    """Transcripts outside any home, so that live capture does not read them first."""

    folder: Path
    project: Path
    turns: int
    prose_mb: float
    file_mb: float


@contextmanager
def _archive(turns, **overrides):
    with User.new() as author:
        project, folder = author.project("shop"), author.home / "archive"
        events = [{**event, **overrides} for event in corpus.events(turns, project)]
        transcripts.write(folder, events)
        prose = sum(len(corpus.prose(event)) for event in events)
        size = sum(path.stat().st_size for path in transcripts.files(folder))
        yield Archive(folder, project, turns, prose / 1e6, size / 1e6)


def measure(bench):
    yield _against_mempalace(bench)
    turns = bench.scale.imported_turns
    with _archive(turns) as small, _archive(turns * 10) as large:
        yield from _growth(bench, small, large)
        yield _calls_meanwhile(bench, small)


def _import(user, archive):
    done = user.run("agent-mem", "import", "--json", archive.folder, timeout=None)
    result = json.loads(done.stdout)
    assert result["turns_added"] == archive.turns and not result["skipped"], result


def _against_mempalace(bench):
    """Both start from nothing: our time includes starting the daemon, theirs loading the model."""
    ours, theirs = [], []
    # mempalace does not know the current format of Codex, and would embed it as raw JSON.
    with _archive(bench.scale.mined_turns, runtime="claude-code") as archive:
        for _ in range(max(1, bench.scale.rounds // 6)):
            with bench.user() as user:
                ours.append(seconds(_import, user, archive))
            if bench.peers and bench.peers.model.exists():
                theirs.append(_mine(bench.peers, archive))
    title = f"Import, {archive.turns:,} turns: speed over `mempalace mine`"
    return time_ratio(title, summarise(theirs) if theirs else None, summarise(ours), at_least=10)


def _mine(peers, archive):
    with User.new() as user:
        model = user.home / ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx"
        model.parent.mkdir(parents=True)
        model.symlink_to(peers.model)
        user.env |= {"ANONYMIZED_TELEMETRY": "False", "HF_HUB_OFFLINE": "1"}
        folder = archive.folder / transcripts.FOLDERS["claude-code"]
        command = (peers.mempalace, "mine", folder, "--mode", "convos")
        elapsed, done = timed(user.run, *command, timeout=None)
    filed = re.search(r"Drawers filed: (\d+)", done.stdout)
    assert filed and int(filed[1]) >= archive.turns, done.stdout
    return elapsed


def _growth(bench, small, large):
    times, peaks = {small: [], large: []}, {small: [], large: []}
    for archive in (small, large, small):
        with bench.user() as user:
            user.run("agent-mem-daemon", "start")
            times[archive].append(seconds(_import, user, archive))
            peaks[archive].append(peak_mb(user.status()["pid"]))
    title = f"Import, {large.turns:,} turns"
    durations = summarise(times[large]), summarise(times[small])
    yield time_ratio(f"{title}: cost over a tenth of them", *durations, at_most=11)
    more, less = median(peaks[large]), median(peaks[small])
    yield Row(
        f"{title}: daemon's peak memory over a tenth's",
        more / less,
        "×",
        at_most=FLAT,
        basis=f"{figure(more)} / {figure(less)} MB",
        details={"large_mb": more, "small_mb": less},
    )
    (elapsed,) = times[large]
    turns, files = large.turns / elapsed, large.file_mb / elapsed
    yield Row(
        f"{title}: prose read",
        large.prose_mb / elapsed,
        " MB/s",
        basis=f"{figure(turns)} turns/s, {figure(files)} MB/s of files",
        details={"turns_per_second": turns, "file_mb_per_second": files},
    )


def _calls_meanwhile(bench, archive):
    """An agent works in the very project whose history is coming in."""
    turns = corpus.events_with_topics(10**6, archive.project)
    with bench.user() as user, user.agent(archive.project) as agent, ThreadPoolExecutor() as pool:
        calls = {
            "mem_context_pack": dict,
            "mem_search": lambda: {"query": f"What did we do about {next(turns)[1]}?"},
            "mem_note_create": lambda: {"text": note_text(time.monotonic_ns())},
        }
        for tool, arguments in calls.items():
            agent.call(tool, **arguments())
        samples = {tool: [] for tool in calls}
        importing = pool.submit(_import, user, archive)
        while not importing.done():
            for tool, arguments in calls.items():
                time.sleep(_SECONDS_BETWEEN_CALLS)
                samples[tool].append(seconds(agent.call, tool, **arguments()))
        importing.result()
    overall = summarise([sample for each in samples.values() for sample in each])
    return Row(
        "Calls during an import: p95",
        overall["p95_ms"],
        " ms",
        at_most=50,
        basis=f"median {figure(overall['median_ms'])}, max {figure(overall['max_ms'])}",
        details={"all": overall, **{tool: summarise(each) for tool, each in samples.items()}},
    )
