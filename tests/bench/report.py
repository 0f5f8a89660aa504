"""Rows of results, as a table and as JSON."""

import json
import os
import platform
import re
import sqlite3
import subprocess
import sys
from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from installs import CHECKOUT


@dataclass
class Row:
    name: str
    value: float | None  # None if it could not be measured.
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    basis: str = ""  # The figures behind the value, in brief.
    details: dict = field(default_factory=dict)

    @property
    def verdict(self):
        if self.value is None:
            return "not measured"
        if self.at_most is not None:
            return "met" if self.value <= self.at_most else "missed"
        if self.at_least is not None:
            return "met" if self.value >= self.at_least else "missed"
        return "no target"

    def __str__(self):
        bounds = {"≤": self.at_most, "≥": self.at_least}
        target = "".join(f"{sign} {at:,g}" for sign, at in bounds.items() if at is not None)
        value = "" if self.value is None else f"{figure(self.value)}{self.unit}"
        verdict = "" if self.verdict == "no target" else self.verdict
        return _line(self.name, value, target, verdict, self.basis)


def time_ratio(name, above, below, **target):
    """One median over another. Either summary is None if its contender was absent."""
    times = [summary and summary["median_ms"] for summary in (above, below)]
    basis = " / ".join(figure(time) if time else "?" for time in times) + " ms"
    value = times[0] / times[1] if all(times) else None
    details = {"numerator": above, "denominator": below}
    return Row(name, value, "×", basis=basis, details=details, **target)


def median_time(name, summary):
    basis = f"p95 {figure(summary['p95_ms'])}, max {figure(summary['max_ms'])}"
    return Row(name, summary["median_ms"], " ms", basis=basis, details=summary)


def figure(number):
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def _line(name, value, target, verdict, basis):
    return f"{name:<66} {value:>13}  {target:<8} {verdict:<12} {basis}".rstrip()


class Results:
    """Prints each measure's rows as they come, since a full run is long."""

    def __init__(self, bench):
        self._document = {
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
            "hardware": _hardware(),
            "versions": _versions(bench),
            "scale": asdict(bench.scale),
            "turn_length": bench.turn_length,
            "measures": {},
        }
        self._verdicts = Counter()
        print(_line("Measure", "Result", "Target", "Verdict", "From"), flush=True)

    def add(self, name, rows, seconds, load):
        self._verdicts.update(row.verdict for row in rows)
        self._document["measures"][name] = {
            "seconds": seconds,
            "load_average_before": load,
            "rows": [{**asdict(row), "verdict": row.verdict} for row in rows],
        }
        print(f"\n{name} ({seconds:.0f} s)", *rows, sep="\n", flush=True)

    def save(self, path):
        path.write_text(json.dumps(self._document, indent=1) + "\n")

    def conclude(self):
        counts = (f"{self._verdicts[word]} {word}" for word in ("met", "missed", "not measured"))
        print(f"\n{', '.join(counts)}")


def _hardware():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9, 1),
        "system": platform.platform(),
    }


def _versions(bench):
    describe = ["git", "describe", "--always", "--dirty"]
    commit = subprocess.run(describe, cwd=CHECKOUT, capture_output=True, text=True).stdout
    ask = [bench.python, "-c", "from agent_mem_protocol import VERSION; print(VERSION)"]
    return {
        "agent-mem": subprocess.check_output(ask, text=True).strip(),
        "commit": commit.strip() or None,
        "install": "as found" if bench.python == Path(sys.executable) else "wheel",
        "python": platform.python_version(),
        "sqlite": sqlite3.sqlite_version,
        **(bench.peers.versions() if bench.peers else {}),
    }
