"""The daemon's own state."""

from agent_mem_daemon.config import Config
from agent_mem_daemon.operations.call import Call, Caller, Json
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import timeline
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal


@operation()
async def mem_health_runtime(
    service: Service, caller: Caller, arguments: tool.Nothing, _: str | None
) -> Json:
    """Opens no database, so it answers even when that is what is wrong."""
    try:
        config, config_error = service.config(), None
    except Refusal as error:
        config, config_error = Config(), str(error)
    return {
        **service.activity.report(with_folders=caller.author == "user"),
        "db_path": str(service.database.path),
        "lazy_initialized": service.database.is_open,
        "database_error": service.database.last_error,
        "capture": service.transcripts.status.report(config.capture),
        "paused": config.capture.paused,
        "spool_depth": len(service.spooled()),
        "config_error": config_error,
    }


@operation()
def check_database(call: Call, arguments: tool.Nothing) -> Json:
    problems = call.store.integrity_problems()
    return {"ok": not problems, "problems": problems}


@operation()
def revision(call: Call, arguments: tool.Nothing) -> Json:
    """Differs whenever anything stored does, so that a page can tell when to refresh."""
    return {"revision": str(hash(tuple(timeline.revisions(call.store).items())))}
