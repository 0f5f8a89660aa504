"""A process that reads whole transcripts for the daemon: pickled jobs in, pickled pieces out."""

import gc
import os
import pickle
import sys
import threading
import traceback
from queue import SimpleQueue
from typing import NamedTuple

from agent_mem_daemon.capture import reading
from agent_mem_daemon.config import CaptureConfig
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_protocol.errors import Refusal


class Job(NamedTuple):
    path: str
    host: str
    config: CaptureConfig

    def read(self) -> reading.Pieces:
        yield from reading.read(HOSTS[self.host].source(self.path), self.config, with_terms=True)


def _read(job: Job) -> list[bytes]:
    """The job's pieces, each pickled apart so that the daemon decodes in short steps."""
    found: list[bytes] = []
    try:
        found += (pickle.dumps(piece) for piece in job.read() if not reading.is_empty(piece))
    except (Refusal, OSError) as error:
        found.append(pickle.dumps(error))
    except Exception as error:  # Drop the message, which may quote the transcript.
        where = "".join(traceback.format_tb(error.__traceback__))
        found.append(pickle.dumps(RuntimeError(f"{type(error).__name__} in a worker\n{where}")))
    return found


def _listen(jobs: "SimpleQueue[Job]") -> None:
    """Queues jobs from stdin, and exits when that closes, as it does when the daemon dies."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def main() -> None:
    if sys.platform != "win32":
        os.nice(5)  # The daemon's calls take priority.
    gc.freeze()
    gc.set_threshold(50_000)
    jobs: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_listen, args=[jobs], daemon=True).start()
    while True:
        pickle.dump(_read(jobs.get()), sys.stdout.buffer)
        sys.stdout.buffer.flush()
