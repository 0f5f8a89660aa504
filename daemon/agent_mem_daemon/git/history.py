"""What git knows of one path: its earlier names, and the commits that changed it."""

from typing import NamedTuple

from agent_mem_daemon.git.running import answer

_MOST_COMMITS = 300


class PathHistory(NamedTuple):
    earlier_names: tuple[tuple[str, int], ...] = ()  # Each with the time until which it was used.
    commits: tuple[str, ...] = ()


def path_history(folder: str, path: str) -> PathHistory:
    """`path` is relative to the top of the working tree. A rename counts once it is staged."""
    names: dict[str, int] = {}
    staged = answer(folder, "diff", "--cached", "-M", "--diff-filter=R", "--name-status", "-z")
    fields = staged.split("\0")
    for old, new in zip(fields[1::3], fields[2::3], strict=False):
        if new == path:
            names[path := old] = 2**62
    options = (f"-n{_MOST_COMMITS}", "--follow", "-M", "--name-status", "-z", "--format=%x01%H %ct")
    commits = []
    for entry in answer(folder, "log", *options, "--", f":(literal){path}").split("\x01")[1:]:
        head, *changed = entry.split("\0")
        commit, seconds = head.split()
        commits.append(commit)
        if changed and changed[0].strip().startswith("R"):
            names.setdefault(changed[1], (int(seconds) + 1) * 1000)
    return PathHistory(tuple(names.items()), tuple(commits))
