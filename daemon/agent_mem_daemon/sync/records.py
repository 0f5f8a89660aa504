"""What a segment holds. It is a stored format: any change needs a new `segments.VERSION`."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from agent_mem_daemon.capture.exchange import Count, ErasureLine, ProjectLine
from agent_mem_daemon.model.acts import AnyBody
from agent_mem_daemon.model.items import Author
from agent_mem_daemon.model.sightings import Sighting
from agent_mem_daemon.model.turns import Part, Turn
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import sync_log
from agent_mem_daemon.store.tables.turns import Origin

# In place of an erasure's project, as `exchange.ANY_PROJECT` is.
ERASED_PROJECT = "-"


class Header(Struct, tag="segment"):
    machine: str
    name: Annotated[str, Meta(min_length=1)]
    number: Count  # Higher than any that its machine had seen.
    written_at: Count
    is_limited: bool  # The sync was set up for chosen projects only.
    sightings: list[Sighting]


class TurnRecord(Struct, tag="turn"):
    project: str
    origin: Origin
    stamp: Count  # Orders versions that got equally far. Only the turn's own machine raises it.
    turn: Turn


class Passage(Struct, array_like=True):
    """Where in a turn an item stands."""

    item_type: str
    part: Part
    start: Count
    end: Count
    checksum: int  # Finds the words again in another version of the turn. 0 if it is unknown.


class Name(Struct, omit_defaults=True):
    """A turn, an act, or with a passage an item."""

    key: bytes
    passage: Passage | None = None
    beside: list[Passage] = []  # Other items on the same words, which the act leaves alone.


class ActRecord(Struct, tag="act"):
    project: str
    key: bytes
    at: Count
    rank: Count
    author: Author
    session: tuple[str, str] | None
    turn_key: bytes | None
    branch: str | None
    body: AnyBody  # Each id in it is a place in `names`, from 1.
    names: list[Name]


Record = ProjectLine | ErasureLine | TurnRecord | ActRecord
_HEADER = msgspec.json.Decoder(Header)
_RECORD: "msgspec.json.Decoder[Record]" = msgspec.json.Decoder(Record)


def decode(text: bytes) -> tuple[Header, list[Record]]:
    first, _, rest = text.partition(b"\n")
    return _HEADER.decode(first), _RECORD.decode_lines(rest)


def machines(store: Store) -> list[Header]:
    """The latest header of each."""
    return [*map(_HEADER.decode, sync_log.headers(store))]
