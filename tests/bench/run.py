"""Measure agent-mem beside its peers, over real stdio, and say which targets are met.

Linux only. It needs uv, Node with npm, and `unshare` and `ip` to keep the peers off the network.
A missed target is a result, not a failure: the exit code is 0 unless a measurement broke.
"""

import argparse
import importlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.append(str(TESTS))

import installs  # noqa: E402
import report  # noqa: E402
from corpus import TURN_LENGTHS  # noqa: E402
from workbench import SCALES, Bench  # noqa: E402

# Each is a module with a function `measure(bench)` that yields rows.
USUAL = ("startup", "footprint", "search", "notes", "packs", "imports", "breadth", "idle")
ON_REQUEST = ("million", "syncing")
_SECONDS_TO_UNWIND = 5


def measure_names(text):
    names = text.split(",")
    if unknown := set(names) - {*USUAL, *ON_REQUEST}:
        raise argparse.ArgumentTypeError(f"no such measure: {', '.join(sorted(unknown))}")
    return names


def parse_arguments():
    def path(text):
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    everything = f"{', '.join(USUAL)}; and, only if named, {', '.join(ON_REQUEST)}"
    add("--only", type=measure_names, default=USUAL, metavar="NAME,...", help=everything)
    add("--peers", type=path, metavar="DIR", help="install the peers here, or reuse them")
    add("--keep", type=path, metavar="DIR", help="keep the big stores here between runs")
    add("--out", type=path, metavar="FILE", help="write the results as JSON")
    add("--quick", dest="scale", action="store_const", const="quick", help="use small sizes")
    add("--scale", choices=SCALES, help="full by default; tiny only shows that all of it runs")
    lengths = "in the stores: about 750 characters with tool calls, or 180 without"
    add("--turn-length", choices=TURN_LENGTHS, default="full", help=lengths)
    add("--no-peers", action="store_true", help="leave the rows that need a peer unmeasured")
    add("--no-build", action="store_true", help="measure this Python's agent-mem, not a new wheel")
    add("--prepared", type=path, help=argparse.SUPPRESS)
    parser.set_defaults(scale="full")
    return parser.parse_args()


def prepare_and_measure(options, work):
    """Install with the network, then measure in a process that has none."""
    if not options.no_build:
        print("Building and installing the wheel", flush=True)
        installs.install_product(work / "product")
    command = [sys.executable, __file__, *sys.argv[1:], "--prepared", work]
    if not options.no_peers:
        installs.install_peers(options.peers or work / "peers", options.only)
        command.insert(0, TESTS / "rig" / "isolate.sh")
    # The servers' chatter matters only when something breaks.
    with (work / "stderr.log").open("w+", errors="replace") as log:
        with subprocess.Popen(command, stderr=log) as child:
            try:
                child.wait()
            except KeyboardInterrupt:
                with suppress(subprocess.TimeoutExpired):  # Ctrl-C has reached it too.
                    child.wait(_SECONDS_TO_UNWIND)
                child.terminate()
                child.wait()
        if status := child.returncode:
            log.seek(0)
            sys.stderr.writelines(log.readlines()[-40:])
    return status


def measure(options, work):
    bench = Bench(
        scale=SCALES[options.scale],
        python=Path(sys.executable) if options.no_build else work / "product/venv/bin/python",
        peers=None if options.no_peers else installs.Peers(options.peers or work / "peers"),
        stores=options.keep or work / "stores",
        turn_length=options.turn_length,
    )
    results = report.Results(bench)
    for name in options.only:
        started, load = time.monotonic(), os.getloadavg()[0]
        rows = list(importlib.import_module(name).measure(bench))
        results.add(name, rows, time.monotonic() - started, load)
        if options.out:
            results.save(options.out)
    results.conclude()


def main():
    options = parse_arguments()
    # Unwind as for Ctrl-C, or the scratch daemons would outlive the run.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if options.prepared:
        return measure(options, options.prepared)
    with tempfile.TemporaryDirectory(prefix="am-bench-") as work:
        return prepare_and_measure(options, Path(work).resolve())


if __name__ == "__main__":
    sys.exit(main())
