"""Splitting a command line's output among its commands, by the `echo` lines between them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agent_mem_daemon.derivation.checks.shell import Simple

_MOST_ECHOES = 40
_EXIT_CODE = re.compile(r"\$\?|\$\{PIPESTATUS\[0\]\}|\$\{?pipestatus\[1\]\}?")


class Echo(NamedTuple):
    line: int
    exit_code: int | None


class Sections:
    def __init__(self, commands: Sequence[Simple], lines: list[str]) -> None:
        self._commands, self._lines = commands, lines
        self._echoes: dict[int, Echo] = {}  # By the command's place in the line.
        echoing = [n for n, command in enumerate(commands) if _is_echo(command)][:_MOST_ECHOES]
        start = 0
        for place in echoing:
            if echo := self._find(place, start):
                self._echoes[place], start = echo, echo.line + 1

    def around(self, place: int) -> tuple[int, int]:
        """The lines between the echoes before and after this command."""
        before = [echo.line + 1 for n, echo in self._echoes.items() if n < place]
        after = [echo.line for n, echo in self._echoes.items() if n > place]
        return max(before, default=0), min(after, default=len(self._lines))

    def echoed_exit_code(self, place: int) -> int | None:
        """A command's exit code, as `pytest; echo "exit=$?"` or `pytest && echo OK` shows it."""
        command, is_next = self._commands[place], True
        for later in range(place + 1, len(self._commands)):
            following, echo = self._commands[later], self._echoes.get(later)
            if following.before == "|":
                continue
            is_own = not command.hides_exit_code or (
                is_next and "pipestatus" in following.text.lower()
            )
            if echo and is_own and following.before == "&&":
                return 0
            if echo and is_own and following.before == ";":
                return echo.exit_code if is_next or echo.exit_code == 0 else None
            if echo and is_own and is_next and following.before == "||":
                return echo.exit_code or 1
            if following.before != "&&":
                return None
            is_next = False
        return None

    def _find(self, place: int, start: int) -> Echo | None:
        words = [word for word in self._commands[place].words[1:] if word not in ("-e", "-n")]
        text = " ".join(words).replace("\\n", "\n").strip().rpartition("\n")[2].strip()
        parts = _EXIT_CODE.split(text)
        if not text or len(parts) > 2 or "$" in "".join(parts):
            return None
        is_it = re.compile(r"(\d{1,3})".join(map(re.escape, parts))).fullmatch
        numbers = range(start, len(self._lines))
        is_last = place == len(self._commands) - 1
        for number in reversed(numbers) if is_last else numbers:
            if found := is_it(self._lines[number]):
                return Echo(number, int(found[1]) if found.groups() else None)
        return None


def _is_echo(command: Simple) -> bool:
    return command.words[0] == "echo" and not command.pipe and not command.to_file
