"""Timing contenders in turn, so that a busy moment of the machine falls on all of them."""

import math
import time
from statistics import median

_BURST_SECONDS = 0.15


def seconds(action, /, *arguments, **keywords):
    return timed(action, *arguments, **keywords)[0]


def timed(action, /, *arguments, **keywords):
    """The seconds that it took, and its result."""
    started = time.perf_counter()
    result = action(*arguments, **keywords)
    return time.perf_counter() - started, result


def interleave(contenders, rounds, burst=5):
    """Summarise each contender, a function that returns the seconds of one attempt.

    After one attempt to warm up, each gets a burst of attempts per round; a slow one's burst is
    cut short. The order rotates. A contender that is None is absent, and so is its summary.
    """
    present = [name for name, attempt in contenders.items() if attempt]
    samples = {name: [] for name in present}
    for name in present:
        contenders[name]()
    for _ in range(rounds):
        for name in present:
            deadline = time.perf_counter() + _BURST_SECONDS
            for _ in range(burst):
                samples[name].append(contenders[name]())
                if time.perf_counter() > deadline:
                    break
        present.append(present.pop(0))
    return {name: summarise(samples[name]) if name in samples else None for name in contenders}


def summarise(samples):
    ordered = sorted(sample * 1000 for sample in samples)
    return {
        "median_ms": median(ordered),
        "p95_ms": ordered[math.ceil(len(ordered) * 0.95) - 1],
        "max_ms": ordered[-1],
        "samples": len(ordered),
    }
