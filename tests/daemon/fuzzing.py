"""What must hold for any input. The tests try seeded inputs; with atheris installed,

    python tests/daemon/fuzzing.py wire|redactor -max_total_time=90

searches for more.
"""

import asyncio
import json
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

if __name__ == "__main__":
    import atheris

    instrumented = atheris.instrument_imports(include=["agent_mem_protocol", "agent_mem_daemon"])
else:
    instrumented = nullcontext()

with instrumented:
    from agent_mem_daemon.operations.activity import Activity, Peer
    from agent_mem_daemon.server.session import Session
    from agent_mem_protocol import rpc
    from agent_mem_protocol.errors import Refusal
    from agent_mem_protocol.framing import TAIL_BYTES, LineBuffer
    from agent_mem_protocol.hello import Handshake, Hello, read_hello
    from agent_mem_protocol.redaction import redact

_META = '"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",'
_META += '"io.modelcontextprotocol/clientCapabilities":{}}'
WIRE_PIECES = [
    '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"clientInfo":{"name":"a"}}}\n',
    '{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"mem_get","arguments":{}}}\n',
    f'{{"jsonrpc":"2.0","id":2,"method":"server/discover","params":{{{_META}}}}}\n',
    '[{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}},3]\n',
    '{"wire":1,"version":"1","id":"a","pid":1,"kind":"mcp","cwd_hex":"2f","python_hex":""}\n',
    *("\\ud83d", "\\u0000", "\ufeff", "1e999", "NaN", "9" * 5000, "[" * 70, "null", "\r", "\n"),
    *'{}[]",:\\',
]
REDACTOR_PIECES = [
    *("<private>", "</private>", "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"),
    *("password", "API_TOKEN", "_pass", "secret", "api key", "密码", "パスワード", " is ", "は"),
    *(
        "sk-",
        "ghp_",
        "AKIA",
        "eyJ",
        "SG.",
        "xoxb-",
        "hf_",
        "://",
        "Bearer ",
        "Authorization: Basic ",
    ),
    *("--token ", "curl ", "-u ", "mysql ", "-p", "sshpass -p ", "[redacted]", "A1B2C3D4E5F6G7H8"),
    *("hunter2", "word", "self.", "${", "İ", ": ", *"=:@/.-_ \n\"'`*\\(["),
]


async def _no_service():
    raise Refusal("there is no method table here")


async def _answers(lines):
    hello = Hello("1", "", 1, "id", 1, "mcp", resume=Handshake("2025-03-26"))
    session = Session(Peer(hello), Activity(), _no_service, lambda: None)
    return [await session.answer(line, "key") for line in lines]


def check_wire(data, run=asyncio.run):
    """Lines do not depend on how bytes arrive; each gets one well-formed reply or none."""
    limit, step = 40, len(data) % 7 + 1
    buffer = LineBuffer(limit)
    pieces = [line for n in range(0, len(data), step) for line in buffer.feed(data[n : n + step])]
    lines = data.split(b"\n")
    assert pieces == [line[:limit] + line[limit:][-TAIL_BYTES:] for line in lines[:-1]]
    if isinstance(hello := read_hello(lines[0]), Hello):
        (hello.cwd or "").encode()
    for answer in filter(None, run(_answers(lines))):
        encoded = rpc.encode(answer)
        assert b"\n" not in encoded
        decoded = json.loads(encoded)
        for reply in decoded if isinstance(decoded, list) else [decoded]:
            assert ("result" in reply) != ("error" in reply)
            assert type(reply.get("id", 0)) in (int, str)
            assert reply.get("error", {}).get("code") != rpc.INTERNAL_ERROR


def check_redactor(text):
    """Text is redacted by `notify` and again by the daemon, and again when an export is read."""
    once = redact(text)
    assert redact(once) == once, (text, once)


def main():
    target, *flags = sys.argv[1:]

    def redactor(data):
        # Coverage cannot see into a pattern, so most bytes stand for a whole piece of one.
        pieces = REDACTOR_PIECES
        check_redactor("".join(pieces[b % len(pieces)] if b > 127 else chr(b) for b in data))

    with tempfile.TemporaryDirectory() as corpus, asyncio.Runner() as runner:
        for n, piece in enumerate(WIRE_PIECES if target == "wire" else []):
            Path(corpus, str(n)).write_bytes(piece.encode())
        check = {"wire": lambda data: check_wire(data, runner.run), "redactor": redactor}[target]
        atheris.Setup([sys.argv[0], corpus, "-timeout=5", *flags], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
