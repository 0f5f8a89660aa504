"""Storing what was read, in short transactions."""

import time
from collections.abc import Iterator
from functools import partial

import anyio
from msgspec import Struct

from agent_mem_daemon.capture import reading
from agent_mem_daemon.capture.intake import Intake, Step
from agent_mem_daemon.capture.reading import End, ScreenedBatch
from agent_mem_daemon.config import ConfigFile
from agent_mem_daemon.derivation.fold import SLICE_SECONDS
from agent_mem_daemon.git import identity
from agent_mem_daemon.git.checkout import branch_of
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.database import Database
from agent_mem_daemon.store.tables import projects
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.repository import Place, locate

_IMPORT_OVER_SECONDS = 5  # An import that has stored nothing for this long was abandoned.
_READING_SECONDS = 0.03
_WRITING_SECONDS = 2 * SLICE_SECONDS


class Tally(Struct):
    turns_added: int = 0
    turns_updated: int = 0
    turns_refused: int = 0  # Excluded, paused or forgotten.
    acts_added: int = 0
    skipped: int = 0
    project_ids: set[int] = set()

    @property
    def stored(self) -> int:
        return self.turns_added + self.turns_updated

    def add(self, intake: Intake) -> None:
        self.turns_added += intake.outcomes["added"]
        self.turns_updated += intake.outcomes["updated"]
        self.turns_refused += intake.outcomes["refused"]
        self.acts_added += intake.acts_added
        self.skipped += intake.skipped
        self.project_ids |= intake.project_ids


class Writer:
    def __init__(self, database: Database, config: ConfigFile) -> None:
        self._database, self._config = database, config
        self._held_at = float("-inf")
        self._folders_met: set[str] = set()

    @property
    def is_importing(self) -> bool:
        """Whether an import is under way, during which turns are held back from the fold."""
        return time.monotonic() - self._held_at < _IMPORT_OVER_SECONDS

    async def take_steps(self, steps: Iterator[Step], tally: Tally, held: bool = True) -> None:
        def take_some(store: Store) -> bool | Refusal:
            intake = Intake(store, config, held)
            deadline = time.monotonic() + _WRITING_SECONDS
            try:
                for step in steps:
                    step(intake)
                    if time.monotonic() > deadline:
                        return False
            except Refusal as error:
                return error  # What came before it is still committed.
            finally:
                tally.add(intake)
            return True

        outcome: bool | Refusal = False
        while not outcome:
            config = self._config.current().capture
            self._held_at = time.monotonic() if held else self._held_at
            outcome = await self._database.run(take_some)
            self._database.used.set()
        if isinstance(outcome, Refusal):
            raise outcome

    async def read_some(self, pieces: reading.Pieces) -> tuple[list[ScreenedBatch], End | None]:
        """Reads for a moment in a thread, so that a slow or locked file does not block others."""

        def read() -> tuple[list[ScreenedBatch], End | None]:
            self._database.wait_for_reader()
            found: list[ScreenedBatch] = []
            deadline = time.monotonic() + _READING_SECONDS
            for piece in pieces:
                if isinstance(piece, End):
                    return found, piece
                found += [] if reading.is_empty(piece) else [piece]
                if time.monotonic() > deadline:
                    break
            return found, None

        return await anyio.to_thread.run_sync(read)

    async def steps_of(
        self, pieces: list[ScreenedBatch], host: str, folder: str | None, is_live: bool
    ) -> list[Step]:
        folders = {folder or each.turn.cwd or "" for piece in pieces for each in piece.turns}
        if new := {name for name in folders - self._folders_met if name and "\0" not in name}:
            self._folders_met |= new
            await self._ask_git_about({*map(locate, new)})
        return [
            partial(Intake.take, piece=piece, host=host, folder=folder, is_live=is_live)
            for piece in pieces
        ]

    async def _ask_git_about(self, places: set[Place]) -> None:
        """Fills git's caches for new folders, so that the transaction need not wait for git."""

        def unknown(store: Store) -> list[Place]:
            return [p for p in places if p.git_dir and not projects.is_known(store, p.root)]

        for place in await self._database.read(unknown):
            for question in (identity.root_commit, identity.remote, branch_of):
                await anyio.to_thread.run_sync(question, place)
