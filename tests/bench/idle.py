"""Watching many transcript files: the cost at rest, and of catching up before a pack."""

import time
from datetime import UTC, datetime
from itertools import count, pairwise

import corpus
import transcripts
from processes import cpu_seconds
from report import Row, figure, time_ratio
from timing import interleave, seconds, timed

_PROJECTS = 10
_SECONDS_TO_SETTLE = 2


def measure(bench):
    files, window = bench.scale.idle_files, bench.scale.idle_seconds
    with bench.user() as user, bench.user() as light_user:
        project, light_project = _fill(user, files), _fill(light_user, files // 10)
        with user.agent(project) as agent, light_user.agent(light_project) as light_agent:
            contenders = {
                "many": _catching_up(user, project, agent),
                "few": _catching_up(light_user, light_project, light_agent),
                "scan": lambda: seconds(lambda: [f.stat() for f in transcripts.files(user.home)]),
            }
            many, few, scan = interleave(contenders, bench.scale.rounds, burst=2).values()
            pids = [user.status()["pid"], agent.process.pid]
            time.sleep(min(window, _SECONDS_TO_SETTLE))
            used = _cpu_ms_by_second(pids, window)
    yield Row(
        f"Idle with {files:,} files: share of a core",
        100 * sum(used) / (window * 1000),
        "%",
        at_most=0.1,
        basis=f"{figure(sum(used))} ms in {window} s",
        details={"cpu_ms_by_second": used},
    )
    title = f"Catch-up and pack, {files:,} files"
    yield time_ratio(f"{title}: cost over a tenth of them", many, few, at_most=2)
    yield time_ratio(f"{title}: cost over a stat of each", many, scan)


def _cpu_ms_by_second(pids, window):
    """By the second, to tell a steady cost from a burst."""
    totals = [sum(map(cpu_seconds, pids))]
    for _ in range(window):
        time.sleep(1)
        totals.append(sum(map(cpu_seconds, pids)))
    return [round((after - before) * 1000, 3) for before, after in pairwise(totals)]


def _fill(user, files):
    """Import that many sessions of one turn, spread over several projects. Returns the first."""
    projects = [user.project(f"shop{number}") for number in range(_PROJECTS)]
    events = (
        {**event, "session_id": str(n), "turn_id": "1", "cwd": str(projects[n % _PROJECTS])}
        for n, event in enumerate(corpus.events(files, ""))
    )
    transcripts.write(user.home, events)
    user.run("agent-mem", "import", timeout=None)
    return projects[0]


def _catching_up(user, project, agent):
    """A contender that appends a turn to a transcript, and at once asks for a pack with it."""
    numbers = count(1)

    def attempt():
        number = next(numbers)
        objective = f"Ship release {number}.0 of the shop"
        event = {
            "runtime": "claude-code",
            "session_id": "live",
            "turn_id": str(number),
            "timestamp": datetime.now(UTC).isoformat(),
            "cwd": str(project),
            "input_messages": [f"Objective: {objective}"],
            "assistant_message": "Understood.",
            "tool_events": [],
        }
        transcripts.write(user.home, [event])
        elapsed, pack = timed(agent.call, "mem_context_pack")
        assert objective in pack["text"], "the pack had not caught up"
        return elapsed

    return attempt
