"""A connection's opening line, as the daemon reads it."""

import os
from typing import Literal

from msgspec import Struct

Profile = Literal["core", "minimal", "standard", "full"]
ResponseMode = Literal["compact", "text", "verbose"]


class Handshake(Struct):
    """What must outlive the daemon, since a host shakes hands only once."""

    protocol_version: str | None = None
    client: str | None = None


class Hello(Struct):
    """Unknown fields are ignored, and new ones need a default: builds of any age meet here."""

    wire: int
    version: str
    id: str
    pid: int
    kind: Literal["mcp", "cli"]
    cwd_hex: str = ""  # Hex carries any path, and spares the bridge a JSON library.
    python_hex: str = ""
    profile: Profile = "core"
    read_only: bool = False
    response_mode: ResponseMode = "compact"
    all_projects: bool = False
    resume: Handshake | None = None

    @property
    def cwd(self) -> str | None:
        return os.fsdecode(bytes.fromhex(self.cwd_hex)) or None

    @property
    def python(self) -> str:
        return os.fsdecode(bytes.fromhex(self.python_hex))
