"""A project's open work as seen from one working tree. Pure."""

from collections.abc import Iterable

from msgspec import Struct

from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.model.items import DOD, LEFT_BY_SESSION, MOST_HINTS, PENDING, WORK, Item
from agent_mem_daemon.views.checks import Checks, checks_in

# What a state is made from. Rules and decisions can run to thousands, and are read as needed.
STATE_TYPES = (*WORK, "objective", "unverified_edit", "passed_check", "unread_check", "fault")


class WorkState(Struct, kw_only=True):
    checkout: Checkout
    objective: Item | None
    pending: list[Item]
    blockers: list[Item]
    dod_missing: list[Item]
    checks: Checks
    doubtful: list[Item]  # The latest guesses, and work left open two sessions ago.
    faults: list[Item]
    other_branch_count: int

    @property
    def failed_checks(self) -> list[Item]:
        return self.checks.failing

    @property
    def work(self) -> list[Item]:
        return [*self.blockers, *self.failed_checks, *self.pending, *self.dod_missing]


def work_state(open_items: list[Item], settled_by_act: list[Item], checkout: Checkout) -> WorkState:
    def of(items: Iterable[Item], *types: str) -> list[Item]:
        return [item for item in items if item.type in types]

    here = [item for item in open_items if checkout.includes_work_of(item.branch, item.created_at)]
    firm = [item for item in here if not _is_doubtful(item, checkout)]
    doubtful = [item for item in of(here, *WORK) if _is_doubtful(item, checkout)]
    doubtful.sort(key=lambda item: (item.state.settled_by is None, -item.state.at, item.order))
    objectives = sorted(of(here, "objective"), key=lambda item: not checkout.is_own(item.branch))
    return WorkState(
        checkout=checkout,
        objective=objectives[0] if objectives else None,
        pending=of(firm, *PENDING),
        blockers=of(firm, "blocker"),
        dod_missing=of(firm, *DOD),
        checks=checks_in(checkout, open_items, settled_by_act),
        doubtful=doubtful[:MOST_HINTS],
        faults=of(here, "fault"),
        other_branch_count=len(of(open_items, *WORK)) - len(of(here, *WORK)),
    )


def _is_doubtful(item: Item, checkout: Checkout) -> bool:
    if LEFT_BY_SESSION not in item.terms:
        return item.basis == "inferred"
    # Work from another branch, which may be gone, lapses by later sessions on any branch.
    is_on_branch = checkout.branch is not None and item.branch == checkout.branch
    return (
        len(item.state.later_sessions if is_on_branch else item.state.later_sessions_anywhere) > 1
    )
