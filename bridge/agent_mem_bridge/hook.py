"""What a host's hook runs. It fails open: in any trouble it prints nothing and exits 0."""

import _thread
import os
import sys

from agent_mem_bridge.link import Link

_PATIENCE = 0.8
_MOST_INPUT_BYTES = 1 << 20


class _Asking(Link):
    def __init__(self, home: str) -> None:
        super().__init__(home, '"kind":"cli"', may_start=False)
        self.reply = b""
        self.waiting = _thread.allocate_lock()
        self.waiting.acquire()

    def ask(self, moment: str, host: str) -> None:
        try:
            given = sys.stdin.buffer.read(_MOST_INPUT_BYTES).hex()
            arguments = f'"moment":"{moment}","host":"{host}","input_hex":"{given}"'
            self.send(
                f'{{"jsonrpc":"2.0","id":1,"method":"hook","params":{{{arguments}}}}}'.encode()
            )
        except Exception:
            self.on_reply(b"")

    def on_reply(self, reply: bytes) -> None:
        self.reply = reply
        self.waiting.release()

    def on_failure(self, request: bytes, reason: str) -> None:
        self.on_reply(b"")


def hook(home: str, moment: str, host: str) -> int:
    """Prints the daemon's answer and returns its exit code. A thread asks: connecting can block."""
    asking = _Asking(home)
    _thread.start_new_thread(asking.ask, (moment, host))
    asking.waiting.acquire(timeout=_PATIENCE)
    answer = asking.reply.partition(b'"answer":"')[2].partition(b'"')[0].decode()
    if answer.count(".") != 2:
        return 0
    code, out, err = answer.split(".")
    os.write(1, bytes.fromhex(out))
    os.write(2, bytes.fromhex(err))
    return int(code)
