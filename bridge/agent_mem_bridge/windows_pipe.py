"""The client's end of the named pipe. Overlapped, as plain reads and writes block each other."""

import sys

assert sys.platform == "win32"

import _winapi  # noqa: E402

# The server may learn who we are, but not act as us.
_IDENTIFY_ONLY = 0x00100000 | 0x00010000


class Connection:
    def __init__(self, address: str) -> None:
        self._reading: _winapi.Overlapped | None = None
        while True:
            try:
                self._handle = _winapi.CreateFile(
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
            else:
                return

    def receive(self) -> bytes:
        self._reading, _ = _winapi.ReadFile(self._handle, 65536, overlapped=True)
        self._reading.GetOverlappedResult(True)
        return self._reading.getbuffer() or b""

    def send(self, data: bytes) -> None:
        while data:
            writing, _ = _winapi.WriteFile(self._handle, data, overlapped=True)
            written, _ = writing.GetOverlappedResult(True)
            data = data[written:]

    def interrupt(self) -> None:
        """Make a blocked `receive` return."""
        if self._reading:
            self._reading.cancel()

    def close(self) -> None:
        _winapi.CloseHandle(self._handle)
