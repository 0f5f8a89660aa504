"""Finding the transcripts that have changed, usually without looking at them all."""

import heapq
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from agent_mem_daemon.capture.unread import DATABASES, may_hold_sessions
from agent_mem_daemon.hosts.host import Host
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.store.tables.cursors import Cursor, Stamp, stamp
from agent_mem_protocol import VERSION
from agent_mem_protocol.repository import ancestors, is_within

_NEWEST_OF_PROJECT = 24
_NEWEST_OF_ALL = 8
_COARSEST_TICK_NS = 50_000_000  # Changes this close together may get the same modification time.


class Survey:
    def __init__(self, roots: dict[str, str]) -> None:
        self.roots = roots  # Each folder or file, with its host.
        self.cursors: dict[str, Cursor] = {}
        self.due: dict[str, tuple[str, Stamp]] = {}  # Each changed file's host and stamp.
        self.outdated: set[str] = set()  # Unchanged, but read by an older reader.
        # By host, the files that are no transcripts but may hold sessions, with their times.
        self.others: dict[str, dict[str, int]] = {host: {} for host in roots.values()}
        self.is_tallied = False  # Whether the status has taken in all that is known here.
        self._folders: dict[str, int] = {}  # Modification times when they were listed.
        self._parents: dict[str, int] = {}  # The same, for the folders that hold the roots.
        self._likely: dict[str | None, tuple[list[str], list[str]]] = {}

    def host_of(self, path: str) -> str | None:
        return next((host for root, host in self.roots.items() if is_within(path, root)), None)

    def sweep(self) -> list[str]:
        """Look at every file. Returns those that are gone."""
        self._folders.clear()
        self.look_at([path for known in self.others.values() for path in known])
        present = {path for root in self.roots for path in self._walk(root)}
        self.look_at(present)
        self._likely.clear()
        self.is_tallied = False
        return [path for path in list(self.cursors) if path not in present and self.host_of(path)]

    def glance(self, project_root: str | None) -> None:
        """Look at the files most likely in use, and the folders where a new one would appear."""
        if project_root not in self._likely:
            self._likely[project_root] = self._most_likely(project_root)
        files, folders = self._likely[project_root]
        self.look_at([*files, *filter(os.path.isfile, self.roots)])
        for parent in {os.path.dirname(root) for root in self.roots}:  # For a new database.
            with suppress(OSError):
                changed_at = os.stat(parent).st_mtime_ns
                self.is_tallied &= self._parents.get(parent) == changed_at
                self._parents[parent] = changed_at
        for folder in folders:
            with suppress(OSError):
                if os.stat(folder).st_mtime_ns != self._folders.get(folder):
                    self.look_at(path for path in self._walk(folder) if path not in self.cursors)
                    self._likely.clear()

    def look_at(self, paths: Iterable[str]) -> None:
        for path in paths:
            if not (name := self.host_of(path)):
                continue
            host, cursor = HOSTS[name], self.cursors.get(path)
            if not host.is_transcript(path):
                self._note_other(host, path)
                continue
            with suppress(OSError):
                found = stamp(path, host.is_database(path), host.companions(path))
                if not (cursor and cursor.stamp == found):
                    self.due[path] = (name, found)
                elif _is_outdated(cursor):
                    self.outdated.add(path)

    def _note_other(self, host: Host, path: str) -> None:
        if may_hold_sessions(host, path):
            known = self.others[host.name]
            before = known.pop(path, None)
            with suppress(OSError):
                known[path] = stamp(path, is_database=path.endswith(DATABASES))[0]
            self.is_tallied &= known.get(path) == before

    def notice(self, paths: Iterable[str]) -> None:
        """Take in what a watcher reported."""
        for path in paths:
            self.look_at(self._walk(path) if os.path.isdir(path) else [path.removesuffix("-wal")])

    def was_read(self, path: str, cursor: Cursor) -> None:
        previous, self.cursors[path] = self.cursors.get(path), cursor
        self.is_tallied &= bool(previous and previous.is_sound and cursor.is_sound)
        self.outdated.discard(path)
        self.due.pop(path, None)
        self.look_at([path])  # It may have grown meanwhile.
        if any(path not in files for files, _ in self._likely.values()):
            self._likely.clear()

    def _walk(self, folder: str) -> Iterator[str]:
        """Its transcripts, and those of any folder in it that has not been listed yet."""
        if not (host := self.host_of(folder)):
            return
        try:
            changed_at = os.stat(folder).st_mtime_ns
            entries = list(os.scandir(folder))
        except NotADirectoryError:
            yield folder
            return
        except OSError:
            return
        # A folder that has only just changed gets a wrong time, so that it is listed once more.
        self._folders[folder] = changed_at - (abs(time.time_ns() - changed_at) < _COARSEST_TICK_NS)
        for entry in entries:
            if HOSTS[host].is_transcript(entry.path):
                yield entry.path
            elif entry.is_file(follow_symlinks=False):
                self._note_other(HOSTS[host], entry.path)
            elif entry.path not in self._folders and _is_folder_to_enter(entry):
                yield from self._walk(entry.path)

    def _most_likely(self, project_root: str | None) -> tuple[list[str], list[str]]:
        def newest(count: int, paths: Iterable[str]) -> list[str]:
            return heapq.nlargest(count, paths, key=lambda path: self.cursors[path].stamp)

        own = (
            path
            for path, cursor in self.cursors.items()
            if project_root and cursor.cwd and is_within(cursor.cwd, project_root)
        )
        files = list({*newest(_NEWEST_OF_PROJECT, own), *newest(_NEWEST_OF_ALL, self.cursors)})
        busy = heapq.nlargest(_NEWEST_OF_ALL, self._folders, key=self._folders.__getitem__)
        near = {parent for path in (*files, *busy) for parent in ancestors(path)}
        return files, [
            *self.roots,
            *(near & self._folders.keys()) - {*self.roots},
        ]


def _is_folder_to_enter(entry: os.DirEntry[str]) -> bool:
    """A link is followed, unless it leads back to a folder that the walk has come through."""
    if not entry.is_symlink():
        return entry.is_dir()
    target, passed = os.path.realpath(entry), map(os.path.realpath, ancestors(entry.path)[1:])
    return os.path.isdir(target) and not any(is_within(folder, target) for folder in passed)


def _is_outdated(cursor: Cursor) -> bool:
    """An older reader read the file, or another release failed to understand some of it."""
    was_misread = cursor.read_by != VERSION and (cursor.skipped > 0 or cursor.is_unreadable)
    return was_misread or cursor.reader_version < HOSTS[cursor.host].reader_version
