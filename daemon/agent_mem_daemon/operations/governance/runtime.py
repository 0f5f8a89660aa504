"""The daemon's own state."""

from msgspec.structs import asdict

from agent_mem_daemon.config import Config
from agent_mem_daemon.operations.activity import Report
from agent_mem_daemon.operations.call import Call, Caller, Json
from agent_mem_daemon.operations.results import Result
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import timeline
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal


class Runtime(Report, kw_only=True):
    db_path: str
    lazy_initialized: bool  # Whether the database is open.
    database_error: str | None
    capture: Json  # For each host: whether it is read, from where, and any trouble.
    paused: bool
    spool_depth: int
    config_error: str | None


@operation()
async def mem_health_runtime(
    service: Service, caller: Caller, arguments: tool.Nothing, _: str | None
) -> Runtime:
    """Opens no database, so it answers even when that is what is wrong."""
    try:
        config, config_error = service.config(), None
    except Refusal as error:
        config, config_error = Config(), str(error)
    return Runtime(
        **asdict(service.activity.report(with_folders=caller.author == "user")),
        db_path=str(service.database.path),
        lazy_initialized=service.database.is_open,
        database_error=service.database.last_error,
        capture=service.transcripts.status.report(config.capture),
        paused=config.capture.paused,
        spool_depth=len(service.spooled()),
        config_error=config_error,
    )


class Integrity(Result):
    ok: bool
    problems: list[str]


@operation()
def check_database(call: Call, arguments: tool.Nothing) -> Integrity:
    problems = call.store.integrity_problems()
    return Integrity(not problems, problems)


class Revision(Result):
    revision: str  # Differs whenever anything stored does.


@operation()
def revision(call: Call, arguments: tool.Nothing) -> Revision:
    return Revision(str(hash(tuple(timeline.revisions(call.store).items()))))
