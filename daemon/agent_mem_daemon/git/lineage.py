"""Which other branches are merged into the checked-out one, and when."""

import os
import re
from collections import defaultdict
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from agent_mem_daemon.git.running import GitError, answer, run

ALWAYS = 2**62
_MOST_ENTRIES = 3000
_MOST_BRANCHES = 200
_MOVED = re.compile(r"checkout: moving from (\S+) to (\S+)")
_RENAMED = re.compile(r"Branch: renamed refs/heads/(\S+) to ")
_MERGED = re.compile(r"merge (.+?): |commit \(merge\): Merge branch '(.+?)'")
_CREATED = "branch: Created from "


class Lineage(NamedTuple):
    apart: frozenset[str] = frozenset()  # Branches that are unmerged or checked out elsewhere.
    # Each branch whose code is in this one, and when it came: by a fork, a rename or a merge.
    merged_at: tuple[tuple[str, int], ...] = ()
    others: frozenset[str] = frozenset()


class _Entry(NamedTuple):
    commit: str
    at: int  # Rounded up to the end of the second, since git keeps no milliseconds.
    subject: str


def list_branches(folder: str) -> str:
    """Each branch with its commit and worktree. The text also serves as a cache key."""
    fields = "%(refname:lstrip=2)%00%(objectname)%00%(worktreepath)"
    return answer(folder, "for-each-ref", f"--format={fields}", "refs/heads")


def lineage(folder: str, branch: str | None, head: str, listing: str) -> Lineage:
    rows = [row.split("\0") for row in listing.splitlines()]
    # A worktree's folder can be deleted without git's knowledge.
    elsewhere = {name for name, _, path in rows if name != branch and path and os.path.isdir(path)}
    return _lineage(folder, branch, frozenset(elsewhere), head, listing)


@lru_cache(maxsize=64)
def _lineage(
    folder: str, branch: str | None, elsewhere: frozenset[str], head: str, listing: str
) -> Lineage:
    others = {row.partition("\0")[0] for row in listing.splitlines()} - {branch}
    tip = f"refs/heads/{branch}" if branch else head  # In a rebase, HEAD is behind the branch.
    listed = ("--format=%(refname:lstrip=2)", "--sort=-committerdate", "refs/heads")
    ancestors = answer(folder, "for-each-ref", f"--merged={tip}", *listed).split() if others else []
    moves = _reflogs(folder, ["HEAD"])["HEAD"]
    logs = _reflogs(folder, [f"refs/heads/{name}" for name in ancestors[:_MOST_BRANCHES]])
    own = _reflogs(folder, [tip])[tip] if branch else moves

    named = _merged_by_name(own)
    merged = {
        name
        for name in others.intersection(ancestors)
        if name in named or not _is_empty(name, logs[f"refs/heads/{name}"])
    }
    gone = _merged_and_deleted(folder, tip, moves, {*others, branch})
    arrivals = (entry.at for entry in own if not re.match(r"commit(?! \(merge)", entry.subject))
    merged_at = dict.fromkeys((merged - elsewhere) | gone, next(arrivals, 0 if own else ALWAYS))
    renamed = [found[1] for entry in own if (found := _RENAMED.match(entry.subject))]
    forks = _forks([branch, *renamed], own, moves)
    for name, at in (*named.items(), *forks.items(), *((name, ALWAYS) for name in renamed)):
        merged_at[name] = max(at, merged_at.get(name, 0))
    apart = frozenset((others - merged) | elsewhere)
    return Lineage(apart, tuple(sorted(merged_at.items())), frozenset(others))


def _reflogs(folder: str, references: list[str]) -> dict[str, list[_Entry]]:
    """Each reference's reflog entries, latest first."""
    logs: dict[str, list[_Entry]] = defaultdict(list)
    options = ("-g", f"-n{_MOST_ENTRIES}", "--date=unix", "--format=%H %gD %gs")
    text = answer(folder, "log", *options, *references, "--") if references else ""
    for commit, name, second, subject in re.findall(r"^(\w+) (\S+)@\{(\d+)\} ?(.*)", text, re.M):
        logs[name].append(_Entry(commit, int(second) * 1000 + 999, subject))
    return logs


def _merged_by_name(own: list[_Entry]) -> dict[str, int]:
    found = ((_MERGED.match(entry.subject), entry.at) for entry in reversed(own))
    return {name: at for names, at in found if names for name in (names[1] or names[2]).split()}


def _is_empty(name: str, log: list[_Entry]) -> bool:
    """Whether the branch never got a commit, and so only looks merged.

    A branch made from the remote's branch of the same name is not empty: it came with commits.
    """
    sources = [entry.subject.removeprefix(_CREATED) for entry in log]
    is_only_created = bool(log) and all(entry.subject.startswith(_CREATED) for entry in log)
    return is_only_created and not any(s.endswith((f"/{name}", "FETCH_HEAD")) for s in sources)


def _merged_and_deleted(
    folder: str, tip: str, moves: list[_Entry], alive: set[str | None]
) -> set[str]:
    """Deleted branches whose last commit, as HEAD's reflog has it, is in `tip`."""
    tips: dict[str, str] = {}
    for entry, before in pairwise(moves):
        left = _MOVED.match(entry.subject)
        if left and left[1] not in alive and before.subject.startswith("commit"):
            tips.setdefault(left[1], before.commit)
    tips = dict([*tips.items()][:_MOST_BRANCHES])
    try:
        unmerged = run(folder, "rev-list", *tips.values(), f"^{tip}", "--") if tips else ""
    except GitError:
        return set()
    return {name for name, commit in tips.items() if commit not in unmerged}


def _forks(names: list[str | None], own: list[_Entry], moves: list[_Entry]) -> dict[str, int]:
    """The branches that this one was started from, with `git checkout -b`, in this tree."""
    forks: dict[str, int] = {}
    if not own or not own[-1].subject.startswith(_CREATED):
        return forks
    until = own[-1].at
    for entry, before in pairwise(moves):
        moved = _MOVED.match(entry.subject)
        is_in_time = entry.at <= until if forks else abs(entry.at - until) <= 1000
        # Only a switch that kept the commit took the code, with its uncommitted changes, along.
        if moved and moved[2] in names and is_in_time:
            if entry.commit != before.commit:
                break
            names, until = [moved[1]], entry.at
            forks.setdefault(moved[1], until)
    return forks
