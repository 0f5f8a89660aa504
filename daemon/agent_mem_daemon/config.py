"""config.toml: its keys, and reading and changing it. docs/configuration.md explains each key."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from agent_mem_daemon.files import replace_file
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.signals import Signal
from agent_mem_protocol.errors import Unavailable


class Section(Struct, forbid_unknown_fields=True):
    pass


class Pause(Section):
    """What is said or done within it is never stored, not even by a later import."""

    start: datetime
    end: datetime | None = None

    def covers(self, at: int) -> bool:
        ended = self.end is not None and at >= self.end.timestamp() * 1000
        return at >= self.start.timestamp() * 1000 and not ended


class CaptureConfig(Section):
    # Where each host that is captured live keeps its sessions; a list for several profiles.
    hosts: dict[str, str | list[str]] = {}
    exclude: list[str] = []
    pauses: list[Pause] = []

    def roots_of(self, host: str) -> list[str]:
        given = self.hosts.get(host, [])
        return [given] if isinstance(given, str) else given

    def places(self) -> dict[str, str]:
        """Every folder or file that is read, with its host."""
        return {
            str(place): host
            for host in self.hosts
            for root in self.roots_of(host)
            for place in HOSTS[host].places(Path(os.path.normpath(os.path.expanduser(root))))
        }

    def is_paused_at(self, at: int) -> bool:
        return any(pause.covers(at) for pause in self.pauses)

    def is_paused_within(self, start: int, end: int) -> bool:
        starts = (pause.start.timestamp() * 1000 for pause in self.pauses)
        return self.is_paused_at(start) or any(start <= at <= end for at in starts)

    @property
    def paused(self) -> bool:
        return any(pause.end is None for pause in self.pauses)


class MemoryConfig(Section):
    dormant_after_days: Annotated[int, Meta(ge=1)] = 7
    inherit_everywhere: list[str] = []


class AccessConfig(Section):
    all_projects: bool = False


class DaemonConfig(Section):
    telemetry: Literal["off", "summary", "debug"] = "off"
    ui_port: Annotated[int, Meta(ge=0, le=65535)] = 37770


class ProjectConfig(Section):
    sync_doc: bool = False
    may_read: list[str] = []


class Config(Section):
    capture: CaptureConfig = field(default_factory=CaptureConfig)
    memory: MemoryConfig = field(default_factory=MemoryConfig)
    access: AccessConfig = field(default_factory=AccessConfig)
    daemon: DaemonConfig = field(default_factory=DaemonConfig)
    projects: dict[str, ProjectConfig] = {}


def _parse(path: Path, text: bytes) -> Config:
    try:
        config = msgspec.convert(tomllib.loads(text.decode("utf-8-sig")), Config)
    except (ValueError, msgspec.ValidationError) as error:
        raise Unavailable(f"{path}: {str(error).replace('`$.', '`')}") from None
    capture = config.capture
    for host in capture.hosts.keys() - HOSTS.keys():
        raise Unavailable(f"{path}: {host!r} in capture.hosts is not one of {', '.join(HOSTS)}")
    for folder in [
        *capture.exclude,
        *(r for host in capture.hosts for r in capture.roots_of(host)),
    ]:
        if not os.path.isabs(os.path.expanduser(folder)):
            raise Unavailable(
                f"{path}: {folder!r} under [capture] must be absolute or start with ~"
            )
    return config


def load_config(home: Path) -> Config:
    path = home / "config.toml"
    return _parse(path, path.read_bytes()) if path.exists() else Config()


@contextmanager
def editing_config(home: Path) -> Iterator[Any]:
    """Yield the file as a tomlkit document, then save it if it changed. Comments survive.

    A running daemon notices the change at its next call.
    """
    import tomlkit  # The daemon never needs it.

    load_config(home)
    path = home / "config.toml"
    before = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    document = tomlkit.parse(before)
    yield document
    after = tomlkit.dumps(document)
    if after != before:
        _parse(path, after.encode())
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(path, after.encode())


class ConfigFile:
    def __init__(self, home: Path) -> None:
        self.changed = Signal()
        self.loads = 0
        self._home = home
        self._path = str(home / "config.toml")
        self._loaded: tuple[object, Config] | None = None

    def current(self) -> Config:
        """Always the file's present content. While it is invalid, calls are refused."""
        try:
            found = os.stat(self._path)
            stamp: object = (found.st_mtime_ns, found.st_size, found.st_ino)
        except OSError:
            stamp = None
        if not self._loaded or self._loaded[0] != stamp:
            self._loaded = (stamp, load_config(self._home))
            self.loads += 1
            self.changed.set()
        return self._loaded[1]
