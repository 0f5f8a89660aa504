"""Reading one transcript as it grows."""

import codecs
import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from agent_mem_daemon.hosts.reading.base import Batch, Reader, Source
from agent_mem_protocol import jsontext
from agent_mem_protocol.errors import Refusal

MAX_LINE_BYTES = 32 * 1024 * 1024
_BATCH_BYTES = 16 * 1024
_SEAM_BYTES = 64


def read_line(file: BinaryIO, limit: int = MAX_LINE_BYTES) -> tuple[bytes | None, bool]:
    """The next line, or None if it is over the limit; and whether its newline has been written."""
    line = file.readline(limit + 1)
    if len(line) <= limit:
        return line, line.endswith(b"\n")
    while line and not line.endswith(b"\n"):
        line = file.readline(1 << 20)
    return None, bool(line)


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    if not path.endswith(".zst"):
        with open(path, "rb") as plain:
            yield plain
        return
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    try:
        with zstd.open(path) as packed:
            yield cast(BinaryIO, packed)
    except (zstd.ZstdError, EOFError) as error:
        raise Refusal(f"cannot decompress {path}: {error}") from None


class Tail(Source):
    """A file of lines. A new `Tail` starts from the top, which adds nothing twice."""

    def __init__(
        self, path: str, host: str, new_reader: Callable[[Path], Reader], is_document: bool = False
    ) -> None:
        super().__init__(path, host)
        self._new_reader, self._is_document = new_reader, is_document
        self._start_over()

    def _start_over(self) -> None:
        self._reader = self._new_reader(Path(self.path))
        self._offset, self._inode, self._seam = 0, 0, b""
        self.lines = self.skipped = 0
        self.has_turns = False
        self.cwd = None

    def batches(self) -> Generator[Batch, None, None]:
        with opened(self.path) as file:
            if self._is_document:
                self._read_document(file)
            else:
                yield from self._read_lines(file)
        yield self._take(at_end=True)

    def _read_document(self, file: BinaryIO) -> None:
        """One JSON document, which is rewritten whole."""
        self._start_over()
        document = file.read(4 * MAX_LINE_BYTES + 1)
        self._feed(document if len(document) <= 4 * MAX_LINE_BYTES else None)

    def _read_lines(self, file: BinaryIO) -> Iterator[Batch]:
        inode = os.fstat(file.fileno()).st_ino
        file.seek(self._offset - len(self._seam))
        if inode != self._inode or file.read(len(self._seam)) != self._seam:
            self._start_over()  # It was truncated or replaced.
            self._inode = file.seek(0) or inode
        batch_start = self._offset
        while True:
            line, is_whole = read_line(file)
            if not (is_whole or (line and _is_json_object(line))):
                return
            self._feed(line)
            self._offset, self._seam = file.tell(), (line or b"\n")[-_SEAM_BYTES:]
            if self._offset - batch_start > _BATCH_BYTES:
                batch_start = self._offset
                yield self._take(at_end=False)

    def _feed(self, line: bytes | None) -> None:
        if line is None:
            self.skipped += 1
        elif not line.isspace():
            self.lines += 1
            self._reader.feed(line.removeprefix(codecs.BOM_UTF8))

    def _take(self, at_end: bool) -> Batch:
        batch = self._reader.take(at_end)
        self.skipped += batch.skipped
        self.awaited_tools = self._reader.awaited_tools
        if batch.turns:
            self.has_turns, self.cwd = True, batch.turns[-1].cwd
        self.cwd = self.cwd or self._reader.folder
        return batch


def _is_json_object(line: bytes) -> bool:
    """A last line without its newline is whole if it parses, since an object cannot grow."""
    with suppress(ValueError):
        return line.rstrip().endswith(b"}") and isinstance(jsontext.decode(line), dict)
    return False
