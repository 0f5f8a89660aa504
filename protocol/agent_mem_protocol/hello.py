"""A connection's opening line, as the daemon reads it."""

import os
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

Profile = Literal["core", "minimal", "standard", "full"]
ResponseMode = Literal["compact", "text", "verbose"]


class Handshake(Struct):
    """The result of MCP's `initialize`. The bridge resends it after a restart, as no host does."""

    protocol_version: str | None = None
    client: str | None = None


class Build(Struct):
    """The fields of a hello that never change, so that any daemon can give way to a newer build."""

    version: str
    python_hex: str  # Hex carries any path, and spares the bridge a JSON library.

    @property
    def python(self) -> str:
        return _path(self.python_hex)


class Hello(Build):
    """Unknown fields are ignored and new ones need a default, so that any two builds can talk."""

    wire: int
    id: str
    pid: int
    kind: Literal["mcp", "cli"]
    cwd_hex: str = ""
    profile: Profile = "core"
    read_only: bool = False
    response_mode: ResponseMode = "compact"
    all_projects: bool = False
    resume: Handshake | None = None

    def __post_init__(self) -> None:
        _ = self.cwd  # Raises if `cwd_hex` is not valid hex.

    @property
    def cwd(self) -> str | None:
        """Bytes that are not UTF-8 become U+FFFD, as they do in the hosts' transcripts."""
        return _path(self.cwd_hex).encode(errors="surrogateescape").decode(errors="replace") or None


def read_hello(line: bytes) -> Build | None:
    """A `Hello` if the line parses as one, else only its `Build` fields, else None."""
    for shape in (Hello, Build):
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            return msgspec.json.decode(line, type=shape)
    return None


def _path(digits: str) -> str:
    return os.fsdecode(bytes.fromhex(digits))
