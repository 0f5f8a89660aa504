"""How capture is doing for each host. Kept in a small file, so that asking opens no database."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from agent_mem_daemon import clock
from agent_mem_daemon.capture.survey import Survey
from agent_mem_daemon.capture.unread import unread_files
from agent_mem_daemon.config import CaptureConfig
from agent_mem_daemon.hosts.registry import HOST_NAMES, HOSTS
from agent_mem_protocol.repository import is_within, locate

_PATHS_NAMED = 5
_NAMED_AFTER_PATH = re.compile(r"-\w|[A-Za-z]--")


class HostStatus(msgspec.Struct):
    last_capture: str | None = None
    last_error: str | None = None
    skipped: int = 0
    without_folder: int = 0  # Sessions that were left out, since their project is not known.
    unreadable_files: int = 0
    unreadable_paths: list[str] = []  # The latest few.


class Trouble(NamedTuple):
    warning: str
    source: str  # A transcript's path, or another way in.
    cwd: str | None  # Where its session ran, if that is known.

    def may_concern(self, root: str | None) -> bool:
        if self.cwd and root:
            return is_within(locate(self.cwd).root, root)
        # Some hosts name a transcript's folder after the session's.
        named = [part for part in Path(self.source).parent.parts if _NAMED_AFTER_PATH.match(part)]
        return not (named and root) or re.sub(r"[\W_]", "-", root).lower() in named[-1].lower()


class CaptureStatus:
    def __init__(self, home: Path) -> None:
        self._path = home / "capture.json"
        self._saved = b""
        self.hosts = {host: HostStatus() for host in HOST_NAMES}
        self._errors: dict[str, dict[str, tuple[str, str | None]]] = {h: {} for h in self.hosts}
        self._unreadable: dict[str, dict[str, str | None]] = {}  # By host and file: the cwd.
        with suppress(OSError, msgspec.DecodeError):
            self.hosts |= msgspec.json.decode(self._path.read_bytes(), type=dict[str, HostStatus])

    def captured(self, host: str) -> None:
        self.hosts[host].last_capture = clock.iso(clock.now())

    def note(self, host: str, source: str, error: str | None, cwd: str | None = None) -> None:
        """An error is reported until the file that caused it is read without one."""
        errors = self._errors[host]
        errors.pop(source, None)
        if error:
            errors[source] = error, cwd
        self.hosts[host].last_error = next((text for text, _ in reversed(errors.values())), None)

    def tally(self, survey: Survey) -> None:
        cursors, due = dict(survey.cursors), dict(survey.due)  # A sweep may be changing them.
        for host in HOSTS:
            status, roots = self.hosts[host], [r for r, its in survey.roots.items() if its == host]
            own = {path: cursor for path, cursor in cursors.items() if cursor.host == host}
            waiting = [path for path, (its, _) in due.items() if its == host]
            bad = unread_files(HOSTS[host], roots, own, waiting, dict(survey.others.get(host, {})))
            status.skipped = sum(cursor.skipped for cursor in own.values())
            status.without_folder = sum(cursor.lacks_folder for cursor in own.values())
            status.unreadable_files, status.unreadable_paths = len(bad), bad[:_PATHS_NAMED]
            self._unreadable[host] = {path: own[path].cwd if path in own else None for path in bad}

    def save(self) -> None:
        content = msgspec.json.encode(self.hosts)
        if content != self._saved:
            with suppress(OSError):
                self._path.write_bytes(content)
                self._saved = content

    def report(self, config: CaptureConfig) -> dict[str, Any]:
        return {
            host: {
                "enabled": host in config.hosts,
                "root": next(iter(config.roots_of(host)), None),
                "roots": config.roots_of(host),
                "has_folder": any(
                    Path(root).expanduser().exists() for root in config.roots_of(host)
                ),
                **msgspec.structs.asdict(status),
            }
            for host in HOST_NAMES
            if (status := self.hosts[host])
        }

    def troubles(self, enabled: Collection[str]) -> list[Trouble]:
        advice = "so this may be incomplete: run `agent-mem doctor`"
        found = []
        for host, status in self.hosts.items():
            # An error from before a restart is known only by its text.
            errors = self._errors[host] or ({"": ("", None)} if status.last_error else {})
            for source, (_, cwd) in errors.items():
                found.append(Trouble(f"Capture is failing for {host}, {advice}", source, cwd))
            for path, cwd in self._unreadable.get(host, {}).items() if host in enabled else ():
                found.append(Trouble(f"Cannot read recent {host} transcripts, {advice}", path, cwd))
        return found
