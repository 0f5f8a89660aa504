"""What the daemon does between calls. With nothing to do, it sleeps without a timer."""

import logging
from contextlib import suppress
from functools import partial

import anyio

from agent_mem_daemon.capture import redacting_again
from agent_mem_daemon.capture.watching import Watcher
from agent_mem_daemon.derivation.turn_folding import RULES_VERSION
from agent_mem_daemon.operations.call import PERSON
from agent_mem_daemon.operations.handoff import doc_refresh
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.erasing import erasure_file, scrubbing
from agent_mem_daemon.store.tables import projects, timeline
from agent_mem_daemon.sync import engine, membership
from agent_mem_protocol import VERSION
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.redaction import REDACTION_VERSION

_GATHER_SECONDS = 0.5
_REST_SECONDS = 2
_SCRUBBED_A_SECOND = 4 << 20  # Bytes. A scrub blocks writes, so it waits for as long a lull.
_BUILD = f"{VERSION} {RULES_VERSION} {REDACTION_VERSION}".encode()

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, service: Service) -> None:
        self._service, self._used = service, service.database.used
        self._watcher = Watcher(service.transcripts, service.config_file, service.database.path)
        # This file names the build that last derived the state, so no database need be opened.
        self._stamp = service.home / "derived-by"
        self._is_outdated = False
        self._seen: dict[int, int] = {}  # Each project's revision when it was last looked after.
        self._config_loads = 0

    def stop(self) -> None:
        self._watcher.stop()

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._watch)
            tasks.start_soon(self._service.transcripts.follow)
            tasks.start_soon(self._read_backlog)
            tasks.start_soon(self._sync)
            self._check_stamp()
            with suppress(Refusal):
                await self._service.replay_spool()
            while True:
                await self._used.wait()
                await anyio.sleep(_GATHER_SECONDS)
                self._used.clear()
                try:
                    await self._do_chores()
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
                self._used.set()

    async def _watch(self) -> None:
        await anyio.sleep(1)  # A host is waiting for its handshake, and `setup` may be importing.
        await self._watcher.run()

    async def _read_backlog(self) -> None:
        await anyio.sleep(1)
        await self._service.backlog.run()

    async def _sync(self) -> None:
        service = self._service
        await anyio.sleep(1)
        while True:
            if not (service.home / membership.FILE_NAME).exists():
                await service.sync.turned_on.wait()
                await anyio.sleep(engine.ROUTINE_SECONDS)
            try:
                await service.call("sync_now", {"is_routine": True}, PERSON)
            except Refusal:  # `sync status` and `doctor` tell of it.
                await anyio.sleep(engine.AFTER_A_REFUSAL_SECONDS)
            except Exception:
                log.exception("sync failed")
                await anyio.sleep(engine.AFTER_A_FAULT_SECONDS)
            await anyio.sleep(engine.ROUTINE_SECONDS)

    async def _do_chores(self) -> None:
        service, database = self._service, self._service.database
        if not (database.is_open or self._is_outdated):
            return
        if is_importing := service.writer.is_importing:
            self._used.set()
        while await database.run(redacting_again.is_due):
            await database.run(redacting_again.advance)
        await database.run(erasure_file.save)
        for project in await database.run(self._changed_projects):
            if is_importing and await database.read(partial(_is_held, project_id=project.id)):
                del self._seen[project.id]
                continue
            while not await database.run(partial(timeline.release, project_id=project.id)):
                pass
            await service.finish_fold(project.id)
            if (settings := service.config().projects.get(project.key)) and settings.sync_doc:
                await self._sync_doc(project.key)
        if self._is_outdated:
            self._is_outdated = False
            with suppress(OSError):
                self._stamp.write_bytes(_BUILD)
            await service.transcripts.sweep()  # Finds transcripts that an older reader read.
        if await database.run(scrubbing.is_due):
            await doc_refresh.refresh_blocks(service)
            if not await self._is_quiet_for(database.path.stat().st_size // _SCRUBBED_A_SECOND):
                return
            await database.run_bare(scrubbing.scrub)
        if await self._is_quiet_for(_REST_SECONDS):
            await database.rest()

    async def _is_quiet_for(self, seconds: float) -> bool:
        with anyio.move_on_after(seconds) as quiet:
            await self._used.wait()
            self._used.set()
        return quiet.cancelled_caught

    def _changed_projects(self, store: Store) -> list[projects.Project]:
        if self._config_loads != self._service.config_file.loads:
            self._config_loads, self._seen = self._service.config_file.loads, {}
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


def _is_held(store: Store, project_id: int) -> bool:
    return timeline.has(store, project_id, timeline.HELD)
