"""Following the hosts' folders between calls, so that turns are stored as they happen."""

import logging
import os
import time
from contextlib import suppress
from pathlib import Path

import anyio

from agent_mem_daemon.capture.survey import Survey
from agent_mem_daemon.capture.transcripts import Transcripts
from agent_mem_daemon.config import ConfigFile
from agent_mem_protocol.errors import Refusal

_REVIEW_SECONDS = 20  # How soon a failure is retried, and a host's new folder is found.
_SWEEP_SECONDS = 600  # In case the OS dropped a notification.

log = logging.getLogger(__name__)


class Watcher:
    """Tells `Transcripts` which files changed, and reads none itself."""

    def __init__(self, transcripts: Transcripts, config: ConfigFile, database: Path) -> None:
        self._transcripts, self._config, self._database = transcripts, config, database
        self._loads = 0
        self._must_stop = self._is_over = False

    def is_set(self) -> bool:
        """Whether to stop. watchfiles polls this, since its thread cannot be cancelled."""
        return self._must_stop or self._is_over or self._loads != self._config.loads

    def stop(self) -> None:
        self._is_over = True
        self._config.changed.set()

    async def run(self) -> None:
        reported = None
        while not self._is_over:
            folders = self._folders()
            self._must_stop, self._loads = False, self._config.loads
            self._config.changed.clear()
            try:
                if folders:
                    await self._watch(folders)
            except (OSError, RuntimeError, ImportError) as error:
                # Out of inotify watches, or no native watcher: look at every file instead.
                if str(error) != reported:
                    reported = str(error)
                    log.warning("cannot watch the transcript folders: %s", error)
                await self._sweep()
            await self._review()
            with anyio.move_on_after(0 if self._must_stop else _REVIEW_SECONDS):
                await self._config.changed.wait()

    def _folders(self) -> dict[str, str]:
        with suppress(Refusal):
            return {
                root: host
                for root, host in self._transcripts.roots().items()
                if os.path.isdir(root)
            }
        return {}

    async def _watch(self, folders: dict[str, str]) -> None:
        from watchfiles import awatch

        changes = awatch(
            *folders,
            watch_filter=None,
            step=200,
            debounce=1000,
            stop_event=self,
            rust_timeout=_REVIEW_SECONDS * 1000,
            yield_on_timeout=True,
        )
        first_look = anyio.create_task_group()
        swept_at = time.monotonic()
        try:
            async with first_look:
                first_look.start_soon(self._read_what_came_before, folders)
                async for changed in changes:
                    await self._transcripts.notice([path for _, path in changed])
                    if time.monotonic() - swept_at > _SWEEP_SECONDS and self._transcripts.is_swept:
                        swept_at = time.monotonic()
                        await self._sweep()
                    if not changed:
                        await self._review()
                    self._must_stop = self._folders() != folders
        except* (OSError, RuntimeError) as group:
            raise group.exceptions[0] from None
        finally:
            self._transcripts.is_watched = False

    async def _read_what_came_before(self, folders: dict[str, str]) -> None:
        """Runs once the watch is in place. With nothing new, the database stays closed."""
        if self._transcripts.is_swept or await anyio.to_thread.run_sync(self._has_news, folders):
            await self._sweep()
        self._transcripts.is_watched = True

    async def _review(self) -> None:
        """For changes that no watch reports: a database, a linked folder, a file open on macOS."""
        if self._transcripts.is_swept and not self._is_over:
            await self._transcripts.glance()

    def _has_news(self, folders: dict[str, str]) -> bool:
        since = self._database.stat().st_mtime_ns if self._database.exists() else 0
        survey = Survey(folders)
        survey.sweep()
        return any(stamp[0] > since for _, stamp in survey.due.values())

    async def _sweep(self) -> None:
        with suppress(Refusal):  # The next call meets the same fault, and reports it.
            await self._transcripts.sweep()
