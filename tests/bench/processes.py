"""What a running process costs, as Linux accounts for it."""

import re
import time
from pathlib import Path


def pss_mb(pid):
    """Its memory, with each shared page divided among the processes that share it."""
    return _megabytes(pid, "smaps_rollup", "Pss")


def peak_mb(pid):
    return _megabytes(pid, "status", "VmHWM")


def cpu_seconds(pid):
    """Of all its threads. /proc counts in ticks of 10 ms, too coarse for an idle process."""
    process_clock = (~pid << 3) | 2  # What clock_getcpuclockid(3) returns; Python lacks it.
    return time.clock_gettime(process_clock)


def _megabytes(pid, file, field):
    text = Path(f"/proc/{pid}/{file}").read_text()
    return int(re.search(rf"^{field}:\s+(\d+) kB", text, re.MULTILINE)[1]) * 1024 / 1e6
