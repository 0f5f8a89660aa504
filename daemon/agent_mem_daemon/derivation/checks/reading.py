"""How the checks that share one section of output went. In doubt, the answer is "unknown"."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from agent_mem_daemon.derivation.checks.check_tools import COMMIT_HOOK, Kind
from agent_mem_daemon.derivation.checks.commands import Run
from agent_mem_daemon.derivation.checks.runners import (
    ANNOUNCERS,
    COMPILERS,
    IN_PARTS,
    RUNNERS,
    SILENT,
)
from agent_mem_daemon.derivation.checks.signs import (
    Sign,
    is_refusal,
    signs_in,
    sounds_bad,
    why_no_pass,
    why_not_started,
)
from agent_mem_daemon.derivation.checks.visibility import Visible
from agent_mem_daemon.model.turns import CheckResult

# Like scripts, these tools run other checks and print their failures.
_RUNS_OTHERS = ("tox", "nox", "pre-commit run", COMMIT_HOOK.name)
_COUNTS_TESTS = re.compile(r"\d+ (?:tests? )?(?:fail|pass)|^FAIL\s.*\d\.\d+s$")
_ANY_FAILURE = "error\nError\nERROR\nFAIL\n1 failed"


class Seen(NamedTuple):
    """A run, and what is known of it before its output is read."""

    run: Run
    visible: Visible
    exit_code: int | None  # This run's own exit code, if known.


def read_section(seen: Sequence[Seen], said: list[str]) -> Iterator[CheckResult | None]:
    signs = list(signs_in(said))
    shares = [signs] if len(seen) == 1 else _shared_out([each.run for each in seen], signs)
    explained = {sign.number for sign in signs}
    unexplained = [(number, line) for number, line in enumerate(said) if number not in explained]
    for each, share in zip(seen, shares, strict=True):
        reading = _Reading(each, share or [], unexplained, len(seen) == 1)
        yield reading.result() if share is not None or each.exit_code is not None else None


@lru_cache(maxsize=256)
def own_runners(tool: str, kind: Kind, is_script: bool) -> frozenset[str]:
    """The names of the runners whose output can show that this check passed."""
    if is_script:
        return frozenset(
            r.name for r in RUNNERS if kind in r.kinds or kind == "mixed" or not r.kinds
        )
    names = {tool, tool.partition(" ")[0]}
    return frozenset(runner.name for runner in RUNNERS if names.intersection(runner.tools))


def _is_own(run: Run, sign: Sign) -> bool:
    own = own_runners(run.check.tool, run.check.kind, run.check.is_script)
    return sign.runner.name in own or (
        sign.is_red and any(COMPILERS.get(name) == sign.runner.name for name in own)
    )


def _runners(signs: list[Sign]) -> list[str]:
    return sorted({sign.runner.name for sign in signs if sign.runner.tools})


def _is_wrapper(sign: Sign) -> bool:
    return not sign.runner.kinds and not sign.runner.tools


def _shared_out(runs: list[Run], signs: list[Sign]) -> list[list[Sign] | None]:
    """Assigns the output's signs to the runs. None for a run that may be the one that failed."""
    by_line: dict[int, list[Sign]] = defaultdict(list)
    for sign in signs:
        by_line[sign.number].append(sign)
    claims: dict[tuple[int, ...], list[list[Sign]]] = defaultdict(list)
    for line in by_line.values():
        claims[_claimants(runs, line)].append(line)
    shares: list[list[Sign]] = [[] for _ in runs]
    doubted: set[int] = set()
    for claimants, lines in sorted(claims.items(), key=lambda claim: len(claim[0])):
        verdicts = sum(line[0].role != "failure" for line in lines)
        is_red = any(sign.is_red for line in lines for sign in line)
        if len(claimants) == 1 or (not is_red and verdicts >= len(claimants)):
            for claimant in claimants:
                shares[claimant] += (sign for line in lines for sign in line)
        elif verdicts == len(claimants) and not _is_wrapper(lines[0][0]):
            waiting = list(claimants)  # There is one summary for each run, in order.
            for line in lines:
                shares[waiting[0]] += line
                waiting = waiting if line[0].role == "failure" else waiting[1:] or waiting
        elif is_red:
            is_explained = any(sign.is_red for n in claimants for sign in shares[n])
            doubted.update(n for n in claimants if not (is_explained and shares[n]))
    return [
        None if n in doubted and not any(sign.is_red for sign in share) else sorted(share)
        for n, share in enumerate(shares)
    ]


def _claimants(runs: list[Run], line: list[Sign]) -> tuple[int, ...]:
    owners = [n for n, run in enumerate(runs) if any(_is_own(run, sign) for sign in line)]
    tools = [n for n in owners if not runs[n].check.is_script]
    named = [n for n in owners if _is_wrapper(line[0]) and _names(line[0].text, runs[n])]
    others = [n for n, run in enumerate(runs) if _runs_others(run) and line[0].is_red]
    return tuple(tools or named or owners or others)


def _names(line: str, run: Run) -> bool:
    return any(f'"{word}"' in line or f"{word}]" in line for word in run.text.split()[1:])


def _runs_others(run: Run) -> bool:
    return run.check.is_script or run.check.tool in _RUNS_OTHERS


class _Reading:
    def __init__(
        self, seen: Seen, signs: list[Sign], unexplained: list[tuple[int, str]], is_alone: bool
    ) -> None:
        self._run, self._visible, self._exit_code = seen
        self._unexplained, self._is_alone = unexplained, is_alone
        run = self._run
        self._green = [s for s in signs if not s.is_red and (_is_own(run, s) or self._is_last(s))]
        green_at = max((sign.number for sign in self._green), default=-1)
        # Another tool's failure line before the pass is taken for text that the tests printed.
        self._red = [
            sign
            for sign in signs
            if sign.is_red
            and (
                _is_own(run, sign)
                or _is_wrapper(sign)
                or (_runs_others(run) and (sign.number > green_at or run.check.kind == "lint"))
            )
        ]
        self._has_other_red = _runs_others(run) and any(sign.is_red for sign in signs)

    def _is_last(self, sign: Sign) -> bool:
        """Whether the sign ends a script's output, where a pass by any kind of tool counts."""
        is_followed = self._unexplained and self._unexplained[-1][0] > sign.number
        return self._run.check.is_script and self._is_alone and not is_followed

    def result(self) -> CheckResult | None:
        key = self._run.key
        if self._exit_code == 0 or (self._exit_code is None and self._has_passed()):
            if reason := why_no_pass([line for _, line in self._unexplained], bool(self._green)):
                return CheckResult(key, "not_started", reason)
            return CheckResult(key, "passed", self._pass_summary(), runners=_runners(self._green))
        if refusal := self._usage_error():
            return CheckResult(key, "not_started", refusal)
        has_run = self._green or any(not _is_wrapper(sign) for sign in self._red)
        reason = "" if has_run else why_not_started([line for _, line in self._unexplained])
        if reason and (self._is_alone or self._red or self._run.program in reason):
            return CheckResult(key, "not_started", reason)
        if self._exit_code or self._has_failed():
            return CheckResult(
                key, "failed", self._failure_summary(), self._failures(), _runners(self._red)
            )
        return None

    def _usage_error(self) -> str:
        """The line in which the tool rejected its arguments, unless the check did run."""
        is_judged = self._green or any(
            not is_refusal(sign.text) if sign.role == "failure" else _COUNTS_TESTS.search(sign.text)
            for sign in self._red
        )
        said = (*(sign.text for sign in self._red), *(line for _, line in self._unexplained))
        # With several runs the line could be any one's, but Go's "no module" applies to all.
        own = (line for line in said if self._is_alone or line.startswith("pattern ./...: "))
        return "" if is_judged else next(filter(is_refusal, own), "")

    def _has_failed(self) -> bool:
        """Whether it failed. A failure line is ignored if the runner's summary says "passed"."""
        passed = {sign.runner.name for sign in self._green if sign.role == "passed"}
        return any(sign.role == "failed" or sign.runner.name not in passed for sign in self._red)

    def _has_passed(self) -> bool:
        if self._red or self._has_other_red or self._run.is_commit:
            return False
        proofs = [sign for sign in self._green if self._proves_pass(sign)]
        if not proofs:
            return self._is_quiet()
        last = proofs[-1]
        if not self._is_alone or (last.role == "passed" and not self._run.check.is_script):
            return True
        return not any(n > last.number and sounds_bad(line) for n, line in self._unexplained)

    def _proves_pass(self, sign: Sign) -> bool:
        visible, is_script = self._visible, self._run.check.is_script
        runner = sign.runner
        if runner.late_error and not visible.lets_through(runner.late_error):
            return False
        if sign.role == "passed":
            # A script may run more afterwards, so a later failure must have been visible.
            return not is_script or (visible.end and visible.lets_through(_ANY_FAILURE))
        if runner.name in IN_PARTS and "timeout " in self._run.text:
            return False
        comes_last = sign.runner.fails_last or (self._is_announced() and visible.ending)
        return visible.would_show(sign.runner.failure_sample, comes_last)

    def _is_announced(self) -> bool:
        words = self._run.text.split()
        is_hushed = "--silent" in words or "-s" in words
        return self._run.check.is_script and self._run.program in ANNOUNCERS and not is_hushed

    def _is_quiet(self) -> bool:
        """Whether this check prints nothing when it passes, and printed no sign of trouble."""
        run, check = self._run, self._run.check
        is_static = check.is_script and check.kind in ("lint", "types", "build")
        if run.outcome == "unknown" or not self._visible.ending or "timeout " in run.text:
            return False
        if not (is_static or check.tool in SILENT):
            return False
        said = [line for _, line in self._unexplained]
        if any(map(sounds_bad, said)) or why_not_started(said):
            return False
        is_whole = self._visible.everything and not check.is_script
        return not self._unexplained or is_whole or self._is_announced()

    def _pass_summary(self) -> str:
        """The summary line of a pass. Empty if there are only lines for several parts."""
        parts = {sign.text for sign in self._green if sign.role == "part_passed"}
        whole = [sign.text for sign in self._green if sign.role == "passed"]
        if len(parts) == 1 and not any("%]" in part for part in parts):
            return parts.pop()
        return whole[-1] if whole else ""

    def _failure_summary(self) -> str:
        """The best failure summary: the runner's before its wrapper's, and one with counts."""
        summaries = [sign for sign in self._red if sign.role == "failed"]
        ranked = sorted(
            summaries,
            key=lambda s: (not _is_wrapper(s), bool(s.runner.kinds), any(map(str.isdigit, s.text))),
        )
        return ranked[-1].text if ranked else ""

    def _failures(self) -> list[str]:
        found = [sign.text for sign in self._red if sign.role == "failure"]
        if found or not self._is_alone or any(sign.runner.failure for sign in self._red):
            return found
        return [line for _, line in self._unexplained if sounds_bad(line)][:3]
