"""From a transcript's bytes to screened turns. It needs no database and holds no transaction."""

from collections.abc import Generator
from itertools import islice
from typing import NamedTuple

from agent_mem_daemon.capture.gate import Screened, screen, without_text
from agent_mem_daemon.capture.unread import holds_unknown_talk
from agent_mem_daemon.config import CaptureConfig
from agent_mem_daemon.hosts.reading.base import Batch, Source
from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.store.tables import cursors
from agent_mem_protocol import VERSION

_BATCHES_PEEKED = 40


class ScreenedBatch(NamedTuple):
    turns: list[Screened]
    batch: Batch  # The rest of the batch, without its turns.


class End(NamedTuple):
    """The last value that `read` yields: the cursor to save."""

    cursor: cursors.Cursor
    names_folder: bool


Pieces = Generator[ScreenedBatch | End, None, None]


def read(source: Source, config: CaptureConfig, with_terms: bool = False) -> Pieces:
    """What was written since the source was last read."""
    host = HOSTS[source.host]
    stamp = cursors.stamp(source.path, host.is_database(source.path), host.companions(source.path))
    for batch in source.batches():
        span = batch.estimate
        turns = [
            Screened(without_text(turn), is_paused=True, hides_part=True)
            if span and config.is_paused_within(span.earliest, span.latest)
            else screen(turn, config, with_terms)
            for turn in batch.turns
        ]
        yield ScreenedBatch(turns, batch._replace(turns=[]))
    counts = (source.lines, source.skipped, source.has_turns)
    cursor = cursors.Cursor(source.host, stamp, VERSION, *counts, source.cwd, host.reader_version)
    cursor.has_unknown_talk = not source.has_turns and holds_unknown_talk(host, source.path)
    cursor.lacks_folder = source.has_turns and not source.names_folder
    yield End(cursor, source.names_folder)


def is_empty(piece: ScreenedBatch | End) -> bool:
    if isinstance(piece, End):
        return False
    batch = piece.batch
    return not (piece.turns or batch.retracted or batch.reverted or batch.whole_session)


def folder_of(host: str, path: str) -> str | None:
    """The folder that a transcript's session ran in, by its first records. None for a database."""
    source = HOSTS[host].source(path)
    batches = () if source.names_folder else islice(source.batches(), _BATCHES_PEEKED)
    return next((source.cwd for _ in batches if source.cwd), None)
