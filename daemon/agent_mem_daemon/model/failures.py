"""Signatures of failures: the words of an error that stay the same when it recurs."""

import re
from collections.abc import Iterable

from agent_mem_daemon import words
from agent_mem_daemon.model.turns import Command

# Folders before a quoted name; any other path; hashes, addresses and numbers.
_CHANGEABLE = re.compile(
    r"""(?<=['"`])[^\s'"`]*[/\\]|(?<![^\s(=])[^\s'"`]*[/\\][^\s'"`]*"""
    r"|\b(?=[a-f]*\d)[0-9a-f-]{6,}\b|\b0x\w+|\b\d+(?:\.\d+)*\w?s?\b"
)
_SAYS_NOTHING = frozenset(
    words.terms(
        "e err error errors exception fatal panic fail failed failure assert assertion "
        "assertionerror expect expected received got want true false none null nil test tests npm "
        "tobe toequal object equality"
    )
)
_FEWEST_TERMS = 3


def signatures(lines: Iterable[str]) -> list[str]:
    """Each line's terms, without paths, numbers and hashes. Generic lines are left out."""
    found = []
    for line in lines:
        terms = [t for t in words.terms(_CHANGEABLE.sub(" ", line)) if t not in _SAYS_NOTHING]
        if sum(map(words.is_content_term, set(terms))) >= _FEWEST_TERMS:
            found.append(" ".join(terms))
    return list(dict.fromkeys(found))


def failure_signatures(command: Command) -> list[str]:
    """The signatures of the command's error lines, or else of its failing tests."""
    failures = (line for result in command.results for line in result.failures)
    return signatures(command.errors) or signatures(failures)
