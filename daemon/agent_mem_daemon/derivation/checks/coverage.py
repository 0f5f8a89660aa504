"""`Check`: which tool looked at what, and whether one check covers another."""

import posixpath
import re
from functools import lru_cache

from msgspec import Struct
from msgspec.json import Decoder

from agent_mem_daemon.derivation.checks.check_tools import IMPLIES, Kind
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.model.paths import is_within

_PLAIN_SCRIPTS = ("test", "e2e", "build", "lint", "types")


class Check(Struct, frozen=True, array_like=True):
    tool: str
    kind: Kind
    is_script: bool
    is_javascript: bool
    targets: tuple[str, ...]  # Resolved paths. A run that names none has its folder.
    filters: tuple[tuple[str, str], ...] = ()  # Options that leave something out.
    extras: tuple[str, ...] = ()  # Options that check more.

    def covers(self, other: "Check") -> bool:
        """Whether this check looks at everything that the other does."""
        return (
            self._does_work_of(other)
            and set(other.extras) <= set(self.extras)
            and all(any(_admits(own, its) for its in other.filters) for own in self.filters)
            and all(any(self._reaches(own, its) for own in self.targets) for its in other.targets)
        )

    def _does_work_of(self, other: "Check") -> bool:
        if self.is_script and self.is_javascript and not other.is_javascript:
            return False
        if self.tool == other.tool or other.tool in IMPLIES.get(self.tool, ()):
            return True
        if self.is_script and self.tool in _PLAIN_SCRIPTS and self.kind == other.kind:
            # `make test` runs the project's test tool, but perhaps not `test:slow`.
            return not other.is_script or self.kind in ("lint", "types")
        if self.is_script and not other.is_script and self.kind == other.kind == "test":
            # `test:unit` runs what is in `tests/unit`.
            part = self.tool.partition(":")[2]
            folders = tuple(f"/{tests}/{part}/" for tests in ("test", "tests", "spec"))
            return all(any(folder in f"{its}/" for folder in folders) for its in other.targets)
        if self.is_script and self.kind == "mixed" and ":" not in self.tool:
            return other.kind in ("lint", "types")
        # A package's `test` script is nearly always one tool; its `lint` is often several.
        is_one_tool = other.tool in ("test", "e2e", "types") and other.is_javascript
        return is_one_tool and self.is_javascript and not self.is_script and self.kind == other.kind

    def _reaches(self, own: str, its: str) -> bool:
        folder, name = posixpath.split(own)
        is_whole_suite = self.kind == "test" and name in ("test", "tests", "spec")
        return is_within(its, own) or (is_whole_suite and its == folder)


_decode = lru_cache(maxsize=1024)(Decoder(Check).decode)


def check_of(item: Item) -> Check | None:
    """The check that an item was observed from, or None for a stated item."""
    return _decode(item.check) if item.basis == "observed" and item.check else None


def _admits(own: tuple[str, str], its: tuple[str, str]) -> bool:
    """Whether one filter lets through all that another does, as `-run 'A|B'` does for `-run A`."""
    if own[0] != its[0] or own[0] not in ("-run", "-k", "-t"):
        return own == its
    return set(re.split(r"\|| or ", its[1])) <= set(re.split(r"\|| or ", own[1]))
