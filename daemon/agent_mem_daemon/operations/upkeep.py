"""What the daemon does between calls. With nothing to do, it sleeps without a timer."""

import logging
import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

import anyio

from agent_mem_daemon.capture import redacting_again
from agent_mem_daemon.capture.transcripts import Transcripts
from agent_mem_daemon.capture.watching import Watcher
from agent_mem_daemon.config import Config
from agent_mem_daemon.derivation.turn_folding import RULES_VERSION
from agent_mem_daemon.operations.call import PERSON, Caller, Json
from agent_mem_daemon.store import projects, scrubbing, timeline
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.database import Database
from agent_mem_protocol import VERSION, jsontext
from agent_mem_protocol.errors import Refusal, Unavailable
from agent_mem_protocol.notify import SPOOL
from agent_mem_protocol.redaction import REDACTION_VERSION

_GATHER_SECONDS = 0.5
_IMPORT_OVER_SECONDS = 5  # An import that has stored nothing for this long was abandoned.
_REST_SECONDS = 2
_BUILD = f"{VERSION} {RULES_VERSION} {REDACTION_VERSION}".encode()

log = logging.getLogger(__name__)


class Tended(Protocol):
    """What upkeep needs of the service that owns it."""

    home: Path
    database: Database
    transcripts: Transcripts

    def config(self) -> Config: ...
    async def call(self, name: str, given: Json, caller: Caller) -> Json: ...
    async def settle(self, project_id: int) -> None: ...


class Upkeep:
    def __init__(self, service: Tended) -> None:
        self._service = service
        self._watcher = Watcher(service.transcripts, service.database.path, self._read_all)
        self._spool = str(service.home / SPOOL)
        # Names the build that last derived the state, so that knowing it opens no database.
        self._stamp = service.home / "derived-by"
        self._is_outdated = False
        self._wake = anyio.Event()
        self._held_at = float("-inf")
        self._imported_at = float("-inf")
        self._seen: dict[int, int] = {}  # Each project's revision when it was last looked after.
        self._replaying = anyio.Lock()

    def wake(self, held: bool = False) -> None:
        if held:
            self._held_at = time.monotonic()
        self._wake.set()

    def importing(self) -> None:
        """Leave old transcripts to the import that is reading them."""
        self._imported_at = time.monotonic()

    def config_changed(self) -> None:
        self._seen.clear()
        self._watcher.restart()

    def stop(self) -> None:
        self._watcher.stop()

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._watch)
            self._check_stamp()
            with suppress(Refusal):
                await self.replay_spool()
            while True:
                await self._wake.wait()
                await anyio.sleep(_GATHER_SECONDS)
                self._wake = anyio.Event()
                try:
                    await self._tend()
                except Refusal as error:
                    log.warning("%s", error)
                except Exception:
                    log.exception("upkeep failed")

    def _check_stamp(self) -> None:
        with suppress(OSError):
            if not (self._stamp.exists() and self._service.database.path.exists()):
                self._stamp.write_bytes(_BUILD)
            elif self._stamp.read_bytes() != _BUILD:
                self._is_outdated = True
                self.wake()

    async def _watch(self) -> None:
        await anyio.sleep(1)  # A host is waiting for its handshake, and `setup` may be importing.
        await self._watcher.run()

    async def _read_all(self) -> None:
        await self._service.transcripts.catch_up()
        if time.monotonic() - self._imported_at > _IMPORT_OVER_SECONDS:
            await self._service.transcripts.read_backlog()

    async def _tend(self) -> None:
        service, database = self._service, self._service.database
        if not (database.is_open or self._is_outdated):
            return
        if time.monotonic() - self._held_at < _IMPORT_OVER_SECONDS:
            self._wake.set()
        while await database.run(redacting_again.is_due):
            await database.run(redacting_again.advance)
        for project in await database.run(self._changed_projects):
            if time.monotonic() - self._held_at >= _IMPORT_OVER_SECONDS:
                await self.release(project.id)
            else:
                self._seen.pop(project.id, None)
            await service.settle(project.id)
            if (settings := service.config().projects.get(project.key)) and settings.sync_doc:
                await self._sync_doc(project.key)
        if self._is_outdated:
            self._is_outdated = False
            with suppress(OSError):
                self._stamp.write_bytes(_BUILD)
            await service.transcripts.sweep()  # The watcher then reads what older readers read.
            self._watcher.restart()
        if await database.run(scrubbing.is_due):
            await database.run_bare(scrubbing.scrub)
        with anyio.move_on_after(_REST_SECONDS) as quiet:
            await self._wake.wait()
        if quiet.cancelled_caught:
            await database.rest()

    def _changed_projects(self, store: Store) -> list[projects.Project]:
        revisions = timeline.revisions(store)
        changed = [key for key, revision in revisions.items() if self._seen.get(key) != revision]
        self._seen = revisions
        return [projects.by_id(store, project_id) for project_id in changed]

    async def _sync_doc(self, key: str) -> None:
        try:
            await self._service.call(
                "sync_doc", {"project_key": key, "between_turns": True}, PERSON
            )
        except Refusal as error:
            log.warning("%s", error)

    async def release(self, project_id: int) -> None:
        while not await self._service.database.run(
            partial(timeline.release, project_id=project_id)
        ):
            pass

    def spooled(self) -> list[str]:
        try:
            return sorted(name for name in os.listdir(self._spool) if name.endswith(".json"))
        except OSError:
            return []

    async def replay_spool(self) -> None:
        if not self.spooled() or self._replaying.statistics().owner == anyio.get_current_task():
            return
        async with self._replaying:
            for name in self.spooled():
                path = os.path.join(self._spool, name)
                try:
                    with open(path, "rb") as file:
                        await self._service.call(
                            "notify", dict(jsontext.decode(file.read())), PERSON
                        )
                except Unavailable:
                    return
                except Exception as error:  # Kept, it would fail every later call too.
                    log.warning("dropped spooled turn %s: %s", name, type(error).__name__)
                with suppress(OSError):
                    os.unlink(path)
