"""A pool of processes that read transcripts ahead during an import."""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from agent_mem_daemon.capture import reading, worker_process
from agent_mem_daemon.capture.worker_process import Job
from agent_mem_protocol.errors import Refusal

_WORTH_A_PROCESS = 4 << 20  # Fewer bytes are read faster than a process starts.
_MOST_WORKERS = 4
_FILES_AHEAD = 24
_ATTEMPTS = 3
_COMMAND = [sys.executable, "-P", "-c", f"from {worker_process.__name__} import main; main()"]


class Workers:
    """Gives each job's pieces in order, since a forked session must be stored after its source."""

    def __init__(self, jobs: Iterable[Job], size: int) -> None:
        self._waiting = deque(jobs)
        self._ahead: deque[Future[list[bytes]]] = deque()
        count = min(os.cpu_count() or 1, _MOST_WORKERS)
        self._threads = ThreadPoolExecutor(count, "worker") if size > _WORTH_A_PROCESS else None
        self._processes: dict[int, subprocess.Popen[bytes]] = {}  # Each thread has its own.
        self._starting = threading.Lock()
        self._is_closed = False

    def __enter__(self) -> "Workers":
        self._send_ahead()
        return self

    def __exit__(self, *_: object) -> None:
        with self._starting:
            self._is_closed = True
        if self._threads:
            for process in list(self._processes.values()):
                process.kill()
            self._threads.shutdown(cancel_futures=True)
        for process in self._processes.values():
            _end(process)

    @property
    def is_busy(self) -> bool:
        """Whether `next` would have to wait."""
        return bool(self._ahead) and not self._ahead[0].done()

    async def next(self) -> reading.Pieces:
        if not self._threads:
            return self._waiting.popleft().read()
        result = self._ahead.popleft()
        self._send_ahead()
        return _decoded(await asyncio.wrap_future(result))

    def _send_ahead(self) -> None:
        while self._threads and self._waiting and len(self._ahead) < _FILES_AHEAD:
            self._ahead.append(self._threads.submit(self._ask, self._waiting.popleft()))

    def _ask(self, job: Job) -> list[bytes]:
        for _ in range(_ATTEMPTS):
            with suppress(EOFError, OSError, pickle.UnpicklingError):
                process = self._own_process()
                assert process.stdin and process.stdout
                pickle.dump(job, process.stdin)
                process.stdin.flush()
                found: list[bytes] = pickle.load(process.stdout)
                return found
            if failed := self._processes.pop(threading.get_ident(), None):
                _end(failed)
        return [pickle.dumps(Refusal(f"the process that reads {job.path} keeps ending early"))]

    def _own_process(self) -> "subprocess.Popen[bytes]":
        with self._starting:
            if self._is_closed:
                raise EOFError
            if (thread := threading.get_ident()) not in self._processes:
                self._processes[thread] = subprocess.Popen(
                    _COMMAND,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
            return self._processes[thread]


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), process:
        process.kill()


def _decoded(pieces: list[bytes]) -> reading.Pieces:
    for piece in map(pickle.loads, pieces):
        if isinstance(piece, Exception):
            raise piece
        yield piece
