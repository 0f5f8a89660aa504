"""What a very long turn costs, and very many projects."""

from datetime import UTC, datetime, timedelta

from report import time_ratio
from timing import seconds, summarise

from daemon.harness import command
from support.claude import Claude


def measure(bench):
    rounds = bench.scale.rounds
    calls, projects = (300, 20) if rounds > 3 else (3, 1)
    long, short = (_after_a_call(bench, count, rounds) for count in (10 * calls, calls))
    title = f"Pack after one more call, in a turn of {10 * calls:,} over one of {calls}"
    yield time_ratio(title, long, short, at_most=2)
    many, few = (_among(bench, count, rounds) for count in (10 * projects, projects))
    for name in many:
        title = f"{name}, with {10 * projects} projects over {projects}"
        yield time_ratio(title, many[name], few[name], at_most=3)


def _after_a_call(bench, calls, rounds):
    with bench.user() as user:
        shop, root = user.project("shop"), user.home / ".claude" / "projects"
        user.configure(f"[capture.hosts]\nclaude-code = '{root}'\n")
        claude, samples = Claude(root, shop), []
        claude.at = datetime.now(UTC) - timedelta(minutes=10)
        claude.prompt("Port every module")

        def call(number):
            claude.at += timedelta(milliseconds=100)
            if number % 3 == 0:
                claude.edit(f"module{number % 50}.py")
            elif number % 3 == 1:
                claude.run(f"grep -n total{number} module.py")
            else:
                claude.run("pytest -q", "3 passed in 0.1s")

        for number in range(calls):
            call(number)
        with user.agent(shop, name="claude-code") as agent:
            agent.call("mem_context_pack")
            for number in range(rounds):
                call(number)
                samples.append(seconds(agent.call, "mem_context_pack"))
        return summarise(samples)


def _among(bench, count, rounds):
    with bench.user() as user:
        folders = [user.project(f"shop{number}") for number in range(count)]
        user.ingest(
            *(user.event(f, f"Step {n}", "Pending: ship it") for f in folders for n in range(5))
        )
        listing, forgetting = [], []
        for number in range(min(rounds, 5)):
            note = command(user, "mem_note_create", project_key="shop0", text=f"Fact {number}")
            listing.append(seconds(user.json, "projects"))
            forgetting.append(seconds(user.json, "forget", "--yes", note["id"]))
        return {"Listing projects": summarise(listing), "Forgetting a note": summarise(forgetting)}
