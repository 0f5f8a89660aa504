"""A pack: a draft, fitted to its budget."""

import hashlib
from collections import Counter
from typing import NamedTuple

from msgspec import Struct

from agent_mem_daemon import words
from agent_mem_daemon.model import markup
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.store.tables.projects import EVERYWHERE
from agent_mem_daemon.views.handoff.drafting import Draft, Drafting
from agent_mem_daemon.views.handoff.fitting import Part, fit
from agent_mem_daemon.views.handoff.headline import Headline
from agent_mem_daemon.views.handoff.item_lines import ItemLines
from agent_mem_daemon.views.handoff.story import Story, StoryFinder, WorkStatus
from agent_mem_daemon.views.inheritance import Inherited
from agent_mem_daemon.views.presence import Presence
from agent_mem_daemon.views.state import WorkState
from agent_mem_daemon.views.view import View

BUDGETS = {"micro": 1000, "normal": 2200, "full": 3600, "handoff": 6000}
_LARGEST = BUDGETS["handoff"]


class Request(NamedTuple):
    budget: str = "auto"
    max_chars: int | None = None
    focus: str = ""
    notices: tuple[str, ...] = ()
    for_file: bool = False  # For AGENTS.md: no quotes, no git state, nothing personal.


class Pack(Struct, kw_only=True):
    text: str
    rows: list[list[Part]]  # The lines of `text` between its tags.
    story: Story | None
    headline: Headline | None
    budget: str
    budget_reason: str
    max_chars: int
    section_counts: dict[str, int]
    omitted: dict[str, int]
    left_out: list[Item]
    excluded: list[Item]  # By a policy.

    @property
    def work_status(self) -> WorkStatus | None:
        return self.headline.work_status if self.headline else None

    @property
    def session_id(self) -> int | None:
        return self.story.last.session_id if self.story else None

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]


def build_pack(
    view: View, state: WorkState, presence: Presence, inherited: list[Inherited], request: Request
) -> Pack:
    listed = ItemLines(view, words.content_terms(request.focus))
    story = None
    if request.for_file:
        listed.gather(state, [each for each in inherited if each.project_key != EVERYWHERE])
        draft = _draft_for_file(view, state, listed)
    else:
        listed.gather(state, inherited)
        story = StoryFinder(view.store, view.project.id, state.checkout, presence).story(
            view.session_id
        )
        share = (request.max_chars or BUDGETS.get(request.budget, _LARGEST)) / _LARGEST
        draft = Drafting(view, state, presence, listed, story).draft(request.focus, share)
    draft.head[:0] = [Part(f"! {notice}", "warning") for notice in request.notices]

    is_auto = request.budget == "auto"
    is_open = draft.headline and draft.headline.work_status != "finished"
    most = "handoff" if draft.has_task or is_open else "full"
    budget = most if is_auto else request.budget
    limit = request.max_chars or BUDGETS[budget]
    text = _fitted(draft, limit)
    reason = "requested"
    if is_auto:
        is_whole = not any(line.omitted for line in draft.lines)
        reason = "fits_open_work_profile" if is_whole else "requires_full_profile"
        if is_whole and not request.max_chars:
            budget, limit = next(entry for entry in BUDGETS.items() if len(text) <= entry[1])
    counts = Counter(line.section for line in draft.lines if line.section for _ in line.shown)
    shown = {line.pieces[n].id for line in draft.lines if not line.items for n in line.shown}
    failing = sum(item.id in shown for item in state.failed_checks)
    return Pack(
        text=text,
        rows=draft.rows(),
        story=story,
        headline=draft.headline,
        budget=budget,
        budget_reason=reason,
        max_chars=limit,
        section_counts=dict(counts + Counter(failed_checks=failing)),
        omitted=draft.omitted(),
        left_out=[
            i for line in draft.lines for n, i in enumerate(line.items) if n not in line.shown
        ],
        excluded=listed.excluded,
    )


def _fitted(draft: Draft, limit: int) -> str:
    """The text within `limit`. It fits twice, as the footer's size depends on what is left out."""
    taken = fit(draft.lines, limit - len(draft.text()) - len("\nmem_get opens any id."))
    if any(line.omitted for line in draft.lines):
        for line in draft.lines:
            line.start_again()
        taken += fit(draft.lines, limit - len(draft.text()))
    while len(text := draft.text()) > limit and taken:
        line, wanted = taken.pop()
        line.shown -= wanted
    closing = f"…\n</{markup.TAG}>"
    return text if len(text) <= limit else text[: limit - len(closing)] + closing


def _draft_for_file(view: View, state: WorkState, listed: ItemLines) -> Draft:
    passing = (
        i for found in listed.sections.values() for i in found if i.basis in ("observed", "planned")
    )
    told = {item.id for item in (*passing, *state.doubtful, *listed.sections["lessons"])}
    frame = f"<{markup.TAG} project={view.project.key}> {markup.LEGEND}"
    lines = list(listed.lines(told).values())
    return Draft(
        frame=frame, head=[], lines=lines, counted_apart={"by policy": len(listed.excluded)}
    )
