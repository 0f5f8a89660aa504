"""What the checks say about the code in one working tree. Pure."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from agent_mem_daemon.derivation.checks.coverage import check_of
from agent_mem_daemon.derivation.checks.paths import is_code
from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.model.markup import one_line

CHECK_TYPES = ("failed_check", "passed_check", "unread_check", "unverified_edit")


class Checks(NamedTuple):
    """Each list has the latest first."""

    failing: list[Item]
    passing: list[Item]  # Since the last edit.
    outdated: list[Item]  # They passed, but not since the last edit.
    unread: list[Item]
    unverified_edit: Item | None
    edited_at: int  # 0 if no edit is known.


def checks_in(
    checkout: Checkout, open_items: Sequence[Item], settled_edits: Sequence[Item]
) -> Checks:
    """`settled_edits` are the latest edits that a check saw or that someone waved through."""

    def here(items: Sequence[Item], kind: str) -> list[Item]:
        found = (
            i for i in items if i.type == kind and checkout.holds_code_of(i.branch, _ran_at(i))
        )
        return sorted(found, key=lambda item: (item.state.at, item.state.seq), reverse=True)

    passes, failures = here(open_items, "passed_check"), here(open_items, "failed_check")
    failing = _distinct([item for item in failures if not _is_answered(item, passes)])
    unread = [item for item in here(open_items, "unread_check") if not _is_answered(item, passes)]
    passes = [item for item in _distinct(passes) if not _is_overturned(item, failures)]

    edits = here(open_items, "unverified_edit")
    settled = [item for item in settled_edits if checkout.holds_code_of(item.branch, item.state.at)]
    waved_at = max((item.state.at for item in settled if item.state.settled_by), default=0)
    checked_at = max([waved_at, *map(_finished_at, passes)])
    runs_checks = any(item.type != "unverified_edit" for item in open_items) or bool(waved_at)
    # On its own branch the fold has compared the two already, and more exactly.
    unseen = [i for i in edits if checkout.is_own(i.branch) or i.state.at > checked_at]
    unseen = [
        i
        for i in unseen
        if not any(p.branch != i.branch and p.state.at > i.state.at for p in passes)
    ]
    changes = [(at, path) for path, at in checkout.changed_at if is_code(path)]
    changed_at, path = max(changes, default=(0, ""))
    latest = next(iter([*passes, *unread, *settled]), None)
    if not unseen and latest and changed_at > (checked_at or _finished_at(latest)):
        unseen = [_changed_file(latest, path, changed_at)]
    edited_at = max([changed_at, *(item.state.at for item in edits)])
    current = [item for item in passes if _finished_at(item) >= edited_at]
    outdated = [item for item in passes if item not in current]
    unverified = unseen[0] if unseen and runs_checks else None
    return Checks(failing, current, outdated, unread, unverified, edited_at)


def _ran_at(item: Item) -> int:
    """A failure that was there when the code was taken stays, however often it is run after."""
    return min(item.created_at, item.state.at) if item.type == "failed_check" else item.state.at


def _finished_at(item: Item) -> int:
    at = max(item.state.at, item.state.run.finished_at if item.state.run else 0)
    return at + 999 if at % 1000 == 0 else at  # A time in whole seconds stands for all of one.


def _is_answered(item: Item, passes: list[Item]) -> bool:
    """By a later pass on another branch. On one branch, the fold has settled that."""
    check = check_of(item)
    return check is not None and any(
        (other.state.at, other.state.seq) > (item.state.at, item.state.seq)
        and other.branch != item.branch
        and (passed := check_of(other))
        and passed.covers(check)
        for other in passes
    )


def _is_overturned(item: Item, failures: list[Item]) -> bool:
    check = check_of(item)
    return any(
        (other.state.at, other.state.seq) >= (item.state.at, item.state.seq)
        and not _is_answered(other, [item])
        and check_of(other) == check
        for other in failures
    )


def _distinct(items: list[Item]) -> list[Item]:
    """The latest run of each check."""
    latest: dict[object, Item] = {}
    for item in items:
        latest.setdefault(check_of(item) or item.id, item)
    return list(latest.values())


def _changed_file(latest: Item, path: str, at: int) -> Item:
    """A change that no turn shows has no item. It borrows the last check's id, to be dismissed."""
    return replace(
        latest,
        type="unverified_edit",
        summary=f"`{one_line(path)}` has changed, and no check has passed since",
        state=replace(latest.state, status="open", at=at, run=None),
    )
