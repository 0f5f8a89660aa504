"""The lines of a failed command's output that say why."""

import re

from agent_mem_daemon.derivation.checks.signs import COLOUR
from agent_mem_protocol.redaction import without_blocks

MOST_LINES = 3
_CHARS_AT_EACH_END = 8000
_NAMED_ERROR = re.compile(
    r"(?:Error|Exception|\b(?:error|ERROR|fatal|FATAL|panic|ERR!?))(?:\[\w+\]| ?[A-Z]+\d+)?\]?:"
    r" +\S|^E {2,}\S|\bE[A-Z]{4,12}:"
)
_COMPLAINT = re.compile(
    r"\b(?:cannot|can't|could not|couldn't|unable to|failed to|not found|no such|denied|refused"
    r"|invalid|undefined|unknown|missing|rejected|timed out|already|conflict|expected)\b",
    re.IGNORECASE,
)
# Wrappers that only repeat that it failed, stack frames, source code, and tests that passed.
_NO_CAUSE = re.compile(
    r"exit(?:ed)? (?:with )?(?:code|status)|ELIFECYCLE|[Cc]ommand failed|task failed|complete log"
    r"|^make(?:\[\d+\])?: \*\*\* \[|^(?:at |File \"|>? ?\d+ *[|│:]? |[✓✔+>|$]|\(pass\)|ok |raise )"
    r"|^(?:hint|help|warning|except|throw|return|if|//|#)\b|[;{]$|Shell cwd was reset"
    # What a shell's start-up files print before every command.
    r"|\balias: .*not found|^\S*/\.(?:bash|z|profile)\w*:(?: line |\w+:)?\d+: |setlocale|tput: "
    r"|no job control in this shell|cannot set terminal process group"
)


def error_lines(output: str, may_guess: bool) -> list[str]:
    """Lines that name an error, or else that sound like one, or else if `may_guess` the last."""
    output = without_blocks(output)
    if len(output) > 2 * _CHARS_AT_EACH_END:
        head, tail = output[:_CHARS_AT_EACH_END], output[-_CHARS_AT_EACH_END:]
        output = "\n".join([head.rpartition("\n")[0], tail.partition("\n")[2]])
    lines = [line for row in COLOUR.sub("", output).splitlines() if (line := row.strip())]
    for pattern in (_NAMED_ERROR, _COMPLAINT):
        found = (line for line in lines if pattern.search(line[:400]))
        if causes := [line for line in dict.fromkeys(found) if not _NO_CAUSE.search(line[:400])]:
            return causes[:MOST_LINES]
    # Skip lines without a space: one may be the end of a key, which redaction would miss.
    return [
        line
        for line in lines[-3:]
        if may_guess and " " in line and not _NO_CAUSE.search(line[:400])
    ][-1:]
