"""What is kept of a command's output: the results of its checks, and the commits that it made."""

import re

from msgspec.structs import replace

from agent_mem_daemon.model.turns import CheckResult, Command

_COMMITS = re.compile(r"\bgit\b[^|;&\n]{0,200}\b(?:commit|cherry-pick|revert)\b")
_COMMIT_LINE = re.compile(
    r"^\[(?:detached HEAD|\S{1,200})(?: \(root-commit\))? ([0-9a-f]{7,40})\] (.{1,200})", re.M
)
_MOST_COMMITS = 10


def wants_output(command: str) -> bool:
    """Lets a reader leave all other output undecoded."""
    return bool(_COMMITS.search(command))


def with_output(event: Command, output: str, at: int | None = None) -> Command:
    """The command, whose exit code is already set, with what its whole output shows."""
    found = _COMMIT_LINE.findall(output) if _COMMITS.search(event.command) else []
    commits = [f"{name} {subject.strip()}" for name, subject in found[-_MOST_COMMITS:]]
    return replace(event, commits=commits)


def failure_names(result: CheckResult) -> frozenset[str]:
    """What failed, in words that stay the same from one run to the next."""
    return frozenset(result.failures)


def bounded(output: str) -> str:
    return output[-200_000:]
