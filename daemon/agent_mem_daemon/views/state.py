"""A project's open work as seen from one branch. Pure."""

from collections.abc import Iterable

from msgspec import Struct

from agent_mem_daemon.model.items import DOD, PENDING, WORK, Item

# What a state is made from. Rules and decisions can run to thousands, and are read as needed.
STATE_TYPES = (*WORK, "objective", "unverified_edit")


class WorkState(Struct, kw_only=True):
    objective: Item | None
    pending: list[Item]
    blockers: list[Item]
    dod_missing: list[Item]
    failed_checks: list[Item]
    unverified_edit: Item | None
    other_branch_count: int

    @property
    def work(self) -> list[Item]:
        return [*self.blockers, *self.failed_checks, *self.pending, *self.dod_missing]


def work_state(
    open_items: list[Item], branch: str | None, apart: frozenset[str], runs_checks: bool
) -> WorkState:
    """Work from a merged or deleted branch counts here. A check's result there does not."""
    here = [item for item in open_items if item.branch not in apart]
    on_branch = [item for item in here if branch is None or item.branch in (None, branch)]

    def of(items: Iterable[Item], *types: str) -> list[Item]:
        return [item for item in items if item.type in types]

    objectives = of(on_branch, "objective") or of(here, "objective")
    edits = of(on_branch, "unverified_edit") if runs_checks else []
    return WorkState(
        objective=objectives[0] if objectives else None,
        pending=of(here, *PENDING),
        blockers=of(here, "blocker"),
        dod_missing=of(here, *DOD),
        failed_checks=of(on_branch, "failed_check"),
        unverified_edit=edits[0] if edits else None,
        other_branch_count=sum(item.branch in apart for item in of(open_items, *WORK)),
    )
