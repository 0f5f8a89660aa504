"""What capture needs from a host's reader."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from agent_mem_daemon.model.turns import Turn


class Batch(NamedTuple):
    turns: list[Turn]  # New or changed, each one whole.
    retracted: list[Turn]  # Undone by the person (a rewind), or resent after an abort.
    skipped: int  # Damaged lines and unknown records.


class Reader(ABC):
    """Folds one transcript into turns. It is always fed from the file's first line."""

    host: ClassVar[str]
    # Raised whenever the reader finds more in the same file, which is then read again.
    version: ClassVar[int]

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    @abstractmethod
    def folder(self) -> str | None:
        """Where the session runs, as far as the records so far tell."""

    @staticmethod
    @abstractmethod
    def recognises(record: dict[str, Any]) -> bool:
        """Whether this record, one of a file's first, could only be this host's."""

    @abstractmethod
    def feed(self, line: bytes) -> None:
        """Take one whole line. Never raises: what cannot be read is counted as skipped."""

    @abstractmethod
    def take(self, at_end: bool) -> Batch:
        """What changed since the last call.

        The newest turn may still grow, so it is given only `at_end` of the file. Reading a file
        again therefore never replaces a stored turn with its first half.
        """
