"""Whether work can be called done. Pure."""

from msgspec import Struct

from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.model.items import KINDS, LEFT_BY_SESSION, Item
from agent_mem_daemon.views.presence import Presence
from agent_mem_daemon.views.state import WorkState

NEXT_STEPS = {
    "pending_items_open": "Finish {ids}, or settle with mem_item_update what is done or unwanted.",
    "blockers_open": "Tell the user about {ids}, or mark done what no longer blocks.",
    "dod_incomplete": "Meet the definition of done in {ids}, then mark it done.",
    "verification_failed": "Fix {ids} and run it again, or dismiss it if it does not apply.",
    "verification_stale": "Much has changed since {ids} failed. Run it again, or dismiss it.",
    "unverified_changes": "Run the project's checks after the last edit, or dismiss {ids}.",
    "evidence_behind": "History is still being read and may hold a failure. Ask again shortly.",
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


def _is_anothers(item: Item, presence: Presence) -> bool:
    """Whether the item is another session's, which is running or worked since the caller began."""
    own = presence.own
    if not own or own.session_id == item.session_id or prompts.takes_over(own.turn.user):
        return presence.is_beside(item.session_id)
    return presence.is_beside(item.session_id) or item.state.at > own.turn.started_at


def judge(state: WorkState, presence: Presence, has_record: bool, is_behind: bool) -> Verdict:
    """The verdict. What the running turn asked for does not block: agents check before replying."""
    to_confirm: list[Item] = []
    obstacles: dict[str, list[Item]] = {}
    for item in (*state.pending, *state.blockers, *state.dod_missing):
        if LEFT_BY_SESSION in item.terms and _is_anothers(item, presence):
            continue  # That session is still at it.
        if presence.is_running(item.state.asked_in):
            to_confirm.append(item)
        else:
            obstacles.setdefault(KINDS[item.type].blocks, []).append(item)
    if red := [item for item in state.failed_checks if item not in state.checks.stale_failures]:
        obstacles["verification_failed"] = red
    if state.checks.stale_failures:
        obstacles["verification_stale"] = state.checks.stale_failures
    if state.checks.unverified_edit:
        obstacles["unverified_changes"] = [state.checks.unverified_edit]
    if is_behind:
        obstacles["evidence_behind"] = []
    elif not has_record:
        obstacles["missing_evidence"] = []
    return Verdict(obstacles, to_confirm + state.doubtful)
