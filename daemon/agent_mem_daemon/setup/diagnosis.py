"""The checks behind `agent-mem doctor`. They change no settings."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from agent_mem_daemon.config import load_config
from agent_mem_daemon.hosts.host import Host
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.hosts.settings.launcher import home_arguments, option_value
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import Entry, Wiring
from agent_mem_daemon.setup.login_service import login_service
from agent_mem_daemon.setup.mcp_client import mcp_session
from agent_mem_daemon.sync.wording import describe
from agent_mem_protocol.endpoint import default_home, find_home
from agent_mem_protocol.errors import Refusal

Json = dict[str, Any]
_SEE_LOG = "read `agent-mem-daemon logs`, mend the cause, then run `agent-mem-daemon restart`"


class Finding(NamedTuple):
    status: Literal["ok", "note", "problem"]
    subject: str
    detail: str
    fix: str = ""


def diagnose(home: Path, ask_daemon: Callable[[str], Json]) -> list[Finding]:
    findings = []
    captured: set[str] = set()
    try:
        captured.update(load_config(home).capture.hosts)
    except (Refusal, OSError) as error:
        findings.append(Finding("problem", "config", str(error), "mend that file"))

    runtime: Json = {}
    database = _check_database(home, ask_daemon)  # First, because it brings capture up to date.
    try:
        runtime = ask_daemon("mem_health_runtime")
    except (Refusal, OSError) as error:
        findings.append(Finding("problem", "daemon", str(error), _SEE_LOG))
    else:
        findings += [*_check_daemon(runtime), database, *_check_projects(ask_daemon)]
        findings += _check_sync(ask_daemon)
    findings += _check_service(home)

    hosts = [host for host in HOSTS.values() if host.name in captured or host.is_installed()]
    if not hosts:
        findings.append(Finding("note", "hosts", "no coding agent was found"))
    for host in hosts:
        # Someone who set up only some hosts has left the others out on purpose.
        is_expected = host.name in captured or not captured
        findings += _check_host(host, home, is_expected, runtime.get("capture", {}).get(host.name))
    return findings


def _check_daemon(runtime: Json) -> Iterator[Finding]:
    yield Finding("ok", "daemon", f"version {runtime['version']}, pid {runtime['pid']}")
    if runtime["paused"]:
        yield Finding(
            "note", "capture", "paused, so no turn is kept", "run `agent-mem capture resume`"
        )
    for storm in runtime["spawn_storms"]:
        started, alive = storm["started_last_minute"], storm["alive"]
        detail = f"{storm['host']} started {started} bridges in a minute, and {alive} are alive"
        yield Finding("problem", "spawn storm", detail, f"restart {storm['host']}")
    if depth := runtime["spool_depth"]:
        yield Finding("note", "spool", f"{depth} notified turns are waiting to be stored")


def _check_database(home: Path, ask_daemon: Callable[[str], Json]) -> Finding:
    try:
        problems = ask_daemon("check_database")["problems"]
    except (Refusal, OSError) as error:
        problems = [str(error)]
    if not problems:
        return Finding("ok", "database", "the integrity check is clean")
    fix = (
        f"make sure that {home} is writable and its disk has room. If the database is damaged, "
        "run `agent-mem-daemon stop`, move the file aside, and run `agent-mem import`"
    )
    return Finding("problem", "database", "; ".join(problems), fix)


def _check_projects(ask_daemon: Callable[[str], Json]) -> Iterator[Finding]:
    with suppress(Refusal, OSError):  # The database's own finding tells of that.
        for twin in ask_daemon("twin_projects")["items"]:
            key, into = twin["project_key"], twin["into"]
            detail = f"{key} and {into} look like one project, and have separate memories"
            yield Finding(
                "note", "projects", detail, f"run `agent-mem projects merge {key} {into}`"
            )


def _check_sync(ask_daemon: Callable[[str], Json]) -> Iterator[Finding]:
    try:
        status = ask_daemon("sync_status")
    except (Refusal, OSError) as error:
        yield Finding("note", "sync", str(error))
        return
    if status["problem"]:
        yield Finding("problem", "sync", status["problem"], "mend that, then `agent-mem sync now`")
    elif status["state"] != "off":
        yield Finding("ok", "sync", f"{status['folder']}; {status['unsent']} waiting to be sent")
    for machine in status["machines"]:
        fix = "set both clocks right" if machine["clock_ahead_minutes"] else ""
        yield Finding("problem" if fix else "ok", "sync machine", describe(machine), fix)
    for file in status["files"]:
        detail, _, fix = f"{file['name']} {file['detail']}".partition(". ")
        yield Finding("problem" if fix else "note", "sync file", detail, fix)


def _check_service(home: Path) -> Iterator[Finding]:
    service = login_service(home)
    if not service.path.exists():
        yield Finding("ok", "login service", "not installed; the daemon starts on demand")
    elif service.is_current():
        yield Finding("ok", "login service", str(service.path))
    else:
        detail = f"{service.path} differs from what this installation would write"
        yield Finding("note", "login service", detail, "run `agent-mem-daemon install`")


def _check_host(host: Host, home: Path, is_expected: bool, capture: Json | None) -> list[Finding]:
    run_setup = f"run `{' '.join(['agent-mem setup --host', host.name, *home_arguments(home)])}`"
    subject, findings = f"{host} settings", []
    try:
        if wiring := host.wiring:
            if not (entry := wiring.registered_entry()):
                detail = f"the bridge is not registered in {wiring.servers_file()}"
                return [Finding("problem" if is_expected else "note", subject, detail, run_setup)]
            findings = list(_check_entry(wiring, home, entry, run_setup))
    except Refusal as error:
        findings = [Finding("problem", subject, str(error), f"mend that file, then {run_setup}")]
    if capture is not None:
        findings.append(_check_capture(host, capture, run_setup))
    return findings


def _check_entry(wiring: Wiring, home: Path, entry: Entry, run_setup: str) -> Iterator[Finding]:
    subject, path = f"{wiring.host} settings", wiring.servers_file()
    outdated = wiring.pending_edits(home)
    chosen_home = option_value(entry.arguments, "--home") or entry.variables.get("AGENT_MEM_HOME")
    bridge_home = find_home(chosen_home or default_home())

    for detail, fix in wiring.obstacles():
        yield Finding("problem", subject, detail, fix)
    if not shutil.which(entry.command):
        yield Finding("problem", subject, f"{entry.command} cannot be run", run_setup)
    elif bridge_home != str(home):
        yield Finding("problem", subject, f"the bridge uses {bridge_home}, not {home}", run_setup)
    else:
        if outdated:
            paths = " and ".join(str(file.path) for file in outdated)
            detail = f"the bridge's path, options, approvals or hooks are out of date in {paths}"
            yield Finding("problem", subject, detail, run_setup)
        else:
            yield Finding("ok", subject, str(path))
        yield from _check_hooks(wiring)
        yield _shake_hands(wiring, entry)


def _check_hooks(wiring: Wiring) -> Iterator[Finding]:
    path = wiring.hooks_file()
    if not (wiring.hooks and path and path in wiring.edited_paths()):
        return
    if entered := wiring.hooks.entered(file := SettingsFile(path)):
        if file.get("disableAllHooks") or file.get("hooksConfig", "enabled") is False:
            detail = f"all hooks are turned off in {file.path}"
            yield Finding(
                "problem", f"{wiring.host} hooks", detail, "turn them on, or use `--hooks none`"
            )
        else:
            detail = ". ".join(filter(None, [", ".join(entered), wiring.hooks.advice]))
            yield Finding("ok", f"{wiring.host} hooks", detail)


def _shake_hands(wiring: Wiring, entry: Entry) -> Finding:
    subject = f"{wiring.host} handshake"
    inherited = {name: value for name, value in os.environ.items() if name != "AGENT_MEM_HOME"}
    command = [entry.command, *entry.arguments]
    try:
        with mcp_session(
            "agent-mem-doctor", command, Path.home(), inherited | entry.variables
        ) as client:
            tools = client.request("tools/list")["tools"]
    except (Refusal, OSError) as error:
        fix = f"check the command and args in {wiring.servers_file()}, or reinstall agent-mem"
        return Finding("problem", subject, str(error), fix)
    return Finding("ok", subject, f"the bridge offers {len(tools)} tools")


def _check_capture(host: Host, capture: Json, run_setup: str) -> Finding:
    subject, roots = f"{host} capture", host.transcript_roots()
    if not capture["enabled"]:
        return Finding("problem", subject, "off, so its turns are not remembered", run_setup)
    read = {Path(folder).expanduser().resolve() for folder in capture["roots"]}
    if unread := [root for root in roots if root.resolve() not in read]:
        detail = f"reads {capture['root']}, but the host writes to {unread[0]}"
        return Finding("problem", subject, detail, run_setup)
    upgrade = "upgrade agent-mem, as the host's format may have changed"
    if capture["last_error"]:
        return Finding("problem", subject, str(capture["last_error"]), f"mend that, or {upgrade}")
    if capture["unreadable_files"]:
        named = ", ".join(capture["unreadable_paths"])
        detail = f"transcripts that were not understood: {capture['unreadable_files']} ({named})"
        return Finding("problem", subject, detail, upgrade)
    last = capture["last_capture"]
    detail = f"last turn stored at {last}" if last else f"watching {roots[0]}; no turn yet"
    if count := capture["without_folder"]:
        fix = "if one is a project's, run `agent-mem import --project DIR FILE`"
        return Finding("note", subject, f"{detail}; sessions that name no folder: {count}", fix)
    if capture["skipped"]:
        return Finding("note", subject, f"{detail}; {capture['skipped']} records were skipped")
    return Finding("ok", subject, detail)
