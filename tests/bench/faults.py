"""Kill the daemon under load, call it for a long time, and flood it with bridges. Prints JSON.

    python tests/bench/faults.py [--kills 200] [--worker-kills 20] [--calls 100000]
                                 [--bridges 200] [--seed 1]

A count of 0 leaves that part out. Exits 1 if a part finds a fault. Needs Linux, for /proc.
"""

import argparse
import json
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from daemon.harness import (
    Transcript,
    children,
    command,
    daemon_pid,
    health,
    is_gone,
    kill_daemon,
    open_files,
    process_status,
    repository,
    snapshot_labels,
    stop_daemon,
)
from support.claude import Claude
from support.user import User
from support.waiting import wait_for

WRITERS = 8
FLAT_WITHIN_MIB = 8  # SQLite's page cache, which fills as each completion check adds its metrics.


def resident_mib(pid):
    return round(int(process_status(pid)["VmRSS"].split()[0]) / 1024, 1)


def _write_snapshots(agent, name, acknowledged, is_over):
    """Unlike notes, equal snapshots are not merged, so one that applied twice would show."""
    failures = []
    for n in count():
        if is_over.wait(0.01):
            break
        label = f"{name}-{n}"
        # `request` fails on a reply to anything else, and if the bridge has exited.
        reply = agent.request("tools/call", name="mem_snapshot_create", arguments={"label": label})
        if "error" in reply or reply["result"]["isError"]:
            failures.append(reply)
        else:
            acknowledged.append(label)
    return failures


def _write_turns(transcript, is_over):
    """Each in two pieces, as a host's buffer may cut it."""
    prompts = []
    while not is_over.wait(0.1):
        prompts.append(f"Turn {len(prompts)}")
        lines = transcript.turn(prompts[-1])
        cut = len(prompts) * 37 % len(lines)
        transcript.append(lines[:cut])
        time.sleep(0.02)
        transcript.append(lines[cut:])
    return prompts


def _compare(written, stored):
    copies = Counter(stored)
    return {
        "written": len(written),
        "lost": sum(not copies[name] for name in written),
        "doubled": len(stored) - len(copies),
    }


def kill_run(user, kills, seed):
    shop, chance = repository(user, "shop"), random.Random(seed)
    transcript, acknowledged, is_over = Transcript(user, shop), [], threading.Event()
    with ExitStack() as stack:
        agents = [
            stack.enter_context(user.agent(shop, "--profile", "full")) for _ in range(WRITERS)
        ]
        threads = stack.enter_context(ThreadPoolExecutor(WRITERS + 1))
        stack.callback(is_over.set)
        turns = threads.submit(_write_turns, transcript, is_over)
        writers = [
            threads.submit(_write_snapshots, agent, n, acknowledged, is_over)
            for n, agent in enumerate(agents)
        ]
        for n in range(kills):
            if n % 4 != 3:  # Every fourth kill lands while the daemon starts or recovers.
                target = len(acknowledged) + WRITERS
                wait_for(lambda target=target: len(acknowledged) > target)
            else:
                daemon_pid(user)
            time.sleep(chance.uniform(0, 0.25))
            kill_daemon(user)
        is_over.set()
        failures = [failure for writer in writers for failure in writer.result()]
        prompts = turns.result()
        exited = sum(agent.process.poll() is not None for agent in agents)
        extra_replies = sum(len(a.process.communicate()[0].splitlines()) for a in agents)
    snapshots = _compare(acknowledged, snapshot_labels(user))
    captured = _compare(prompts, user.stored_prompts())
    problems = command(user, "check_database")["problems"]
    miscounts = [part[key] for part in (snapshots, captured) for key in ("lost", "doubled")]
    return {
        "ok": not any([*miscounts, failures, exited, extra_replies, problems]),
        "kills": kills,
        "snapshots": snapshots,
        "turns": captured,
        "failed_calls": len(failures),
        "first_failures": failures[:3],
        "extra_replies": extra_replies,
        "bridges_exited": exited,
        "integrity_problems": problems,
    }


def worker_run(user, kills, seed):
    """Each import has a worker killed, and every third the daemon. No turn may be lost."""
    shop, chance, written, killed = repository(user, "shop"), random.Random(seed), [], []
    user.run("agent-mem-daemon", "start")
    for n in range(kills):
        for session in range(8):
            claude = Claude(user.home / f"archive{n}", shop)
            for turn in range(10):
                written.append(f"Turn {n} {session} {turn}")
                claude.at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=len(written))
                claude.prompt(written[-1])
                claude.run("cat part", "x" * 60_000)
                claude.reply("Read.")
        with ThreadPoolExecutor(1) as thread:
            importing = thread.submit(user.run, "agent-mem", "import", user.home / f"archive{n}")
            killed += wait_for(lambda: children(daemon_pid(user), "capture.worker"))
            time.sleep(chance.uniform(0, 0.25))
            with suppress(ProcessLookupError):
                os.kill(killed[-1], signal.SIGKILL)
            if n % 3 == 2:
                kill_daemon(user)
            importing.result()
    turns = _compare(written, user.stored_prompts())
    left = sum(not is_gone(pid) for pid in killed)
    is_whole = not (turns["lost"] or turns["doubled"] or left)
    return {"ok": is_whole, "kills": kills, "turns": turns, "workers_left": left}


def memory_run(user, calls):
    """Growth is counted from a fifth of the way in, when the caches are full."""
    shop, samples = repository(user, "shop"), []
    user.ingest(*(user.event(shop, f"Step {n}", f"Pending: check part {n}") for n in range(50)))
    with user.agent(shop, "--profile", "full") as agent:
        pids = {"daemon": daemon_pid(user), "bridge": agent.process.pid}
        for n in range(calls):
            # No query repeats, but its words do: new ones would measure the stem caches filling.
            words = f"part {n % 97} {n % 101} {n % 103}"
            tool, arguments = [
                ("mem_context_pack", {}),
                ("mem_search", {"query": words, "limit": 3}),
                ("mem_completion_check", {}),
                ("mem_note_create", {"text": f"Fact {n % 500}"}),
                ("mem_get", {"observation_id": 10**6 + n}),
            ][n % 5]
            if n % 100 == 0:
                arguments = {"focus": words}
            assert agent.result(tool, **arguments)["isError"] == (tool == "mem_get")
            if (n + 1) % (calls // 10) == 0:
                samples.append({name: resident_mib(pid) for name, pid in pids.items()})
    growth = {name: round(samples[-1][name] - samples[1][name], 1) for name in pids}
    return {
        "ok": max(growth.values()) < FLAT_WITHIN_MIB,
        "calls": calls,
        "growth_mib": growth,
        **{f"{name}_mib": [sample[name] for sample in samples] for name in pids},
    }


def storm_run(user, bridges):
    shop = repository(user, "shop")
    with user.agent(shop, name="claude-code") as bystander:
        bystander.call("mem_context_pack")
        pid = daemon_pid(user)
        descriptors, waits = len(open_files(pid)), []
        with ExitStack() as stack:
            agents, started = [], time.monotonic()
            for _ in range(bridges):
                agents.append(stack.enter_context(user.agent(shop, version=None)))
                agents[-1].start("initialize", clientInfo={"name": "codex-mcp-client"})
                asked = time.monotonic()
                bystander.call("mem_context_pack")
                waits.append(time.monotonic() - asked)
            answered = sum("result" in agent.receive() for agent in agents)
            seconds = time.monotonic() - started
            blamed = [storm["host"] for storm in health(user)["spawn_storms"]]
        wait_for(lambda: health(user)["connection_count"] == 1)
        with suppress(AssertionError):  # For that question's own connection to close.
            wait_for(lambda: len(open_files(pid)) <= descriptors, seconds=20)
        left = {
            "processes": sum(not is_gone(agent.process.pid) for agent in agents),
            "descriptors": max(0, len(open_files(pid)) - descriptors),
        }
    return {
        "ok": answered == bridges and blamed == ["codex"] and not any(left.values()),
        "bridges": bridges,
        "seconds": round(seconds, 1),
        "blamed": blamed,
        "left_behind": left,
        "bystander_ms": _spread(waits),
    }


def cold_run(user, starts):
    """From a bridge's launch to its list of tools, with no daemon."""
    shop, waits, opened = repository(user, "shop"), [], False
    for _ in range(starts):
        started = time.monotonic()
        with user.agent(shop) as agent:
            agent.request("tools/list")
            waits.append(time.monotonic() - started)
        opened |= health(user)["lazy_initialized"]
        stop_daemon(user)
    return {"ok": not opened, "starts": starts, "tools_list_ms": _spread(waits)}


def _spread(seconds):
    ordered = sorted(round(each * 1000, 1) for each in seconds)
    return {"p50": ordered[len(ordered) // 2], "max": ordered[-1]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    defaults = {
        "kills": 200,
        "worker-kills": 20,
        "calls": 100_000,
        "bridges": 200,
        "cold-starts": 15,
        "seed": 1,
    }
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, report = parser.parse_args(), {}
    for name, run, *arguments in [
        ("cold_start", cold_run, options.cold_starts),
        ("storm", storm_run, options.bridges),
        ("kills", kill_run, options.kills, options.seed),
        ("workers", worker_run, options.worker_kills, options.seed),
        ("memory", memory_run, options.calls),
    ]:
        if arguments[0]:
            with User.new() as user:
                report[name] = run(user, *arguments)
    print(json.dumps(report, indent=2))
    return 0 if all(part["ok"] for part in report.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
