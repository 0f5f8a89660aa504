"""What is kept of a command's output: the results of its checks, and the commits that it made."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from agent_mem_daemon.derivation.checks.commands import (
    HIDDEN_RUN,
    HOOKS_PASSED,
    Run,
    Step,
    has_verdict,
    steps_of,
)
from agent_mem_daemon.derivation.checks.errors import error_lines
from agent_mem_daemon.derivation.checks.reading import Seen, read_section
from agent_mem_daemon.derivation.checks.sections import Sections
from agent_mem_daemon.derivation.checks.shell import Simple
from agent_mem_daemon.derivation.checks.signs import lines_of, signs_in, statements
from agent_mem_daemon.derivation.checks.visibility import GREPS, visible_through
from agent_mem_daemon.model.items import clip
from agent_mem_daemon.model.turns import CheckResult, Command
from agent_mem_protocol.redaction import redact

MAX_OUTPUT_CHARS = 200_000  # Longer output loses its middle.
MAX_RUNS = 20
KEPT_CHARS = 600
_LINE_CHARS = 170

_COMMITS = re.compile(r"\bgit\b[^|;&\n]{0,200}\b(?:commit|cherry-pick|revert)\b")
_COMMIT_LINE = re.compile(
    r"^\[(?:detached HEAD|\S{1,200})(?: \(root-commit\))? ([0-9a-f]{7,40})\] (.{1,600})", re.M
)
_ONLY_ASKS = re.compile(
    r"(?:^|[|;&] *)(?:git )?(?:e?grep|rg|diff|cmp|test|which|pgrep|\[) [^|;&]*$"
)
_MOST_COMMITS = 10
_GIT_REFUSES = re.compile(
    r"^(?:nothing (?:added )?to commit|no changes added|Aborting commit|fatal: |error: pathspec"
    r"|error: gpg|The following paths are ignored)",
    re.M,
)
_ONLY_A_PREVIEW = "<persisted-output>"
_SHOWS_A_FILE = ("cat", "head", "tail", *GREPS)
_END_CHARS = 3000
_SHOWS_LOGS = re.compile(
    r"\b(?:cat|e?grep|rg|sed|awk|jq|gh|glab|curl|logs?|diff|show|stash|bisect)\b|\n"
)
_CI_LOG = ["gh", "run"]
_AROUND_A_NAME = re.compile(
    r" \[[\d.]+m?s\]$|^(?:test|----) (?=\S+ [.s])| (?:\.+ FAILED|stdout -+)$"
)
_DECORATION = re.compile(r"^[=!]{3,} | [=!]{3,}$| ━+|(?<=\.\.\.)\.+")
# Messages, times, and places in a file.
_CHANGEABLE = re.compile(
    r"(?<=\S) - .*| [\[(][\d.]+ ?m?s[\])]|^(?:not ok )?\d+\)? |[:(]\d+[:,\d)]*"
)


def is_check_or_commit(command: str) -> bool:
    return bool(_COMMITS.search(command)) or any(step.runs for step in steps_of(command, 0))


def wants_output(event: Command) -> bool:
    """Whether the command's output is needed. Readers skip decoding all other output."""
    return _has_failed(event) or is_check_or_commit(event.command)


def _has_failed(event: Command) -> bool:
    """Whether the command failed. Exit code 1 from grep, diff and the like is not a failure."""
    if any(result.outcome != "passed" for result in event.results):
        return True
    is_an_answer = event.exit_code == 1 and _ONLY_ASKS.search(event.command[-300:])
    return bool(event.exit_code) and not is_an_answer


def bounded(output: str) -> str:
    if len(output) <= MAX_OUTPUT_CHARS:
        return output
    head = MAX_OUTPUT_CHARS // 4
    return f"{output[:head]}\n{output[head - MAX_OUTPUT_CHARS + 1 :]}"


def with_output(event: Command, output: str, at: int | None = None) -> Command:
    """The command, whose exit code is already set, with what its bounded output shows."""
    found = _COMMIT_LINE.findall(output) if _COMMITS.search(event.command) else []
    commits = [f"{name} {clip(redact(subject), 200)}" for name, subject in found[-_MOST_COMMITS:]]
    event = replace(event, commits=commits)
    steps = steps_of(event.command, event.exit_code)
    if any(step.runs for step in steps):
        was_ended = event.exit_code is not None and not has_verdict(event.exit_code)
        results = {
            result.check: result
            for result in _results(event, steps, output)
            if not (was_ended and result.outcome == "passed")
        }
        event = replace(event, finished_at=at, results=[*map(_kept, results.values())])
    elif event.exit_code and has_verdict(event.exit_code) and (hidden := _hidden(event, output)):
        event = replace(event, finished_at=at, results=[_kept(hidden)])
    if not _has_failed(event):
        return replace(event, errors=[])
    return replace(event, errors=[*map(_line, error_lines(output, not event.results))])


def _hidden(event: Command, output: str) -> CheckResult | None:
    """Tests that failed behind a wrapper or a script whose name does not say that it runs them."""
    end = output[-_END_CHARS:]
    if "fail" not in end.lower() or _SHOWS_LOGS.search(event.command):
        return None
    red = [sign for sign in signs_in(statements(lines_of(end))) if sign.is_red]
    tests = [sign for sign in red if sign.runner.kinds == ("test", "e2e") and sign.runner.failure]
    summary = next((s for s in reversed(tests) if s.role == "failed" and len(s.text) > 12), None)
    if not summary:
        return None
    failures = [s.text for s in tests if s.role == "failure" and s.runner is summary.runner]
    return CheckResult(HIDDEN_RUN, "failed", summary.text, failures, [summary.runner.name])


def failure_names(result: CheckResult) -> frozenset[str]:
    """What failed, in words that stay the same from one run to the next."""
    return frozenset(_CHANGEABLE.sub("", failure) for failure in result.failures)


def _results(event: Command, steps: Sequence[Step], output: str) -> Iterator[CheckResult]:
    lines, commands = lines_of(output), [step.command for step in steps]
    sections = Sections(commands, lines)
    is_complete = has_verdict(event.exit_code) and _ONLY_A_PREVIEW not in output[:200]
    sharing: dict[tuple[int, int], list[Seen]] = defaultdict(list)
    runs = [(place, run) for place, step in enumerate(steps) for run in step.runs][:MAX_RUNS]
    with_old_logs = {sections.around(place) for place in _old_log_showers(commands)}
    for place, run in runs:
        exit_code = _own_exit_code(run, event, sections.echoed_exit_code(place), len(runs) == 1)
        if run.is_commit and (event.commits or _GIT_REFUSES.search(output)):
            if event.commits:
                yield CheckResult(run.key, "passed", HOOKS_PASSED * ("...Passed" in output))
            continue
        shown_at, pipe = _shown_by(commands, place)
        if shown_at is not None and sections.around(shown_at) in with_old_logs:
            shown_at = None
        start, end = sections.around(shown_at) if shown_at is not None else (0, 0)
        visible = visible_through(pipe, end - start)
        is_partial = shown_at is None or commands[place].hides_errors
        visible = visible._replace(
            end=visible.end and (is_complete or end < len(lines)),
            is_altered=visible.is_altered or is_partial,
        )
        sharing[start, end].append(Seen(run, visible, exit_code))
    for (start, end), seen in sharing.items():
        yield from filter(None, read_section(seen, statements(lines[start:end])))


def _own_exit_code(run: Run, event: Command, echoed: int | None, is_only_run: bool) -> int | None:
    if run.outcome in ("passed", "failed"):
        return event.exit_code
    if run.is_commit and run.outcome == "suspect" and event.exit_code == 1 and is_only_run:
        return 1  # Git's own refusals were ruled out, so a hook failed.
    return echoed if has_verdict(echoed) and not run.is_one_of_several else None


def _old_log_showers(commands: list[Simple]) -> Iterator[int]:
    """The positions of commands that print a log which this command line did not write."""
    written = {command.to_file for command in commands}
    written.update(word for c in commands if c.words[0] == "tee" for word in c.words)
    for place, command in enumerate(commands):
        logs = {word for word in command.words if word.endswith((".log", ".out", ".output"))}
        if (command.words[0] in _SHOWS_A_FILE and logs - written) or command.words[:2] == _CI_LOG:
            yield place


def _shown_by(commands: list[Simple], place: int) -> tuple[int | None, Sequence[list[str]]]:
    """The command that prints this one's output, and all that the output goes through."""
    command = commands[place]
    if not command.to_file:
        return place, command.pipe
    for later, other in enumerate(commands[place + 1 :], place + 1):
        if other.words[0] in _SHOWS_A_FILE and command.to_file in other.words:
            shows = [word for word in other.words if word != command.to_file]
            return later, (*command.pipe, shows, *other.pipe)
    return None, ()


def _kept(result: CheckResult) -> CheckResult:
    summary = _line(result.summary)
    room = KEPT_CHARS - len(summary)
    kept: dict[str, str] = {}
    # A runner names a failure twice. Prefer the line in its summary, which says more.
    failures = list(dict.fromkeys(result.failures))
    failures = [line for line in failures if line.startswith(("FAILED ", "ERROR "))] or failures
    for number, failure in enumerate(failures):
        line = _line(failure)
        if (name := _AROUND_A_NAME.sub("", line)) in kept:
            continue
        if (room := room - len(name)) < 0:
            kept[""] = f"and {len(failures) - number} more"
            break
        kept[name] = name
    return replace(result, summary=summary, failures=list(kept.values()))


def _line(text: str) -> str:
    """One redacted, clipped line. Redacting comes first, or a cut could leave half a secret."""
    return clip(_DECORATION.sub("", redact(" ".join(text.split()))), _LINE_CHARS)
