"""The daemon's end of the named pipe.

asyncio's own pipe server admits remote clients and takes the default access list, which lets
everyone read. This one differs from it only in how each instance of the pipe is created.
"""

import sys

assert sys.platform == "win32"

import _winapi  # noqa: E402
import asyncio  # noqa: E402
import ctypes  # noqa: E402
from asyncio import windows_events, windows_utils  # noqa: E402
from collections.abc import Callable  # noqa: E402
from ctypes import wintypes  # noqa: E402
from typing import Any  # noqa: E402

_REJECT_REMOTE_CLIENTS = 0x8
_TOKEN_QUERY, _TOKEN_USER = 0x8, 1
_BUFFER_BYTES = 65536
_security = ctypes.WinDLL("advapi32", use_last_error=True)


class _SecurityAttributes(ctypes.Structure):
    _fields_ = (
        ("length", wintypes.DWORD),
        ("descriptor", wintypes.LPVOID),
        ("inherit", wintypes.BOOL),
    )


def _check(succeeded: int) -> None:
    if not succeeded:
        raise ctypes.WinError(ctypes.get_last_error())


def user_sid() -> str:
    token, size, text = wintypes.HANDLE(), wintypes.DWORD(), wintypes.LPWSTR()
    process = wintypes.HANDLE(_winapi.GetCurrentProcess())
    _check(_security.OpenProcessToken(process, _TOKEN_QUERY, ctypes.byref(token)))
    user = ctypes.create_string_buffer(256)
    _check(_security.GetTokenInformation(token, _TOKEN_USER, user, len(user), ctypes.byref(size)))
    _winapi.CloseHandle(token.value or 0)
    _check(_security.ConvertSidToStringSidW(wintypes.LPVOID.from_buffer(user), ctypes.byref(text)))
    return text.value or ""


def _only_this_user() -> _SecurityAttributes:
    descriptor = wintypes.LPVOID()
    convert = _security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    _check(convert(f"D:P(A;;GA;;;{user_sid()})", 1, ctypes.byref(descriptor), None))
    return _SecurityAttributes(ctypes.sizeof(_SecurityAttributes), descriptor, False)


def _private_instance(server: Any, first: bool) -> windows_utils.PipeHandle | None:
    if server.closed():
        return None
    attributes = _only_this_user() if first else server.attributes
    server.attributes = attributes
    handle = _winapi.CreateNamedPipe(
        server._address,
        _winapi.PIPE_ACCESS_DUPLEX
        | _winapi.FILE_FLAG_OVERLAPPED
        | (_winapi.FILE_FLAG_FIRST_PIPE_INSTANCE * first),
        _winapi.PIPE_WAIT | _REJECT_REMOTE_CLIENTS,
        _winapi.PIPE_UNLIMITED_INSTANCES,
        _BUFFER_BYTES,
        _BUFFER_BYTES,
        _winapi.NMPWAIT_WAIT_FOREVER,
        ctypes.addressof(attributes),
    )
    pipe = windows_utils.PipeHandle(handle)
    server._free_instances.add(pipe)
    return pipe


class Listener:
    def __init__(
        self, address: str, on_connect: Callable[[asyncio.StreamReader, asyncio.StreamWriter], None]
    ) -> None:
        self._address = address
        self._on_connect = on_connect

    async def start(self) -> None:
        def protocol() -> asyncio.StreamReaderProtocol:
            return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._on_connect)

        windows_events.PipeServer._server_pipe_handle = _private_instance  # type: ignore[attr-defined]
        loop = asyncio.get_running_loop()
        assert isinstance(loop, asyncio.ProactorEventLoop)
        (self._server,) = await loop.start_serving_pipe(protocol, self._address)

    def is_reachable(self) -> bool:
        return True

    def close(self) -> None:
        self._server.close()
