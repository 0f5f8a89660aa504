"""The daemon's log and telemetry files. Both are bounded, and neither holds anybody's text."""

import logging
import traceback
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

LOG_FILE = "logs/daemon.log"
TELEMETRY_FILE = "logs/events.jsonl"
_MOST_BYTES = 1_000_000


class _WithoutMessages(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        """Leaves out the exception's message, which may quote a user's text."""
        return "\n".join(_places(ei[1]))


def _places(error: BaseException) -> list[str]:
    if isinstance(error, BaseExceptionGroup):
        return [place for inner in error.exceptions for place in _places(inner)]
    return ["".join(traceback.format_tb(error.__traceback__)) + type(error).__name__]


def _handler(path: Path, layout: str) -> logging.Handler:
    with suppress(OSError):  # Reads must still work on a full disk.
        path.parent.mkdir(exist_ok=True)
    handler = RotatingFileHandler(path, "a", _MOST_BYTES, 1, "utf-8", delay=True, errors="replace")
    handler.setFormatter(_WithoutMessages(layout))
    return handler


def start_logging(home: Path, to_stderr: bool) -> Callable[[], None]:
    """Returns a function that stops the logging."""
    logging.raiseExceptions = False  # A full disk must not turn each log line into a traceback.
    layout = "%(asctime)s %(levelname)s %(message)s"
    root, telemetry = logging.getLogger(), logging.getLogger("telemetry")
    handlers = {
        _handler(home / LOG_FILE, layout): root,
        _handler(home / TELEMETRY_FILE, "%(message)s"): telemetry,
    }
    if to_stderr:
        stderr = logging.StreamHandler()
        stderr.setFormatter(_WithoutMessages(layout))
        handlers[stderr] = root
    for handler, logger in handlers.items():
        logger.addHandler(handler)
    logging.getLogger("agent_mem_daemon").setLevel(logging.INFO)
    telemetry.setLevel(logging.INFO)
    telemetry.propagate = False

    def end() -> None:
        for handler, logger in handlers.items():
            logger.removeHandler(handler)
            handler.close()

    return end
