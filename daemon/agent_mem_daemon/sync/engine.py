"""Turning sync on and off, running its rounds one at a time, and how the last one went."""

import os
import time
from pathlib import Path

import anyio

from agent_mem_daemon import clock
from agent_mem_daemon.capture.writing import Writer
from agent_mem_daemon.config import ConfigFile
from agent_mem_daemon.signals import Signal
from agent_mem_daemon.store.database import Database
from agent_mem_daemon.store.tables import sync_log
from agent_mem_daemon.sync import folder, membership, sending
from agent_mem_daemon.sync.folder import Folder
from agent_mem_daemon.sync.membership import Membership
from agent_mem_daemon.sync.records import Header
from agent_mem_daemon.sync.rounds import Round, Trouble
from agent_mem_daemon.sync.segments import Key, Unusable
from agent_mem_protocol.errors import Refusal

ROUTINE_SECONDS = 5
AFTER_A_REFUSAL_SECONDS = 25
AFTER_A_FAULT_SECONDS = 300
_BETWEEN_FILES_SECONDS = 15  # A turn in progress changes all the time.
_BETWEEN_LOOKS_SECONDS = 300  # For a commit that no turn shows.
_INTERNAL = "an internal error; see `agent-mem-daemon logs`"
_CANNOT_JOIN = {
    "newer": "{} was written by a newer agent-mem. Upgrade this one, then join",
    "other_key": "that is not the key of the sync in {}",
    "damaged": "that key does not open {}. Check it for a typing error, or the files are damaged",
}


class Engine:
    def __init__(self, home: Path, database: Database, config: ConfigFile, writer: Writer) -> None:
        self.turned_on = Signal()
        self.tried = anyio.Event()  # Set once the fields below say anything.
        self.problem: str | None = None  # What stopped the last round.
        self.troubles: list[Trouble] = []
        self.synced_at: int | None = None
        self._home, self._database, self._config, self._writer = home, database, config, writer
        self._one_at_a_time = anyio.Lock()
        self._running = anyio.CancelScope()
        self._folders: dict[str, Folder] = {}
        self._wrote_at = self._looked_at = float("-inf")

    def folder_in(self, given: str) -> Folder:
        """Ours is inside the given one, which may hold other things too."""
        path = os.path.normpath(given)
        path = path if os.path.basename(path) == folder.NAME else os.path.join(path, folder.NAME)
        return self._folders.setdefault(path, Folder(path))

    def require_off(self) -> None:
        if current := membership.load(self._home):
            raise Refusal(
                f"this machine syncs through {current.folder}. Run `agent-mem sync off` first"
            )

    async def create(self, given: str, uids: tuple[str, ...] | None) -> None:
        shared = self.folder_in(given)
        await shared.create()
        if await shared.listing():
            raise Refusal(
                f"{shared.path} already holds a sync. Use `agent-mem sync join`, or another folder"
            )
        self.turn_on(Membership(str(shared.path), Key.new().text, uids))

    async def first_header(self, given: str, key: Key) -> Header:
        """Of any segment that this key opens."""
        shared, causes = self.folder_in(given), set()
        for files in sorted((await shared.listing()).values(), key=lambda files: files[0].size):
            try:
                return (await shared.read(key, files)).header
            except Unusable as failure:
                causes.add(failure.cause)
        reason = next(
            (text for cause, text in _CANNOT_JOIN.items() if cause in causes),
            "no whole file has arrived in {} yet. Try again once the folder is synced",
        )
        raise Refusal(reason.format(shared.path))

    def turn_on(self, joined: Membership) -> None:
        self.require_off()
        membership.save(self._home, joined)
        self.turned_on.set()

    async def turn_off(self) -> None:
        (self._home / membership.FILE_NAME).unlink(missing_ok=True)
        self._running.cancel()
        async with self._one_at_a_time:
            self.problem, self.troubles, self.synced_at = None, [], None
            await self._database.run(lambda store: sync_log.start_over(store, 0))

    async def run(self, is_routine: bool) -> Round:
        async with self._one_at_a_time:
            if not (joined := membership.load(self._home)):
                raise Refusal(membership.OFF)
            with anyio.CancelScope() as self._running:
                try:
                    return await self._round(joined, is_routine)
                except Exception as error:
                    self.problem = str(error) if isinstance(error, Refusal) else _INTERNAL
                    raise
                finally:
                    self.tried.set()
        raise Refusal(membership.OFF)

    async def _round(self, joined: Membership, is_routine: bool) -> Round:
        shared, config = self.folder_in(joined.folder), self._config.current().capture
        this = Round(joined, shared, self._home, self._database, self._writer, config)
        await this.receive(self.troubles if is_routine else [])
        if not is_routine:
            await this.send(looks_back=30 * clock.DAY)
        elif await self._may_send():
            is_look_due = time.monotonic() - self._looked_at > _BETWEEN_LOOKS_SECONDS
            self._looked_at = time.monotonic() if is_look_due else self._looked_at
            if await this.send(looks_back=clock.DAY * is_look_due):
                self._wrote_at = time.monotonic()
        self.problem, self.troubles, self.synced_at = None, this.troubles, clock.now()
        return this

    async def _may_send(self) -> bool:
        is_time = time.monotonic() - self._wrote_at > _BETWEEN_FILES_SECONDS
        return (is_time and not self._writer.is_importing) or await self._database.read(
            sending.has_unsent_erasures
        )
