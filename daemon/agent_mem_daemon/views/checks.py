"""What the checks say about the code in one working tree. Pure."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.checks.check_tools import COMMIT_HOOK
from agent_mem_daemon.derivation.checks.clearing import clears, machine_of, tree_of
from agent_mem_daemon.derivation.checks.coverage import check_of
from agent_mem_daemon.derivation.checks.paths import is_code
from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.model.items import Item, LatestRun
from agent_mem_daemon.model.markup import one_line
from agent_mem_daemon.views import other_machines

CHECK_TYPES = ("failed_check", "passed_check", "unread_check", "unverified_edit")
_ELSEWHERE_TOLD_FOR = 14 * clock.DAY  # Counted back from the project's latest run.


class Checks(NamedTuple):
    """Each list has the latest first."""

    failing: list[Item]
    stale_failures: list[Item]  # Stale failures, where a check of the same kind has passed since.
    waived: list[Item]  # Failures that an agent closed, with no pass since.
    elsewhere: list[Item]  # Failures of code that is not here.
    passing: list[Item]  # Checks that passed since the last edit.
    outdated: list[Item]  # They passed, but not since the last edit.
    unread: list[Item]
    unverified_edit: Item | None


def checks_in(checkout: Checkout, open_items: Sequence[Item], settled: Sequence[Item]) -> Checks:
    """Sorts the check items for a checkout. `settled` are those that an explicit act closed."""

    def is_here(item: Item) -> bool:
        is_in_a_clone = tree_of(item) in checkout.clones
        return not is_in_a_clone and checkout.holds_code_of(item.branch, _ran_at(item))

    def here(items: Sequence[Item], kind: str) -> list[Item]:
        return _latest_first([item for item in items if item.type == kind and is_here(item)])

    def unanswered(items: list[Item]) -> list[Item]:
        return _distinct([i for i in items if not _is_answered(i, passes, checkout)])

    passes, unproven = other_machines.sort_passes(checkout, here(open_items, "passed_check"))
    failures = here(open_items, "failed_check")
    failing, unread = unanswered(failures), unanswered(here(open_items, "unread_check"))
    by_agent = [item for item in here(settled, "failed_check") if item.state.settled_by == "agent"]
    waived = [i for i in unanswered(by_agent) if check_of(i) not in {None, *map(check_of, failing)}]
    since = max((item.state.at for item in open_items), default=0) - _ELSEWHERE_TOLD_FOR
    away = [i for i in open_items if i.type == "failed_check" and not is_here(i)]
    elsewhere = _latest_first(
        [i for i in away if i.state.at > since and not _is_merged(i, checkout)]
    )
    stale_failures = [item for item in failing if _is_stale(item, passes)]
    passes = [i for i in _distinct(passes) if not _is_overturned(i, [*failures, *waived])]

    changed = max(
        ((at, path) for path, at in checkout.changed_at if is_code(path)), default=(0, "")
    )
    edits = here(open_items, "unverified_edit")
    edited_at = max([changed[0], *(item.state.at for item in edits)])
    current = [i for i in passes if _finished_at(i) >= edited_at and not _run(i).edits_since]
    settled_by_act = [item for item in settled if item.type != "failed_check" and is_here(item)]
    runs_checks = settled_by_act or waived or any(i.type in CHECK_TYPES[:3] for i in open_items)
    unverified = (
        _unverified(checkout, edits, passes, [*unread, *settled_by_act], changed)
        if runs_checks
        else None
    )
    unverified = unverified or _passed_only_elsewhere(unproven, [*passes, *settled_by_act])
    outdated = [item for item in passes if item not in current]
    return Checks(failing, stale_failures, waived, elsewhere, current, outdated, unread, unverified)


def _unverified(
    checkout: Checkout,
    edits: list[Item],
    passes: list[Item],
    others: list[Item],
    changed: tuple[int, str],
) -> Item | None:
    """The edit that no check has passed since, from the turns or from git's file times.

    `others` are unread or dismissed checks. `changed` is the newest code file's time and path.
    """
    settled_at = max((item.state.at for item in others if item.state.settled_by), default=0)
    checked_at = max([settled_at, *map(_finished_at, passes)])
    for edit in edits:
        # The fold has already compared edits with passes on the same branch and machine.
        is_seen = any(
            _branch_and_machine(p) != _branch_and_machine(edit) and p.state.at > edit.state.at
            for p in passes
        )
        if not is_seen and (checkout.is_own(edit.branch) or edit.state.at > checked_at):
            return edit
    latest, (changed_at, path) = next(iter([*passes, *others]), None), changed
    if latest and changed_at > (checked_at or _finished_at(latest)):
        return _changed_file(latest, path, changed_at)
    return None


def _passed_only_elsewhere(unproven: list[Item], checked: list[Item]) -> Item | None:
    """An unverified edit for a pass seen only on another machine, dismissable by the pass's id."""
    latest = next(iter(unproven), None)
    if not latest or any(_finished_at(item) >= latest.state.at for item in checked):
        return None
    summary = f"{latest.summary} passed only on another machine, whose code may differ from this"
    state = replace(latest.state, run=None)
    return replace(latest, type="unverified_edit", summary=summary, state=state)


def _branch_and_machine(item: Item) -> tuple[str | None, str]:
    """The item's branch and machine. The fold compares only items that agree on both."""
    return item.branch, machine_of(item)


def _latest_first(items: list[Item]) -> list[Item]:
    return sorted(items, key=_order, reverse=True)


def _order(item: Item) -> tuple[int, int]:
    return item.state.at, item.state.seq


def _run(item: Item) -> LatestRun:
    return item.state.run or LatestRun()


def _ran_at(item: Item) -> int:
    """The time of the code that was checked. For a failure, that is its first run."""
    return min(item.created_at, item.state.at) if item.type == "failed_check" else item.state.at


def _finished_at(item: Item) -> int:
    at = max(item.state.at, _run(item).finished_at)
    return at + 999 if at % 1000 == 0 else at  # A whole second may mean any time within it.


def _is_merged(item: Item, checkout: Checkout) -> bool:
    return item.branch in checkout.lineage.others - checkout.lineage.apart


def _is_answered(item: Item, passes: list[Item], checkout: Checkout) -> bool:
    """Whether a later pass that the fold could not match, or for a hook a commit, clears it."""
    check = check_of(item)
    if check and check.tool == COMMIT_HOOK.name and checkout.committed_at >= _failed_at(item):
        return True
    is_waived = item.state.status != "open"
    return any(
        (other.state.at > _failed_at(item) if is_waived else _order(other) > _order(item))
        and (
            is_waived
            or (_branch_and_machine(other), tree_of(other))
            != (_branch_and_machine(item), tree_of(item))
        )
        and (passed := check_of(other))
        and clears(passed, _run(other), tree_of(other), item)
        for other in passes
    )


def _failed_at(item: Item) -> int:
    return _run(item).finished_at or item.state.at


def _is_stale(item: Item, passes: list[Item]) -> bool:
    kinds = {check.kind for p in passes if p.state.at > item.state.at and (check := check_of(p))}
    own = check_of(item)
    return own is not None and _run(item).is_stale and own.kind in kinds


def _is_overturned(item: Item, failures: list[Item]) -> bool:
    check = check_of(item)
    return any(_order(i) >= _order(item) and check_of(i) == check for i in failures)


def _distinct(items: list[Item]) -> list[Item]:
    """The latest run of each check."""
    latest: dict[object, Item] = {}
    for item in items:
        latest.setdefault(check_of(item) or item.id, item)
    return list(latest.values())


def _changed_file(latest: Item, path: str, at: int) -> Item:
    """An unverified edit for a change that only git shows, dismissable by the last check's id."""
    return replace(
        latest,
        type="unverified_edit",
        summary=f"`{one_line(path)}` has changed, and no check has passed since",
        state=replace(latest.state, status="open", at=at, run=None),
    )
