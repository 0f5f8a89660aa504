"""The verdict's three rules, against a model that knows what each run really did."""

import random

import pytest

from support.in_process import Memory
from support.project import Project, edited, ran

RED = {
    "pytest": "FAILED a_test.py::t\n1 failed in 0.1s",
    "cargo test": "test result: FAILED. 1 failed",
}
GREEN = {"pytest": "3 passed in 0.1s", "cargo test": "test result: ok. 3 passed; 0 failed"}
REFUSED = {
    "pytest": "pytest: error: unrecognized arguments: --x",
    "cargo test": "error: unexpected argument '--x' found",
}


def runs(tool, other):
    """Each with what it shows of the whole check: red, green, or nothing."""
    narrow = {"pytest": "pytest -k one", "cargo test": "cargo test one"}[tool]
    return [
        (ran(tool, RED[tool], 1), "red"),
        (ran(f"{tool} 2>&1 | tail -5", RED[tool]), "red"),
        (ran(f"rtk proxy {tool}", RED[tool], 1), "red"),
        (ran(tool, GREEN[tool]), "green"),
        (ran(f"{tool} 2>&1 | tail -5", GREEN[tool]), "green"),
        (ran(f"{tool} --x", REFUSED[tool], 2), None),
        (ran(tool, f"bash: {tool.split()[0]}: command not found", 127), None),
        (ran(f"timeout 5 {tool}", GREEN[tool], 124), None),
        (ran(tool, "", None), None),
        (ran(f"{tool} > log 2>&1 &"), None),
        (ran(f"{tool} | grep -c ok", "1"), None),
        (ran(narrow, GREEN[tool]), None),
        (
            ran("make test", "Ran 3 tests in 0.1s\n\nOK" if other == "pytest" else GREEN[other]),
            "other",
        ),
    ]


@pytest.mark.parametrize("seed", range(8))
def test_red_needs_a_judging_run_and_ends_only_by_a_covering_pass(seed):
    chance, red = random.Random(seed), set()
    with Memory.new() as memory:
        shop = Project(memory)
        for day in range(1, 29):
            events = []
            for _ in range(chance.randint(0, 3)):
                tool, other = chance.sample(sorted(RED), 2)
                event, shows = chance.choice(runs(tool, other))
                events += [*[edited("cart.py")] * chance.choice([0, 1, 20]), event]
                if shows == "red":
                    red.add(tool)
                red.discard({"green": tool, "other": other}.get(shows))
            told = shop.event("Go on", "All done.", *events, session=str(day))
            memory.ingest({**told, "timestamp": f"2026-03-{day:02}T09:00:00Z"})
            verdict = shop.call("mem_completion_check")
            failing = {
                tool for tool in RED for i in verdict["failed_checks"] if tool in i["summary"]
            }
            assert failing == red, (day, events)
            assert not (red and verdict["done"])
