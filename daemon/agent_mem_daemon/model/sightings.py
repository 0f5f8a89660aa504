"""How a working tree stood when its machine last looked. Other machines cannot ask its git."""

from hashlib import blake2b
from typing import Annotated

from msgspec import Meta, Struct


class Sighting(Struct, frozen=True):
    """Its times are by that machine's clock, as are those of its turns."""

    place: str
    project: str  # Its uid.
    commit: Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]
    uncommitted: int  # How many files.
    is_clean: bool  # None of those is code.
    changed_at: int  # When its code last changed.
    seen_at: int


def place_of(machine: str, tree: str, branch: str | None) -> str:
    """A hash, so that nothing in a sighting ever has to be forgotten."""
    return blake2b(f"{machine}\0{tree}\0{branch or ''}".encode(), digest_size=8).hexdigest()
