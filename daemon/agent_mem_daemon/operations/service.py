"""The door to the method table, and what all operations share."""

import inspect
import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio.abc import TaskGroup

from agent_mem_daemon.capture.transcripts import Transcripts
from agent_mem_daemon.config import Config, load_config
from agent_mem_daemon.derivation import fold
from agent_mem_daemon.operations import table
from agent_mem_daemon.operations.activity import Activity
from agent_mem_daemon.operations.call import Behind, Call, Caller, Json
from agent_mem_daemon.operations.upkeep import Upkeep
from agent_mem_daemon.store import metrics
from agent_mem_daemon.store.connection import Store, as_json
from agent_mem_daemon.store.database import Database
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.repository import locate

_REQUESTS_REMEMBERED = 5000
# These write a command's result to their transcript about 0.1 s after the model has it. A verdict
# that missed a failing run would be wrong, so it waits.
_LATE_WRITERS = ("claude-code", "qwen-code")
_WRITE_DELAY_SECONDS = 0.3


class Service:
    def __init__(self, home: Path, activity: Activity, tasks: TaskGroup) -> None:
        self.tasks = tasks  # Cancelled when the daemon stops.
        self.home = home
        self.activity = activity
        self.database = Database(home, self._on_open)
        self.transcripts = Transcripts(
            self.database, self.config, lambda held: self.upkeep.wake(held)
        )
        self.upkeep: Upkeep = Upkeep(self)
        self._config_path = str(home / "config.toml")
        self._config: tuple[object, Config] | None = None

    def _on_open(self, store: Store) -> None:
        self.transcripts.start_over()

    def config(self) -> Config:
        """Always the file's present content. While it is invalid, calls are refused."""
        try:
            found = os.stat(self._config_path)
            stamp: object = (found.st_mtime_ns, found.st_size, found.st_ino)
        except OSError:
            stamp = None
        if not self._config or self._config[0] != stamp:
            self._config = (stamp, config := load_config(self.home))
            self.activity.telemetry_mode = config.daemon.telemetry
            self.upkeep.config_changed()
        return self._config[1]

    async def call(
        self, name: str, given: Json, caller: Caller, request_key: str | None = None
    ) -> Json:
        """A write that is made again under the same `request_key` applies once."""
        operation = table.find(name)
        if operation.writes and caller.read_only:
            raise Refusal(f"{name} writes, and this connection is read-only")
        arguments = operation.read_arguments(given)
        if name == "mem_completion_check" and caller.host in _LATE_WRITERS:
            await anyio.sleep(_WRITE_DELAY_SECONDS)
        if inspect.iscoroutinefunction(operation.function):
            result: Json = await operation.function(self, caller, arguments, request_key)
            return result
        job = partial(operation.function, arguments=arguments)
        return await self.transact(
            caller, job, request_key if operation.writes else None, operation.catches_up
        )

    async def transact(
        self,
        caller: Caller,
        job: Callable[[Call], Json],
        request_key: str | None = None,
        catches_up: bool = True,
    ) -> Json:
        config = self.config()
        place = locate(caller.cwd) if caller.cwd else None
        if catches_up:
            await self.upkeep.replay_spool()
            await self.transcripts.catch_up(place.top if place else None)
        notices = self.transcripts.status.warnings(config.capture.hosts)
        if config.capture.paused:
            notices.append("Capture is paused")
        behind: list[int] = []
        days = config.memory.dormant_after_days

        def attempt(store: Store) -> tuple[Call, Json] | None:
            for project_id in behind:
                with store.transaction():
                    if not fold.advance(store, project_id, days):
                        return None
            call = Call(store, config, caller, place, notices)
            try:
                with store.transaction():
                    result = _once(call, job, request_key)
                    for project_id in call.written:
                        fold.advance(store, project_id, days)
            except Behind as lag:
                behind.append(lag.project_id)
                return None
            _save_measurements(call)
            return call, result

        while not (outcome := await self.database.run_bare(attempt)):
            pass
        call, result = outcome
        if call.cache_hit is not None:
            self.activity.cache["hits" if call.cache_hit else "misses"] += 1
        self.upkeep.wake()
        return result

    async def settle(self, project_id: int) -> None:
        days = self.config().memory.dormant_after_days
        while not await self.database.run(lambda store: fold.advance(store, project_id, days)):
            pass


def _once(call: Call, job: Callable[[Call], Json], request_key: str | None) -> Json:
    if not request_key:
        return job(call)
    if earlier := call.store.value("SELECT result FROM requests WHERE key = ?", request_key):
        return msgspec.json.decode(earlier, type=dict[str, Any])
    result = job(call)
    row_id = call.store.insert("requests", (None, request_key, as_json(result)))
    call.store.execute("DELETE FROM requests WHERE id <= ?", (row_id - _REQUESTS_REMEMBERED,))
    return result


def _save_measurements(call: Call) -> None:
    if call.measurements:
        with (
            suppress(sqlite3.OperationalError),
            call.store.transaction(),
        ):  # A full disk fails no read.
            for measurement in call.measurements:
                metrics.record(call.store, *measurement)
