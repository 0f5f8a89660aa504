"""What capture needs from a host's reader."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from agent_mem_daemon.model.turns import Turn


class WholeSession(NamedTuple):
    """For a host that takes rewound turns out of its record."""

    session: str
    turn_ids: Collection[str]  # It has no others.
    until: int | None = None  # When it was rewound. Without that, a copy may just be older.


class Estimate(NamedTuple):
    """For a turn whose host records no exact times: the span within which all of it happened."""

    earliest: int
    latest: int
    is_dated: bool  # `earliest` was recorded, and is the same in every reading.
    is_last: bool  # In its session.


class Batch(NamedTuple):
    turns: list[Turn]  # New or changed, each one whole.
    retracted: list[Turn]  # Undone by the person (a rewind), or resent after an abort.
    skipped: int  # Damaged lines and unknown records.
    # Undone in another file, which still holds them and must not bring them back.
    reverted: Sequence[Turn] = ()
    restored: Sequence[Turn] = ()  # Retracted before, and part of their session again.
    resent: Sequence[tuple[Turn, Turn]] = ()  # A retracted turn, and the one that goes on with it.
    whole_session: WholeSession | None = None
    started_in: str | None = None  # The folder, if the session belongs there wherever it goes.
    remote: str | None = None  # Its repository's address, for when the folder is gone.
    estimate: Estimate | None = None  # Of its one turn.


class Reader(ABC):
    """Folds one transcript into turns. It is always fed from the file's first line."""

    host: ClassVar[str]

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    @abstractmethod
    def folder(self) -> str | None:
        """Where the session runs, as far as the records so far tell."""

    @property
    def awaited_tools(self) -> Collection[str]:
        """Those that were called last and have not answered. Needed if the host shares servers."""
        return ()

    @abstractmethod
    def feed(self, line: bytes) -> None:
        """Take one whole line. Never raises: what cannot be read is counted as skipped."""

    @abstractmethod
    def take(self, at_end: bool) -> Batch:
        """What changed since the last call.

        The newest turn may still grow, so it is given only `at_end` of the file. Reading a file
        again therefore never replaces a stored turn with its first half.
        """


class Source(ABC):
    """A file that holds sessions, followed as it changes. It lives only in memory."""

    def __init__(self, path: str, host: str) -> None:
        self.path, self.host = path, host
        self.lines = self.skipped = 0
        self.has_turns = False
        self.cwd: str | None = None
        self.awaited_tools: Collection[str] = ()

    @property
    def names_folder(self) -> bool:
        return bool(self.cwd)

    @abstractmethod
    def batches(self) -> Generator[Batch, None, None]:
        """What was written since the last call, in small pieces."""
