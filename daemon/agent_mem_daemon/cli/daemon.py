"""The agent-mem-daemon command."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from glob import glob

import click

from agent_mem_bridge.client import Client
from agent_mem_bridge.connection import try_connect
from agent_mem_daemon.cli import service
from agent_mem_daemon.cli.common import (
    Commands,
    Failure,
    Json,
    daemon,
    home,
    json_option,
    show,
    with_home,
)
from agent_mem_protocol import VERSION, locks
from agent_mem_protocol.errors import Unavailable

_NOT_RUNNING = 3


@click.group(cls=Commands)
@click.version_option(VERSION, prog_name="agent-mem-daemon")
def main() -> None:
    """Control the daemon. Any client starts it when it is absent, so this is rarely needed."""


@main.command()
@click.option("--foreground", is_flag=True, help="Stay attached, as a service manager wants.")
def start(foreground: bool) -> None:
    """Start the daemon, unless it is running."""
    if foreground:
        from agent_mem_daemon.server.daemon import run

        sys.exit(run(str(home()), detached=False))
    report = daemon().call("mem_health_runtime")
    click.echo(f"agent-mem {report['version']} is running as process {report['pid']}.")


@main.command()
def stop() -> None:
    """Stop the daemon. The next call from any client starts it again."""
    folder = str(home())
    if not locks.daemon_is_alive(folder):
        click.echo("No daemon is running.")
        return
    _let_it_listen(folder)
    pid = locks.recorded_pid(folder)
    with suppress(Unavailable), Client(folder, may_start=False, timeout=2) as client:
        client.call("stop")
        if _is_gone(folder, pid, 6):
            click.echo("Stopped.")
            return
    for number in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        if _holds_lock(folder, pid):
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        if _is_gone(folder, pid, 5):
            click.echo("Stopped.")
            return
    raise Failure(f"the process that holds {home() / locks.DAEMON_LOCK} did not stop")


def _let_it_listen(folder: str) -> None:
    """A daemon that is starting or stopping holds the lock and has no socket."""
    deadline = time.monotonic() + 5
    while locks.daemon_is_alive(folder) and time.monotonic() < deadline:
        if connection := try_connect(folder):
            connection.close()
            return
        time.sleep(0.02)


def _holds_lock(folder: str, pid: int) -> bool:
    """While the lock is held its pid is the daemon's, unless a sandbox numbered it differently."""
    if not (pid and locks.daemon_is_alive(folder) and locks.recorded_pid(folder) == pid):
        return False
    if sys.platform == "linux":
        opened = map(os.path.realpath, glob(f"/proc/{pid}/fd/*"))
        return os.path.join(folder, locks.DAEMON_LOCK) in opened
    return True


def _is_gone(folder: str, pid: int, patience: float) -> bool:
    """A busy client may already have started its successor."""
    deadline = time.monotonic() + patience
    while locks.daemon_is_alive(folder) and locks.recorded_pid(folder) in (pid, 0):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


@main.command()
@click.pass_context
def restart(context: click.Context) -> None:
    """Stop the daemon and start it again. Bridges carry on."""
    context.invoke(stop)
    context.invoke(start)


@main.command()
@json_option
def status(as_json: bool) -> None:
    """Show connections and capture. Starts nothing; exits 3 when no daemon runs."""
    _let_it_listen(str(home()))
    if not locks.daemon_is_alive(str(home())):
        show({"running": False}, as_json, lambda _: "No daemon is running.")
        sys.exit(_NOT_RUNNING)
    with Client(str(home()), may_start=False, timeout=15) as client:
        report = {"running": True, **client.call("mem_health_runtime")}
    show(report, as_json, lambda report: "\n".join(_status_lines(report)))


def _status_lines(report: Json) -> Iterator[str]:
    yield f"agent-mem {report['version']}, process {report['pid']}, up since {report['started_at']}"
    yield f"Database: {report['db_path']}" + ("" if report["lazy_initialized"] else " (not open)")
    if report.get("database_error"):
        yield f"  {report['database_error']}"
    yield f"Pack cache: {report['cache_hits']} hits, {report['cache_misses']} misses"
    if report["config_error"]:
        yield f"Calls are refused until this is mended: {report['config_error']}"
    yield "Capture:" + " paused" * report["paused"]
    for host, capture in report["capture"].items():
        facts = [
            "on" if capture["enabled"] else "off",
            f"last turn {capture['last_capture'] or 'never'}",
        ]
        facts += [
            f"{capture[key]} {key.replace('_', ' ')}"
            for key in ("skipped", "unreadable_files")
            if capture[key]
        ]
        facts += [f"error: {capture['last_error']}"] if capture["last_error"] else []
        yield f"  {host}: {', '.join(facts)}"
        yield from (f"    cannot read {path}" for path in capture.get("unreadable_paths", ()))
    if report["spool_depth"]:
        yield f"  {report['spool_depth']} turns wait in the spool"
    yield f"Bridges: {len(report['connections'])}"
    for peer in report["connections"][:20]:
        yield (
            f"  {peer['host']}, {peer['profile']}, process {peer['pid']}, last seen "
            f"{peer['last_heartbeat']}"
        )
    for storm in report["spawn_storms"]:
        yield (
            f"Spawn storm: {storm['host']} started {storm['started_last_minute']} bridges in a "
            f"minute, and {storm['alive']} are alive"
        )


@main.command()
@click.option("-n", "--lines", default=50, type=click.IntRange(1), help="How many to show.")
def logs(lines: int) -> None:
    """Show the end of the daemon's log."""
    from agent_mem_daemon.server.logs import LOG_FILE

    path = home() / LOG_FILE
    text = path.read_text("utf-8", "replace") if path.exists() else "Nothing has been logged yet."
    click.echo("\n".join(text.splitlines()[-lines:]))


main.add_command(service.install)
main.add_command(service.uninstall)
with_home(main)
