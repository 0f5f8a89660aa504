"""A working tree's git state, recorded for other machines, which cannot run git there."""

from hashlib import blake2b
from typing import Annotated

from msgspec import Meta, Struct


class Sighting(Struct, frozen=True):
    """Its times use the clock of the machine that recorded it, as that machine's turns do."""

    place: str
    project: str  # Its uid.
    commit: Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]
    uncommitted: int  # How many files.
    is_clean: bool  # No uncommitted file is code.
    changed_at: int  # When its code last changed.
    seen_at: int


def place_of(machine: str, tree: str, branch: str | None) -> str:
    """An id for a machine's tree and branch. It is a hash, so it holds no text to forget."""
    return blake2b(f"{machine}\0{tree}\0{branch or ''}".encode(), digest_size=8).hexdigest()
