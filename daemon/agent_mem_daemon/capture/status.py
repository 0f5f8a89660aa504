"""How capture is doing for each host. Kept in a small file, so that asking opens no database."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import msgspec

from agent_mem_daemon import clock
from agent_mem_daemon.config import Host
from agent_mem_daemon.store.cursors import Cursor

_SAME_FORMAT_WITHIN_NS = 3600 * 10**9


class HostStatus(msgspec.Struct):
    last_capture: str | None = None
    last_error: str | None = None
    skipped: int = 0
    unreadable_files: int = 0


class CaptureStatus:
    def __init__(self, home: Path) -> None:
        self._path = home / "capture.json"
        self._saved = b""
        self.hosts = {host: HostStatus() for host in get_args(Host)}
        self._errors: dict[str, dict[str, str]] = {host: {} for host in self.hosts}
        with suppress(OSError, msgspec.DecodeError):
            self.hosts |= msgspec.json.decode(self._path.read_bytes(), type=dict[str, HostStatus])

    def captured(self, host: str) -> None:
        self.hosts[host].last_capture = clock.iso(clock.now())

    def note(self, host: str, source: str, error: str | None) -> None:
        """An error stands until its own source works again."""
        errors = self._errors[host]
        errors.pop(source, None)
        if error:
            errors[source] = error
        self.hosts[host].last_error = next(reversed(errors.values()), None)

    def tally(self, cursors: Iterable[Cursor]) -> None:
        by_host: dict[str, list[Cursor]] = {host: [] for host in self.hosts}
        for cursor in cursors:
            by_host[cursor.host].append(cursor)
        for host, own in by_host.items():
            # An old unreadable file is no sign of a change once newer ones are understood.
            good = (c.stamp[0] for c in own if c.has_turns and not c.is_unreadable)
            since = max(good, default=0) - _SAME_FORMAT_WITHIN_NS
            self.hosts[host].skipped = sum(cursor.skipped for cursor in own)
            self.hosts[host].unreadable_files = sum(
                c.is_unreadable and c.stamp[0] > since for c in own
            )

    def save(self) -> None:
        content = msgspec.json.encode(self.hosts)
        if content != self._saved:
            with suppress(OSError):
                self._path.write_bytes(content)
                self._saved = content

    def report(self, roots: dict[Host, str]) -> dict[str, Any]:
        return {
            host: {
                "enabled": host in roots,
                "root": roots.get(host),
                **msgspec.structs.asdict(status),
            }
            for host in get_args(Host)
            if (status := self.hosts[host])
        }

    def warnings(self, roots: dict[Host, str]) -> list[str]:
        failing = [h for h, status in self.hosts.items() if status.last_error]
        changed = [h for h in roots if self.hosts[h].unreadable_files]
        templates = (
            ("Capture is failing for {}", failing),
            ("Cannot read recent {} transcripts", changed),
        )
        return [
            f"{template.format(', '.join(hosts))}, so this may be incomplete: run `agent-mem "
            "doctor`"
            for template, hosts in templates
            if hosts
        ]
