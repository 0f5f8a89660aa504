"""Running an operation: reading new transcripts first, then its transaction, git and the fold."""

import inspect
import logging
import math
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import anyio
import msgspec
from msgspec import Struct

from agent_mem_daemon.capture import redacting_again
from agent_mem_daemon.capture.backlog import Backlog
from agent_mem_daemon.capture.transcripts import Transcripts
from agent_mem_daemon.capture.writing import Writer
from agent_mem_daemon.config import Config, ConfigFile
from agent_mem_daemon.derivation import fold
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.operations import table
from agent_mem_daemon.operations.activity import Activity
from agent_mem_daemon.operations.call import (
    PERSON,
    Behind,
    Call,
    CallContext,
    Caller,
    Json,
    NeedsGit,
    NotYetWritten,
)
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.database import Database
from agent_mem_daemon.store.tables import metrics, requests
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.sync.engine import Engine
from agent_mem_protocol import jsontext
from agent_mem_protocol.arguments import InProject
from agent_mem_protocol.errors import Refusal, Unavailable
from agent_mem_protocol.notify import SPOOL
from agent_mem_protocol.repository import locate

T = TypeVar("T")
Job = Callable[[Call], T]
# Starts the inspector, given how to call the method table and a port. Gives its port and keys.
ServeWeb = Callable[[Any, int], Awaitable[Any]]

_MEASURING_SECONDS = 0.02
_FOR_THE_LAST_TURNS_SECONDS = 3.0
_WHILE_IMPORTING_SECONDS = 0.03  # During an import the fold cannot finish, so do not wait long.
# These hosts write a command's result to their transcript about 0.1 s after the model has it. A
# verdict that missed a failing run would be wrong, so it waits.
_LATE_WRITERS = [host.name for host in HOSTS.values() if host.writes_late]
WRITE_DELAY_SECONDS = 0.3

log = logging.getLogger(__name__)


class _ResultErased(Exception):
    """The request was applied before, and a later `forget` erased its stored result."""


class Service:
    def __init__(self, home: Path, activity: Activity, serve_web: ServeWeb | None = None) -> None:
        self.serve_web = serve_web
        self.site: Any = None  # What `serve_web` gave, once the inspector runs.
        self.starting_site = anyio.Lock()
        self._pack_baselines: dict[tuple[int, str], int] = {}
        self.home = home
        self.activity = activity
        self.config_file = ConfigFile(home)
        self.database = Database(home, redacting_again.note_if_empty)
        self.writer = Writer(self.database, self.config_file)
        self.transcripts = Transcripts(self.database, self.config_file, self.writer)
        self.backlog = Backlog(self.database, self.config_file, self.writer, self.transcripts)
        self.sync = Engine(home, self.database, self.config_file, self.writer)
        self._spool = home / SPOOL
        self._replaying = anyio.Lock()
        self._said: deque[tuple[object, ...]] = deque(maxlen=1000)

    def is_first_time(self, *key: object) -> bool:
        """True only the first time for each key, so that a hook says a thing only once."""
        if key in self._said:
            return False
        self._said.append(key)
        return True

    def config(self) -> Config:
        config = self.config_file.current()
        self.activity.telemetry_mode = config.daemon.telemetry
        return config

    async def call(
        self, name: str, given: Json, caller: Caller, request_key: str | None = None
    ) -> Json:
        """A write that is made again under the same `request_key` applies once."""
        operation = table.find(name)
        if operation.writes and caller.read_only:
            raise Refusal(f"{name} writes, and this connection is read-only")
        arguments = operation.read_arguments(given)
        if name == "mem_completion_check" and caller.host in _LATE_WRITERS:
            await anyio.sleep(WRITE_DELAY_SECONDS)
        is_about_here = isinstance(arguments, InProject) and not (
            arguments.project_key or getattr(arguments, "all_projects", False)
        )
        caller = caller._replace(tool=name, is_about_here=is_about_here)
        if caller.host in HOSTS and HOSTS[caller.host].shares_servers:
            caller = await self._in_its_sessions_folder(caller, caller.host)
        job = partial(operation.function, arguments=arguments)
        try:
            if inspect.iscoroutinefunction(operation.function):
                return _as_json(await operation.function(self, caller, arguments, request_key))
            if operation.writes:
                return await self.transact_once(caller, job, request_key, operation.catches_up)
        except _ResultErased:
            return dict(requests.ERASED)
        return _as_json(await self.read(caller, job, operation.catches_up, operation.patience))

    async def _in_its_sessions_folder(self, caller: Caller, host: str) -> Caller:
        """If sessions of several projects could be calling, the call has to name its project."""
        await self.transcripts.catch_up()
        folders = self.transcripts.folders_calling(host, caller.tool)
        if not folders:
            return caller
        is_clear = len({locate(folder).root for folder in folders}) == 1
        return caller._replace(cwd=min(folders) if is_clear else None)

    async def read(
        self, caller: Caller, job: Job[T], catches_up: bool = True, patience: float = math.inf
    ) -> T:
        context = await self._context(caller, catches_up)
        if self.writer.is_importing and patience <= table.URGENT:
            patience = _WHILE_IMPORTING_SECONDS
        spare = _FOR_THE_LAST_TURNS_SECONDS
        context.may_await_turn = (
            caller.host in _LATE_WRITERS and caller.host in self.config().capture.hosts
        )

        def attempt(store: Store) -> tuple[Call, T]:
            call = Call(store, context)
            return call, job(call)

        while True:
            try:
                return await self._conclude(*await self.database.read(attempt))
            except NeedsGit as need:
                await _ask_git(context, need)
            except NotYetWritten:
                await anyio.sleep(WRITE_DELAY_SECONDS)
                context = await self._context(caller, catches_up)
            except Behind as lag:
                # If little is left to fold, wait longer: a busy machine is slow even at that.
                started = anyio.current_time()
                with anyio.move_on_after(patience + spare * lag.is_nearly_there):
                    await self.finish_fold(lag.project_id)
                waited = anyio.current_time() - started
                patience, spare = max(patience - waited, 0), spare - max(waited - patience, 0)
                context.accepts_lag = not patience and not (lag.is_nearly_there and spare > 0)

    async def transact_once(
        self,
        caller: Caller,
        job: Job[Struct | Json],
        request_key: str | None,
        catches_up: bool = True,
    ) -> Json:
        """A request that is sent again gets the stored result, and changes nothing."""

        def once(call: Call) -> Json:
            if request_key and (earlier := requests.result_of(call.store, request_key)):
                if earlier == requests.ERASED:
                    raise _ResultErased
                return earlier
            result = _as_json(job(call))
            if request_key:
                requests.remember(call.store, request_key, result)
            return result

        return await self.transact(caller, once, catches_up)

    async def transact(self, caller: Caller, job: Job[T], catches_up: bool = True) -> T:
        context = await self._context(caller, catches_up)
        behind: list[int] = []
        days = context.config.memory.dormant_after_days

        def attempt(store: Store) -> tuple[Call, T] | None:
            for project_id in behind:
                with store.transaction():
                    if not fold.advance(store, project_id, days):
                        return None
            call = Call(store, context)
            with store.transaction():
                result = job(call)
                for project_id in call.written:
                    fold.advance(store, project_id, days)
            return call, result

        while True:
            try:
                if outcome := await self.database.run_bare(attempt):
                    return await self._conclude(*outcome)
            except NeedsGit as need:
                await _ask_git(context, need)
            except Behind as lag:
                behind.append(lag.project_id)

    async def _context(self, caller: Caller, catches_up: bool) -> CallContext:
        config = self.config()
        place = locate(caller.cwd) if caller.cwd else None
        is_whole = True
        if catches_up:
            await self.replay_spool()
            is_whole = await self.transcripts.catch_up(place, caller.is_about_here)
        if caller.host and not caller.session:
            session = self.transcripts.session_calling(caller.host, caller.tool, caller.call_id)
            caller = caller._replace(session=session)
        troubles = self.transcripts.status.troubles(config.capture.hosts)

        def warnings(project: Project) -> list[str]:
            found = [trouble.warning for trouble in troubles if trouble.may_concern(project.root)]
            return [*dict.fromkeys(found), *["Capture is paused"] * config.capture.paused]

        context = CallContext(config, caller, place, warnings, self._pack_baselines)
        context.has_unread = not is_whole
        context.latest_turns = self.transcripts.latest_turns(
            caller.host if caller.host in HOSTS else None
        )
        return context

    async def _conclude(self, call: Call, result: T) -> T:
        def save(store: Store) -> None:
            for measurement in call.measurements:
                metrics.record(store, *measurement)

        if call.cache_hit is not None:
            self.activity.cache["hits" if call.cache_hit else "misses"] += 1
        if call.measurements:
            # Do not wait for a busy writer, or fail on a full disk. The job stays queued.
            with anyio.move_on_after(_MEASURING_SECONDS), suppress(Refusal):
                await self.database.run(save)
        self.database.used.set()
        return result

    async def finish_fold(self, project_id: int) -> None:
        days = self.config().memory.dormant_after_days
        while not await self.database.run(lambda store: fold.advance(store, project_id, days)):
            pass

    def spooled(self) -> list[Path]:
        return sorted(self._spool.glob("*.json"))

    async def replay_spool(self) -> None:
        """Stores the turns that `notify` could not deliver."""
        if not self.spooled() or self._replaying.statistics().owner == anyio.get_current_task():
            return
        async with self._replaying:
            for path in self.spooled():
                try:
                    await self.call("notify", dict(jsontext.decode(path.read_bytes())), PERSON)
                except Unavailable:
                    return
                except Exception as error:  # If kept, the file would fail on every later call.
                    log.warning("dropped spooled turn %s: %s", path.name, type(error).__name__)
                with suppress(OSError):
                    path.unlink()


async def _ask_git(context: CallContext, need: NeedsGit) -> None:
    for question, arguments in need.questions:
        answer = await anyio.to_thread.run_sync(question, *arguments)
        context.git_answers[question, arguments] = answer


def _as_json(result: Struct | Json) -> Json:
    fields: Json = msgspec.to_builtins(result)
    return fields
