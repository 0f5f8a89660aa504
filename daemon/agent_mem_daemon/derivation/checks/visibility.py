"""How much of a tool's output got through the commands that it was piped into."""

import re
from collections.abc import Sequence
from typing import NamedTuple

GREPS = ("grep", "egrep", "rg")
_COUNT = re.compile(r"(?:-n ?|--lines[= ]|-)(\d+)(?: \S+)?")
_NOT_LITERAL = re.compile(r"\\[bs<>][*+]?|\\d\+|\[0-9\]\\?[+*]|\\?[()^$]")


class Grep(NamedTuple):
    words: list[str]  # The pattern's alternatives, as plain text. It is never run as a regex.
    is_inverted: bool
    ignores_case: bool

    def lets_through(self, text: str) -> bool:
        fold = str.lower if self.ignores_case else str
        return any(fold(word) in fold(text) for word in self.words) != self.is_inverted


class Visible(NamedTuple):
    start: bool = True
    end: bool = True
    greps: tuple[Grep, ...] = ()
    is_altered: bool = False  # It went through a filter whose effect is not known.

    @property
    def ending(self) -> bool:
        """Whether the last lines are visible as they were printed."""
        return self.end and not self.greps and not self.is_altered

    @property
    def everything(self) -> bool:
        return self.start and self.ending

    def would_show(self, failure_sample: str, comes_last: bool) -> bool:
        if self.is_altered or not self.end or not (self.start or comes_last):
            return False
        return self.lets_through(failure_sample)

    def lets_through(self, failure_sample: str) -> bool:
        """Whether any line of `failure_sample` would get through all the greps."""
        return not self.greps or any(
            line and all(grep.lets_through(line) for grep in self.greps)
            for line in failure_sample.split("\n")
        )


def visible_through(pipe: Sequence[list[str]], line_count: int) -> Visible:
    seen = Visible()
    # Output shorter than a head's or tail's limit was not cut. Add 2, as hosts trim blank lines.
    is_short, counted = True, line_count + 2
    for program, *arguments in reversed([words for words in pipe if words]):
        if program in ("head", "tail"):
            is_short = is_short and counted < _lines_kept(arguments)
            if not is_short:
                seen = seen._replace(end=False) if program == "head" else seen._replace(start=False)
                seen = seen._replace(is_altered=seen.is_altered or not line_count)
        elif program in GREPS and (grep := _grep(arguments)):
            seen, is_short = seen._replace(greps=(*seen.greps, grep)), False
        elif program not in ("cat", "tee"):
            seen = seen._replace(is_altered=True)
    return seen


def _lines_kept(arguments: list[str]) -> int:
    if not any(word.startswith("-") for word in arguments):
        return 10
    count = _COUNT.fullmatch(" ".join(arguments))
    return int(count[1][:9]) if count else 0


def _grep(arguments: list[str]) -> Grep | None:
    """Parses grep's arguments. None if it prints anything but all the lines that it selects."""
    flags = "".join(word for word in arguments if re.match(r"-[A-Za-z]", word))
    patterns = [word for word in arguments if not word.startswith("-") and not word.isdigit()]
    if set(flags) & set("clmoqwx") or any(word.startswith("--") for word in arguments):
        return None
    words = (_NOT_LITERAL.sub("", word) for p in patterns for word in re.split(r"\\?\|", p))
    return Grep([word for word in words if word.strip()], "v" in flags, "i" in flags)
