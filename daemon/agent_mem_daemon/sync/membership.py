"""sync.json: which sync this machine is in. It is apart from the database, and outlives it."""

import os
import platform
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from agent_mem_daemon.files import replace_file
from agent_mem_daemon.store.connection import digest
from agent_mem_daemon.store.machine import machine_id
from agent_mem_protocol import jsontext
from agent_mem_protocol.errors import Refusal

FILE_NAME = "sync.json"
OFF = "sync is off. Start one with `agent-mem sync setup FOLDER`, or use `agent-mem sync join`"


class Membership(Struct, frozen=True):
    folder: str
    key: str
    # The uids chosen at set-up, or None for all. A project that arrives is shared in any case.
    projects: tuple[str, ...] | None = None
    id: int = field(default_factory=lambda: 1 + int.from_bytes(os.urandom(6)))


class Machine(NamedTuple):
    id: str
    name: str


def load(home: Path) -> Membership | None:
    path = home / FILE_NAME
    try:
        return msgspec.convert(jsontext.decode(path.read_bytes()), Membership)
    except FileNotFoundError:
        return None
    except (OSError, ValueError):  # The error might quote the key.
        raise Refusal(f"{path} cannot be read. Run `agent-mem sync off`, and join again") from None


def save(home: Path, membership: Membership) -> None:
    replace_file(home / FILE_NAME, msgspec.json.encode(membership))


def this_machine(home: Path) -> Machine:
    """A copy of the data folder has the same machine id, but is another machine."""
    name = platform.node().partition(".")[0] or "unnamed"
    return Machine(digest(machine_id(home), name, repr(home)).hex()[:16], name)
