"""Putting a pack together."""

import hashlib
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from agent_mem_daemon import clock, words
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.model import markup
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.store import items
from agent_mem_daemon.views.handoff import fact_lines
from agent_mem_daemon.views.handoff.fitting import Line, fit
from agent_mem_daemon.views.handoff.headline import headline
from agent_mem_daemon.views.handoff.item_lines import SECTIONS, ItemLines
from agent_mem_daemon.views.handoff.masking import Mask
from agent_mem_daemon.views.handoff.quoting import pieces
from agent_mem_daemon.views.handoff.story import Standing, Story, Teller
from agent_mem_daemon.views.handoff.story_lines import StoryLines
from agent_mem_daemon.views.handoff.summary import latest_summary
from agent_mem_daemon.views.inheritance import Inherited
from agent_mem_daemon.views.presence import Presence
from agent_mem_daemon.views.state import WorkState
from agent_mem_daemon.views.view import View

BUDGETS = {"micro": 1000, "normal": 2200, "full": 3600, "handoff": 6000}


class Request(NamedTuple):
    budget: str = "auto"
    max_chars: int | None = None
    focus: str = ""
    notices: tuple[str, ...] = ()
    standing_only: bool = False  # For a file that gets committed: no quotes and no git state.


class Pack(Struct, kw_only=True):
    text: str
    standing: Standing | None
    story: Story | None
    budget: str
    budget_reason: str
    max_chars: int
    section_counts: dict[str, int]
    omitted: dict[str, int]
    left_out: list[Item]
    excluded: list[Item]  # By a policy.

    @property
    def session_id(self) -> int | None:
        return self.story.last.session_id if self.story else None

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]


class _Draft(Struct, kw_only=True):
    head: list[str]
    lines: list[Line]
    counted_apart: dict[str, int]
    standing: Standing | None = None

    def text(self) -> str:
        omitted = {SECTIONS[name].noun: count for name, count in self.omitted().items()}
        counts = [f"{n} {what}" for what, n in (omitted | self.counted_apart).items() if n]
        body = [text for line in self.lines if (text := line.text)]
        foot = [f"Not shown: {', '.join(counts)}."] if counts else []
        foot += ["mem_get opens any id."] if body else []
        return "\n".join([*self.head, *body, *filter(None, [" ".join(foot)]), f"</{markup.TAG}>"])

    def omitted(self) -> dict[str, int]:
        return {line.section: line.omitted for line in self.lines if line.items and line.omitted}


def build_pack(
    view: View, state: WorkState, presence: Presence, inherited: list[Inherited], request: Request
) -> Pack:
    listed = ItemLines(view, words.telling(request.focus))
    listed.gather(state, inherited)
    story = None
    if request.standing_only:
        draft = _standing_draft(view, state, listed)
    else:
        story = Teller(view.store, view.project.id, state.checkout, presence).story(view.session_id)
        draft = _draft(view, state, presence, listed, story)
    draft.head[1:1] = [f"! {markup.defuse(notice)}" for notice in request.notices]

    is_auto = request.budget == "auto"
    most = "handoff" if draft.standing in ("unfinished", "waiting") else "full"
    budget = most if is_auto else request.budget
    limit = request.max_chars or BUDGETS[budget]
    text = _fitted(draft, limit)
    reason = "requested"
    if is_auto:
        is_whole = not any(line.omitted for line in draft.lines)
        reason = "fits_open_work_profile" if is_whole else "requires_full_profile"
        if is_whole and not request.max_chars:
            budget, limit = next(entry for entry in BUDGETS.items() if len(text) <= entry[1])
    counts = {line.section: len(line.shown) for line in draft.lines if line.section and line.shown}
    failing = sum(f"FAILING #{item.id} " in text for item in state.failed_checks)
    return Pack(
        text=text,
        standing=draft.standing,
        story=story,
        budget=budget,
        budget_reason=reason,
        max_chars=limit,
        section_counts=counts | ({"failed_checks": failing} if failing else {}),
        omitted=draft.omitted(),
        left_out=[
            i for line in draft.lines for n, i in enumerate(line.items) if n not in line.shown
        ],
        excluded=listed.excluded,
    )


def _fitted(draft: _Draft, limit: int) -> str:
    """The counts of what is left out change with what is shown, so the room is only estimated."""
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


def _counted_apart(view: View, state: WorkState, listed: ItemLines) -> dict[str, int]:
    return {
        "on other branches": state.other_branch_count,
        "dormant": view.dormant_count,
        "by policy": len(listed.excluded),
    }


def _standing_draft(view: View, state: WorkState, listed: ItemLines) -> _Draft:
    passing = (
        i for found in listed.sections.values() for i in found if i.basis in ("observed", "planned")
    )
    told = {item.id for item in (*passing, *state.doubtful)}
    head = f"<{markup.TAG} project={view.project.key}> {markup.LEGEND}"
    lines = list(listed.lines(told).values())
    return _Draft(head=[head], lines=lines, counted_apart={"by policy": len(listed.excluded)})


def _mask(view: View, listed: ItemLines, derived: list[Item]) -> Mask:
    """A quoted "Pending: X" would mislead once X is settled, and repeat the list until then."""
    labelled = [item for item in derived if item.basis == "labelled"]
    hidden = [
        *listed.excluded,
        *(item for item in derived if view.policies.hides(item, "pack", view.now)),
        *(item for item in labelled if item.state.settled_by and item.state.status != "open"),
    ]
    shown = {item.id for section in listed.sections.values() for item in section}
    return Mask(
        [*view.withdrawn, *(item.summary for item in hidden)],
        (item.summary for item in labelled if item.id in shown),
        view.policies,
    )


def _draft(
    view: View, state: WorkState, presence: Presence, listed: ItemLines, story: Story | None
) -> _Draft:
    quoted = [*story.turns, *filter(None, [story.first])] if story else []
    derived = [item for stored in quoted for item in items.of_source(view.store, stored.id)]
    mask = _mask(view, listed, derived)
    failing = listed.sections["failed_checks"]
    # The story quotes its own guesses in place, and the caller knows its own request.
    told = {item.id for item in (*failing, *(i for i in derived if i in state.doubtful))}
    told |= {
        item.id for item in derived if item.basis == "inferred" and item.type == "pending_item"
    }
    told |= {
        item.id
        for item in state.pending
        if item.rule == CUT_OFF_RULE and presence.is_running(item.span.source_id)
    }
    at = story.last.turn.active_at if story else view.newest_turn_at
    attributes = {
        "project": view.project.key,
        "branch": state.checkout.branch,
        "as-of": at and f"{clock.iso(at)[:16]}Z",
    }
    named = " ".join(f"{name}={value}" for name, value in attributes.items() if value)
    head = [f"<{markup.TAG} {markup.defuse(named)}> {markup.LEGEND}"]
    draft = _Draft(head=head, lines=[], counted_apart=_counted_apart(view, state, listed))
    sessions: list[Line] = []
    if story:
        own = {item.id for item in state.pending if item.id in told}
        others = replace(state, pending=[i for i in state.pending if i.id not in own])
        opening = headline(story, derived, others, presence)
        draft.standing = opening.standing
        head.append(markup.defuse(opening.text))
        steps = [item for item in (*derived, *state.pending) if item.basis == "planned"]
        plan, step_ids = fact_lines.plan_line(story, steps, mask)
        told |= step_ids | ({opening.request.id} if opening.request else set())
        telling = StoryLines(story, mask)
        draft.lines += [*telling.lines(), *plan, *fact_lines.activity_lines(story, mask)]
        sessions = list(telling.sessions())
    by_section = listed.lines(told)
    draft.lines[:0] = [by_section.pop("objective")] if "objective" in by_section else []
    summary = None if view.session_id else latest_summary(view, state.checkout)
    if summary and not (story and summary.is_outdated_by(story)):
        said = mask.applied(pieces(summary.text, "reply"), summary.id)
        draft.lines.insert(0, Line(f"Checkpoint, agent #{summary.id}:", said, 8, True))
    draft.lines += fact_lines.checks_line(state.checks, failing, story, mask)
    draft.lines += fact_lines.git_line(state.checkout, mask) if story else []
    draft.lines += by_section.values()
    quoted_ids = {stored.id for stored in (*quoted, *filter(None, [presence.own]))}
    draft.lines += [*listed.quote_line(quoted_ids, mask), *sessions]
    return draft
