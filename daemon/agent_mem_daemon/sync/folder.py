"""The shared folder. It may be missing or hang, so only a thread that can be left touches it."""

import asyncio
import os
import re
import stat
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import anyio

from agent_mem_daemon.sync import records, segments
from agent_mem_daemon.sync.segments import Key, Unusable
from agent_mem_protocol.errors import Refusal

T = TypeVar("T")

NAME = "agent-mem-sync"
PLACEHOLDER = ".icloud"
PATIENCE_SECONDS = 15.0
_RELEASE_SECONDS = 5
# Also within the names of drafts, placeholders and conflict copies.
_SEGMENT = re.compile(r"([0-9a-f]{32}).*\.seg")


class File(NamedTuple):
    name: str
    size: int
    modified: int


class Content(NamedTuple):
    header: records.Header
    records: list[records.Record]
    size: int


def looks(files: list[File]) -> str:
    """Changes when any of a segment's files does."""
    return repr(sorted(map(tuple, files)))


def _open_like_parent(path: Path, bits: int) -> None:
    """The daemon's umask would shut out a sync tool or a container that runs as another user."""
    with suppress(OSError):
        path.chmod(path.parent.stat().st_mode & bits)


class Folder:
    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self._busy = threading.Lock()

    async def create(self) -> None:
        def create() -> None:
            self.path.parent.mkdir(exist_ok=True)
            self.path.mkdir(exist_ok=True)
            _open_like_parent(self.path, 0o7777)

        await self._do(create)

    async def listing(self) -> dict[str, list[File]]:
        """Each segment's files, the one with its plain name first."""

        def scan() -> dict[str, list[File]]:
            found = defaultdict(list)
            for name in sorted(os.listdir(self.path), key=lambda name: (len(name), name)):
                if match := _SEGMENT.search(name):
                    with suppress(FileNotFoundError):
                        status = os.stat(os.path.join(self.path, name))
                        if stat.S_ISREG(status.st_mode):
                            found[match[1]].append(File(name, status.st_size, status.st_mtime_ns))
            return dict(found)

        return await self._do(scan)

    async def read(self, key: Key, files: list[File]) -> Content:
        """From the first of its files that is whole."""

        def read_any() -> Content:
            failures = []
            for file in files:
                try:
                    return self._read(key, file)
                except Unusable as failure:
                    failures.append(failure)
            raise failures[0]

        return await self._do(read_any)

    def _read(self, key: Key, file: File) -> Content:
        if file.name.endswith((PLACEHOLDER, ".tmp")):
            raise Unusable("incomplete")
        try:
            with open(self.path / file.name, "rb") as opened:
                text = segments.unseal(key, opened.read(min(file.size, segments.MOST_BYTES)))
            return Content(*records.decode(text), len(text))
        except FileNotFoundError:
            raise Unusable("incomplete") from None
        except OSError:
            raise Unusable("unreadable") from None
        except (ValueError, RecursionError):
            raise Unusable("damaged") from None

    async def write(self, key: Key, name: str, text: bytes) -> File:
        def write() -> File:
            path = self.path / f"{name}.seg"
            try:
                with open(draft := path.with_name(f".{path.name}.tmp"), "xb") as file:
                    file.write(segments.seal(key, text))
                    file.flush()
                    os.fsync(file.fileno())
                _open_like_parent(draft, 0o666)
                status = draft.replace(path).stat()
            finally:
                draft.unlink(missing_ok=True)
            return File(path.name, status.st_size, status.st_mtime_ns)

        return await self._do(write)

    async def delete(self, files: list[File]) -> None:
        for file in files:
            await self._do(partial((self.path / file.name).unlink, missing_ok=True))

    async def _do(self, job: Callable[[], T]) -> T:
        silent = Refusal(f"{self.path} does not answer. Nothing is lost; it is tried again")

        outcome: Future[T] = Future()
        outcome.set_running_or_notify_cancel()

        def alone() -> None:
            if not self._busy.acquire(timeout=_RELEASE_SECONDS):  # An earlier job still hangs.
                outcome.set_exception(silent)
                return
            try:
                outcome.set_result(job())
            except Exception as error:
                outcome.set_exception(error)
            finally:
                self._busy.release()

        # The process would wait at its exit for one of anyio's threads.
        threading.Thread(target=alone, name="sync folder", daemon=True).start()
        with anyio.move_on_after(PATIENCE_SECONDS):
            try:
                return await asyncio.wrap_future(outcome)
            except FileNotFoundError:
                raise Refusal(
                    f"{self.path} is missing. Is its drive mounted, and has it been synced yet?"
                ) from None
            except OSError as error:
                raise Refusal(f"{self.path} cannot be used: {error.strerror}") from None
        raise silent
