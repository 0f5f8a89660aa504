"""A blocking connection to the daemon, on which one thread can read while another writes."""

import sys

if sys.platform == "win32":
    from agent_mem_bridge.windows_pipe import Connection as Connection
else:
    import _socket  # `socket` pulls in enum and selectors: a megabyte in every bridge.

    from agent_mem_protocol.endpoint import endpoint

    class Connection:
        def __init__(self, home: str) -> None:
            address = endpoint(home)
            self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
            try:
                self._socket.connect(address)
            except OSError:
                self._socket.close()
                raise

        def receive(self) -> bytes:
            return self._socket.recv(65536)

        def send(self, data: bytes) -> None:
            self._socket.sendall(data)

        def interrupt(self) -> None:
            """Make a blocked `receive` return."""
            self._socket.shutdown(_socket.SHUT_RDWR)

        def close(self) -> None:
            self._socket.close()


def try_connect(home: str) -> Connection | None:
    """None if nobody listens. A denial is raised, since starting a daemon would not mend it."""
    try:
        return Connection(home)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        return None
