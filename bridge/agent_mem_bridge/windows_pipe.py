"""The client's end of the named pipe. Overlapped, as plain reads and writes block each other."""

import sys

assert sys.platform == "win32"

import _winapi  # noqa: E402
import ctypes  # noqa: E402

from agent_mem_protocol import locks  # noqa: E402
from agent_mem_protocol.endpoint import endpoint  # noqa: E402

# The server may learn who we are, but not act as us.
_IDENTIFY_ONLY = 0x00100000 | 0x00010000


class Connection:
    def __init__(self, home: str) -> None:
        self._reading: _winapi.Overlapped | None = None
        self._is_interrupted = False
        self._handle = _open(endpoint(home))
        # Any user can create a pipe of this name, so check that its server holds our lock.
        if not locks.daemon_is_alive(home) or locks.recorded_pid(home) not in (0, self._server()):
            self.close()
            raise ConnectionRefusedError("the pipe is not the daemon's")

    def _server(self) -> int:
        pid = ctypes.c_ulong()
        ask = ctypes.windll.kernel32.GetNamedPipeServerProcessId
        return pid.value if ask(ctypes.c_void_p(self._handle), ctypes.byref(pid)) else 0

    def receive(self) -> bytes:
        self._reading, _ = _winapi.ReadFile(self._handle, 65536, overlapped=True)
        if self._is_interrupted:
            self._reading.cancel()
        self._reading.GetOverlappedResult(True)
        return self._reading.getbuffer() or b""

    def send(self, data: bytes) -> None:
        while data:
            writing, _ = _winapi.WriteFile(self._handle, data, overlapped=True)
            written, _ = writing.GetOverlappedResult(True)
            data = data[written:]

    def interrupt(self) -> None:
        """Make a blocked `receive` return."""
        self._is_interrupted = True
        if self._reading:
            self._reading.cancel()

    def close(self) -> None:
        _winapi.CloseHandle(self._handle)


def _open(address: str) -> int:
    while True:
        try:
            return _winapi.CreateFile(
                address,
                _winapi.GENERIC_READ | _winapi.GENERIC_WRITE,
                0,
                _winapi.NULL,
                _winapi.OPEN_EXISTING,
                _winapi.FILE_FLAG_OVERLAPPED | _IDENTIFY_ONLY,
                _winapi.NULL,
            )
        except OSError as error:
            if error.winerror != _winapi.ERROR_PIPE_BUSY:
                raise
            _winapi.WaitNamedPipe(address, 30_000)
