"""Whether work can be called done. Pure."""

from collections.abc import Container

from msgspec import Struct

from agent_mem_daemon.model.items import Item
from agent_mem_daemon.views.state import WorkState

NEXT_STEPS = {
    "pending_items_open": "Finish {ids}, or settle with mem_item_update what is done or unwanted.",
    "blockers_open": "Tell the user about {ids}, or mark done what no longer blocks.",
    "dod_incomplete": "Meet the definition of done in {ids}, then mark it done.",
    "verification_failed": "Fix {ids} and rerun it unpiped, or dismiss it if it does not apply.",
    "unverified_changes": "Run the project's checks after the last edit, or dismiss {ids}.",
    "missing_evidence": "Nothing was captured for this project. Run `agent-mem doctor`.",
}
_IDS_NAMED = 12


class Verdict(Struct):
    obstacles: dict[str, list[Item]]  # By reason, in the order of NEXT_STEPS.
    to_confirm: list[Item]

    @property
    def done(self) -> bool:
        return not self.obstacles

    @property
    def primary_reason(self) -> str:
        return next(iter(self.obstacles), "ready_to_close")

    @property
    def next_steps(self) -> list[str]:
        return [NEXT_STEPS[why].format(ids=_ids(items)) for why, items in self.obstacles.items()]


def _ids(items: list[Item]) -> str:
    more = f" and {len(items) - _IDS_NAMED} more" if len(items) > _IDS_NAMED else ""
    return ", ".join(f"#{item.id}" for item in items[:_IDS_NAMED]) + more


def judge(state: WorkState, turns_in_progress: Container[int | None], has_record: bool) -> Verdict:
    """An agent checks before it replies, so what its own turn asked for cannot be closed yet."""
    to_confirm: list[Item] = []
    obstacles: dict[str, list[Item]] = {}
    for reason, items in (
        ("pending_items_open", state.pending),
        ("blockers_open", state.blockers),
        ("dod_incomplete", state.dod_missing),
    ):
        for item in items:
            is_current = item.state.asked_in in turns_in_progress
            (to_confirm if is_current else obstacles.setdefault(reason, [])).append(item)
    if state.failed_checks:
        obstacles["verification_failed"] = state.failed_checks
    if state.unverified_edit:
        obstacles["unverified_changes"] = [state.unverified_edit]
    if not has_record:
        obstacles["missing_evidence"] = []
    return Verdict(obstacles, to_confirm)
