"""The lines of a command's output that say how a check went."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Literal, NamedTuple, get_args

from agent_mem_daemon.derivation.checks.runners import (
    ALL_SKIPPED,
    CUT_SHORT,
    NOT_STARTED,
    REFUSED,
    RUNNERS,
    Runner,
)

MAX_LINE_CHARS = 600
_LAST_LINES = 12

Role = Literal["failed", "failure", "passed", "part_passed"]

COLOUR = re.compile(r"\x1b(?:\[[0-9;?]{0,30}[A-Za-z]|\(B)")
# The prefix that turbo, package managers, mise and docker compose put before a task's lines.
_PREFIX = r"(?:[@\w./-]{1,80}[: ][a-z][\w:-]{0,40}: +|\[[a-z][\w:-]{0,40}\] +|[\w-]{1,40} +\| +)??"
# Joins lines that mean something only together with the one before.
_CONTINUED = (
    (re.compile(r"\n(?=--> )"), " "),
    (re.compile(r"\n(?<=\ds\n)\n?(?=OK\b)"), ": "),
    (re.compile(r"━++\n\n?(?=× )"), "━ "),
    (re.compile(r"\n(?<= pass\n)(?:\d+ (?:skip|todo)\n)*(?=\d+ fail$)", re.M), ", "),
)
_FILE = re.compile(r"\S*[/\\]\S+\.\w+")
_IN_THAT_FILE = re.compile(r"\d+:\d+ ")
# A package manager's echo of the script, and what hosts add.
_CHATTER = re.compile(
    _PREFIX + r"(?:[$>] (?!Build error|No tests found)\S|yarn run v|Done in |Finished in "
    r"|npm (?:warn|notice|WARN) |WARN "
    r"|Shell cwd was reset|\(\w+ completed with no output|\((?:no output|empty)\)|\[[\w-]+: \w+\]$)"
)
_TROUBLE = re.compile(
    r"(?<!\b0 )(?<!\bno )(?:error|\bfail|exception)(?!\w*: +0\b)|[✖✗×❌]|^at .*:\d+\)?$"
    r"|\b(?:err|fatal|panic|traceback|invalid|cannot|unable|not found|missing|denied|expected"
    r"|abort(?:ed|ing)?|killed|terminated|timed? ?out|segmentation|no such)\b",
    re.IGNORECASE,
)


class Sign(NamedTuple):
    number: int  # The index of its line.
    text: str
    runner: Runner
    role: Role

    @property
    def is_red(self) -> bool:
        return self.role in ("failed", "failure")


def lines_of(output: str) -> list[str]:
    text = COLOUR.sub("", output).strip()
    return [line.strip()[:MAX_LINE_CHARS] for line in text.splitlines()]


def statements(lines: list[str]) -> list[str]:
    """The output's lines, with continued ones joined and package managers' chatter removed."""
    text = "\n".join(lines)
    for pattern, joint in _CONTINUED:
        text = pattern.sub(joint, text)
    return [line[:MAX_LINE_CHARS] for line in text.split("\n") if line and not _CHATTER.match(line)]


def signs_in(said: list[str]) -> Iterator[Sign]:
    is_any, file = _any_sign().match, ""
    for number, line in enumerate(said):
        if is_any(line):
            text = f"{file}:{line}" if file and _IN_THAT_FILE.match(line) else line
            yield from (Sign(number, text, runner, role) for runner, role in _readings(line))
        elif " " not in line and _FILE.fullmatch(line):
            file = "/".join(line.split("/")[-3:])


def why_not_started(said: list[str]) -> str:
    return next(filter(_compiled(NOT_STARTED).match, said), "")


def why_no_pass(said: list[str], has_passes: bool) -> str:
    cue = CUT_SHORT if has_passes else f"{CUT_SHORT}|{ALL_SKIPPED}"
    return next(filter(_compiled(cue).match, said[-_LAST_LINES:]), "")


def is_refusal(line: str) -> bool:
    return bool(_compiled(REFUSED).match(line))


def sounds_bad(line: str) -> bool:
    """Whether the line hints at trouble. That rules out a pass, but does not prove a failure."""
    return not line.startswith(("✔", "✓")) and bool(_TROUBLE.search(line))


@lru_cache(maxsize=1024)
def _readings(line: str) -> list[tuple[Runner, Role]]:
    """Every runner and role that the line matches. Several print "Found 2 errors.", for one."""
    return [(runner, role) for runner, role, cue in _cues() if _compiled(cue).match(line)]


@cache
def _cues() -> list[tuple[Runner, Role, str]]:
    cues = ((runner, role, getattr(runner, role)) for runner in RUNNERS for role in get_args(Role))
    return [cue for cue in cues if cue[2]]


@cache
def _any_sign() -> re.Pattern[str]:
    return _compiled("|".join(cue for _, _, cue in _cues()))


@cache  # On first use, to keep it out of the daemon's start.
def _compiled(cue: str) -> re.Pattern[str]:
    return re.compile(f"{_PREFIX}(?:{cue})")
