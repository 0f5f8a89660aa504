"""The wire between a client and the daemon. No I/O.

The client opens with one JSON line (`hello.Hello`). Every later line is a tag, a space and a body:

    client  `7 <one JSON-RPC line>`   Tags count up from 1 for the client's whole life.
    daemon  `7 <the reply>`           Exactly one for each; the body is empty for a notification.
    daemon  `0 <JSON>`                What the handshake settled. It goes into the next hello.
    daemon  `-1 <text>`               Why the connection is refused. It then closes.

So a client can replay what is unanswered after a restart without parsing any JSON, and its id and
the tag together make the key under which a write applies once.
"""

RESUME = 0
REFUSED = -1
TAIL_BYTES = 256
READY = b"agent-mem: listening\n"  # On a starting daemon's stderr, for whoever waits for it.


def frame(tag: int, body: bytes) -> bytes:
    return b"%d %b\n" % (tag, body)


def unframe(line: bytes) -> tuple[int, bytes]:
    tag, _, body = line.partition(b" ")
    return int(tag), body


class LineBuffer:
    """Splits a stream into lines in bounded memory.

    A line over the limit loses its middle, so it is still over the limit when it comes out. Its two
    ends are kept because a request's id may be at either.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *ends, rest = data.split(b"\n")
        lines = []
        for end in ends:
            self._extend(end)
            lines.append(bytes(self._partial))
            self._partial.clear()
        self._extend(rest)
        return lines

    def _extend(self, data: bytes) -> None:
        self._partial += data
        del self._partial[self._limit : -TAIL_BYTES]
