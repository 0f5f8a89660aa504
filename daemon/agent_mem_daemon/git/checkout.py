"""What a working tree holds at this moment."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from agent_mem_daemon.git.lineage import ALWAYS, Lineage, lineage, list_branches
from agent_mem_daemon.git.running import GitError, answer, run
from agent_mem_daemon.model.markup import one_line
from agent_mem_daemon.model.sightings import Sighting
from agent_mem_protocol.redaction import redact
from agent_mem_protocol.repository import Place, locate, read_line

STATUS_SECONDS = 2
_MOST_FILES = 1000  # The most files whose modification times are read.
_RECENT_COMMITS = 20
_HISTORY_SEARCHED = 5000
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "`git am`",
    "rebase-apply": "rebase",
    "REVERT_HEAD": "revert",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
}
_beside = ThreadPoolExecutor(2, "git")


class Checkout(NamedTuple):
    """A working tree's git state. Outside a repository, every field is empty."""

    branch: str | None = None
    head: str = ""  # The commit's short hash and subject. Empty before the first commit.
    operation: str = ""  # A rebase, merge or the like that is in progress.
    uncommitted: tuple[str, ...] = ()
    unpushed: int | None = None  # None without an upstream.
    changed_at: tuple[tuple[str, int], ...] = ()  # When each uncommitted or recent file changed.
    lineage: Lineage = Lineage()
    problem: str = ""  # Why git could not tell.
    folder: str = ""  # Empty for a branch that is not checked out.
    committed_at: int = 0  # The start of the second in which its last commit was made.
    clones: frozenset[str] = frozenset()  # The project's working trees of other repositories.
    commit: str = ""
    sightings: tuple[Sighting, ...] = ()  # The project's working trees on other machines.
    lacks: frozenset[str] = frozenset()  # The commits of `sightings` that are not in HEAD.

    def is_own(self, branch: str | None) -> bool:
        """Whether this is the checked-out branch. True if either is unknown."""
        return not (branch and self.branch) or branch == self.branch

    def holds_code_of(self, branch: str | None, at: int) -> bool:
        """Whether this checkout includes the code that the branch had at that time."""
        if self.is_own(branch):
            return branch not in self.lineage.apart
        if not self.head and not self.problem:  # Without a commit, there is only one tree.
            return True
        return any(name == branch and at <= until for name, until in self.lineage.merged_at)

    def includes_work_of(self, branch: str | None, at: int) -> bool:
        """Whether work done on that branch applies here, as it does once merged or deleted."""
        return branch not in self.lineage.apart or self.holds_code_of(branch, at)


def look(place: Place) -> Checkout:
    if not place.git_dir:
        return Checkout()
    listing = _beside.submit(list_branches, place.top)
    options = ("--porcelain=v2", "--branch", "-z", "-uall", "--no-renames", "--ignore-submodules")
    try:
        entries = run(place.top, "status", *options, seconds=STATUS_SECONDS).split("\0")
    except GitError as error:
        name = branch_of(place)
        known = lineage(place.top, name, "HEAD", listing.result())
        return Checkout(name, lineage=known, problem=str(error), folder=place.top)
    header = dict(entry[2:].split(" ", 1) for entry in entries if entry.startswith("# "))
    uncommitted = tuple(
        entry.split(" ", _FIELDS_BEFORE_PATH[entry[0]])[-1]
        for entry in entries
        # A folder is listed whole only if it is a repository or a worktree of its own.
        if entry[:1] in _FIELDS_BEFORE_PATH and not entry.endswith("/")
    )
    commit, name = header["branch.oid"], header["branch.head"]
    branch = _being_rebased(place) if name == "(detached)" else name
    head, committed = ("", ()) if commit == "(initial)" else _recent(place.top, commit)
    return Checkout(
        branch=branch,
        head=head,
        operation=next(
            (op for mark, op in _OPERATIONS.items() if os.path.exists(f"{place.git_dir}/{mark}")),
            "",
        ),
        uncommitted=tuple(map(one_line, uncommitted)),
        unpushed=int(header["branch.ab"].split()[0]) if "branch.ab" in header else None,
        changed_at=_times(place.top, uncommitted, committed),
        lineage=lineage(place.top, branch, commit, listing.result()),
        folder=place.top,
        commit=commit if head else "",
        committed_at=max((at - 999 for _, at in committed), default=0),
    )


def look_from(place: Place, branch: str | None) -> Checkout:
    """The checkout of a branch, in whichever worktree. If the branch is gone, that of `place`."""
    listing = list_branches(place.top) if branch else ""
    for name, commit, tree in (row.split("\0") for row in listing.splitlines()):
        if name == branch and tree and os.path.isdir(tree):
            return look(locate(tree))
        if name == branch:
            known = lineage(place.top, name, commit, listing)
            return Checkout(name, _recent(place.top, commit)[0], lineage=known)
    return look(place)


@lru_cache(maxsize=64)
def lacking(folder: str, head: str, commits: frozenset[str]) -> frozenset[str]:
    """Git is not asked for them by name, since a partial clone would fetch the missing ones."""
    others = commits - {head}
    history = answer(folder, "rev-list", f"-n{_HISTORY_SEARCHED}", head, "--") if others else ""
    return others.difference(history.split())


def branch_of(place: Place) -> str | None:
    """The checked-out branch. Git is run only when HEAD may have moved."""
    if not place.git_dir:
        return None
    stamps = []
    for name in ("HEAD", "reftable/tables.list"):
        with suppress(OSError):
            found = os.stat(os.path.join(place.git_dir, name))
            stamps += [found.st_ino, found.st_mtime_ns]
    # Read HEAD first, which works even where git refuses to run. Only reftable needs git.
    return place.branch() or _asked_branch(place.top, tuple(stamps)) or _being_rebased(place)


@lru_cache(maxsize=64)
def _asked_branch(folder: str, _valid_while: object) -> str:
    return answer(folder, "symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")


def _being_rebased(place: Place) -> str | None:
    """The branch being rebased, read from git's files because no command prints it."""
    names = (
        read_line(f"{place.git_dir}/{at}/head-name") for at in ("rebase-merge", "rebase-apply")
    )
    return "".join(names).partition("refs/heads/")[2] or None


@lru_cache(maxsize=64)
def _recent(folder: str, commit: str) -> tuple[str, tuple[tuple[str, int], ...]]:
    """The commit's hash and subject, and when it or a recent ancestor last changed each file."""
    subject = answer(folder, "log", "-1", "--format=%h %s", commit, "--")
    options = (f"-n{_RECENT_COMMITS}", "--first-parent", "--format=/%ct", "--name-only", "-z")
    # The first commit, like the edge of a shallow clone, lists every file there is.
    listed = answer(folder, "log", *options, "--min-parents=1", "--no-renames", commit, "--")
    paths: dict[str, int] = {}
    for entry in filter(None, (entry.strip("\n") for entry in listed.split("\0"))):
        if entry.startswith("/"):
            at = int(entry[1:]) * 1000 + 999
        else:
            paths.setdefault(entry, at)
    return one_line(redact(subject))[:120], tuple(paths.items())


def _times(
    folder: str, uncommitted: tuple[str, ...], committed: tuple[tuple[str, int], ...]
) -> tuple[tuple[str, int], ...]:
    """When each file changed. A deleted one takes its folder's time, or its commit's if earlier."""
    times: dict[str, int] = {}
    for path, latest in (*((path, ALWAYS) for path in uncommitted), *committed)[:_MOST_FILES]:
        whole = own = os.path.join(folder, path)
        while not os.path.lexists(whole):
            whole = os.path.dirname(whole)
        with suppress(OSError):
            at = os.lstat(whole).st_mtime_ns // 1_000_000
            times.setdefault(path, at if whole == own else min(at, latest))
    return tuple(times.items())
