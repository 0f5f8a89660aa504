"""Choosing a pack's lines: the story of the last work, or a brief for other work."""

from msgspec import Struct
from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.model import markup
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.model.paths import edited_files
from agent_mem_daemon.store.tables import items
from agent_mem_daemon.views import mended, other_machines
from agent_mem_daemon.views.handoff import fact_lines, task
from agent_mem_daemon.views.handoff.fitting import Line, Part, text_of
from agent_mem_daemon.views.handoff.headline import Headline, headline
from agent_mem_daemon.views.handoff.item_lines import SECTIONS, ItemLines
from agent_mem_daemon.views.handoff.lines_of_work import lines_of_work
from agent_mem_daemon.views.handoff.memory_lines import MemoryLines
from agent_mem_daemon.views.handoff.quoting import masked, pieces
from agent_mem_daemon.views.handoff.story import Story
from agent_mem_daemon.views.handoff.story_lines import StoryLines, day, request_of
from agent_mem_daemon.views.handoff.summary import latest_summary
from agent_mem_daemon.views.masking import Mask
from agent_mem_daemon.views.presence import Presence
from agent_mem_daemon.views.state import WorkState
from agent_mem_daemon.views.view import View

_IN_SHORT = 250


class Draft(Struct, kw_only=True):
    frame: str  # The opening tag.
    head: list[Part]  # The opening lines, one part each.
    lines: list[Line]
    counted_apart: dict[str, int]
    headline: Headline | None = None
    has_task: bool = False  # It holds what bears on the caller's own task.

    def rows(self) -> list[list[Part]]:
        omitted = {SECTIONS[name].noun: count for name, count in self.omitted().items()}
        counts = [f"{n} {what}" for what, n in (omitted | self.counted_apart).items() if n]
        body = [[*line.parts()] for line in self.lines if line.shown]
        foot = [f"Not shown: {', '.join(counts)}."] if counts else []
        foot += ["mem_get opens any id."] if body else []
        return [
            *([part] for part in self.head),
            *body,
            *[[Part(" ".join(foot), "frame")]] * bool(foot),
        ]

    def text(self) -> str:
        return "\n".join([self.frame, *map(text_of, self.rows()), f"</{markup.TAG}>"])

    def omitted(self) -> dict[str, int]:
        return {line.section: line.omitted for line in self.lines if line.items and line.omitted}


class Drafting:
    def __init__(
        self,
        view: View,
        state: WorkState,
        presence: Presence,
        listed: ItemLines,
        story: Story | None,
    ) -> None:
        self._view, self._state, self._presence = view, state, presence
        self._listed, self._story = listed, story
        self._quoted = [*story.turns, *filter(None, [story.first])] if story else []
        self._derived = [i for s in self._quoted for i in items.of_source(view.store, s.id)]
        self._told = self._told_otherwise()
        self._opening = self._headline(story) if story else None

    def draft(self, focus: str, share: float) -> Draft:
        """`share` is this pack's budget as a fraction of the largest budget."""
        view, story, opening = self._view, self._story, self._opening
        has_task = task.names_a_task(focus) and not view.session_id
        is_brief = has_task and self._is_another(focus)
        if is_brief:
            self._listed.keep_to_task(task.own_words(focus))
        mask = self._mask()
        head = []
        if story and opening:
            text = self._in_short(story, opening, mask) if is_brief else opening.text
            head = [Part(text, "entry", (opening.request or story.last).id)]
            if story.last.turn.elsewhere:
                told = other_machines.how_it_differs(story.last.turn, self._state.checkout)
                head.append(Part(told, "warning"))
        lines = (
            self._brief(focus, share, mask)
            if is_brief
            else self._handoff(focus * has_task, share, mask)
        )
        apart = {
            "on other branches": self._state.other_branch_count,
            "dormant": view.dormant_count,
            "by policy": len(self._listed.excluded),
        }
        return Draft(
            frame=self._frame(),
            head=head,
            lines=lines,
            counted_apart=apart,
            headline=opening,
            has_task=has_task,
        )

    def _is_another(self, focus: str) -> bool:
        story, own = self._story, self._presence.own
        if not (story and self._opening):
            return True
        if own and own.session_id == story.last.session_id and self._presence.is_certain:
            return False  # The caller is in that same session, as after a compaction.
        return task.is_another(focus, story, self._opening.work_status == "finished")

    def _handoff(self, focus: str, share: float, mask: Mask) -> list[Line]:
        story, state = self._story, self._state
        told: list[Line] = []
        sessions: list[Line] = []
        if story:
            story_lines = StoryLines(story, mask)
            told = [
                *story_lines.lines(),
                *self._plan(story, mask),
                *fact_lines.activity_lines(story, mask),
            ]
            sessions = list(story_lines.sessions())
        sections = self._listed.lines(self._told)
        goal = [sections.pop("objective")] if "objective" in sections else []
        if goal and self._is_goal_left_behind(goal[0].items[0]):
            goal[0].title, goal[0].weight, goal[0].is_essential = "Earlier goal:", 0.5, False
        failing = self._listed.sections["failed_checks"]
        checks = fact_lines.checks_line(state.checks, failing, story, mask)
        known = self._known_turns() | {stored.id for stored in self._quoted}
        memory = self._memory(known)
        quotes, quoted_items = self._listed.quote_line(known, mask)
        is_open = self._opening and self._opening.work_status != "finished"
        weight = 2.5 if focus else 0.3 if is_open else 0.8
        return [
            *self._summary(mask),
            *goal,
            *told,
            *checks,
            *memory.mended(self._mended()),
            *(fact_lines.git_line(state.checkout, mask) if story else []),
            *sections.values(),
            *(
                []
                if self._view.session_id
                else memory.wishes(focus, [*self._rules(), *quoted_items], weight)
            ),
            *(memory.checks(weight / 2) if not checks else []),
            *(memory.related(focus, share * 0.8, 2) if focus else ()),
            *self._beside(mask),
            *fact_lines.elsewhere_line(state.checks, mask),
            *quotes,
            *sessions,
        ]

    def _brief(self, focus: str, share: float, mask: Mask) -> list[Line]:
        story, state = self._story, self._state
        left: list[Line] = []
        known = self._known_turns()
        if story and self._opening and self._opening.work_status != "finished":
            left = [
                *self._summary(mask),
                *StoryLines(story, mask).in_short(),
                *self._plan(story, mask),
            ]
            for line in left:
                line.most = line.most or _IN_SHORT
        failing = self._listed.sections["failed_checks"]
        checks = fact_lines.checks_line(state.checks, failing, story, mask)[
            : bool(failing or state.checks.waived)
        ]
        for line in checks:
            line.most = 2 * _IN_SHORT
        memory = self._memory(known)
        git = fact_lines.git_line(state.checkout, mask)
        for line in git:
            line.most = _IN_SHORT
        return [
            *left,
            *checks,
            *memory.mended(self._mended()),
            *self._listed.lines(self._told).values(),
            *memory.wishes(focus, self._rules(), 4),
            *memory.checks(3),
            *memory.related(focus, share, 4),
            *self._beside(mask),
            *git,
        ]

    def _beside(self, mask: Mask) -> list[Line]:
        """The line on other work in progress, naming any files that both have changed."""
        view, checkout, own = self._view, self._state.checkout, self._presence.own
        ours = [*self._quoted, *filter(None, [own])]
        sessions = {stored.session_id for stored in ours}
        files = {path for stored in ours for path in edited_files(stored.turn)}
        told = {}
        for line in [] if view.session_id else lines_of_work(view, view.now - clock.DAY, sessions):
            is_apart = line.branch in checkout.lineage.apart or line.folder in checkout.clones
            shared = sorted(line.files & {*files, *checkout.uncommitted})
            is_live = line.state != "finished"
            if (is_apart and (is_live or shared)) or (shared and line.state == "working"):
                both = ", ".join([path for path in shared if not mask.hides(path)][:5])
                told[line.last.id] = (
                    f"{line.last.turn.runtime} on {line.branch or line.folder} #{line.last.id} "
                    f'"{request_of(line.asking, 80, mask)}" ({line.state.replace("_", " ")})'
                ) + (both and f"; both changed {both}")
        return fact_lines.listed("Other live work:", [*told.values()][:4], 1.5, " | ", [*told])

    def _frame(self) -> str:
        at = self._story.last.turn.active_at if self._story else self._view.newest_turn_at
        attributes = {
            "project": self._view.project.key,
            "branch": self._state.checkout.branch,
            "as-of": at and f"{clock.iso(at)[:16]}Z",
        }
        named = " ".join(f"{name}={value}" for name, value in attributes.items() if value)
        return f"<{markup.TAG} {markup.pack_line(named)}> {markup.LEGEND}"

    def _told_otherwise(self) -> set[int]:
        """The ids of items that the lists leave out, as other lines or the caller have them."""
        state = self._state
        guesses = (
            item
            for item in self._derived
            if item in state.doubtful or (item.basis, item.type) == ("inferred", "pending_item")
        )
        running = (
            item
            for item in state.pending
            if item.rule == CUT_OFF_RULE and self._presence.is_running(item.span.source_id)
        )
        return {item.id for item in (*self._listed.sections["failed_checks"], *guesses, *running)}

    def _headline(self, story: Story) -> Headline:
        others = [item for item in self._state.pending if item.id not in self._told]
        found = headline(story, self._derived, replace(self._state, pending=others), self._presence)
        self._told |= {found.request.id} if found.request else set()
        return found

    def _in_short(self, story: Story, opening: Headline, mask: Mask) -> str:
        last = story.last
        if opening.work_status != "finished":
            return f"{opening.text} To go on with it, pass session_id {last.session_id}."
        request = request_of(story.asking_turn, 80, mask)
        facts = [
            last.turn.runtime,
            day(last.turn.active_at),
            request and f'"{request}"',
            opening.but,
        ]
        return f"FINISHED: {', '.join(filter(None, facts))} (session {last.session_id})."

    def _plan(self, story: Story, mask: Mask) -> list[Line]:
        lines, step_ids = fact_lines.plan_line(story, [*self._derived, *self._state.pending], mask)
        self._told |= step_ids
        return lines

    def _summary(self, mask: Mask) -> list[Line]:
        view = self._view
        summary = None if view.session_id else latest_summary(view, self._state.checkout)
        if not summary or (self._story and summary.is_outdated_by(self._story)):
            return []
        said = masked(pieces(summary.text, "reply"), mask, summary.id)
        return [Line(f"Checkpoint, agent #{summary.id}:", said, 8, True, source_id=summary.id)]

    def _is_goal_left_behind(self, goal: Item) -> bool:
        """Whether the goal is from an earlier session, and the story's work is unrelated to it."""
        story = self._story
        if not story or goal.basis == "stated" or goal.state.at > story.last.turn.started_at:
            return False
        if any(stored.session_id == goal.session_id for stored in self._quoted):
            return False
        asked = [s.turn.user for s in self._quoted if not prompts.is_nudge(s.turn.user)]
        is_about_it = any(task.own_words(prompt) & goal.terms for prompt in asked)
        return not is_about_it and any(stored.turn.has_work for stored in story.turns)

    def _rules(self) -> list[Item]:
        return [item for name in ("rules", "lessons") for item in self._listed.sections[name]]

    def _known_turns(self) -> set[int]:
        return {self._presence.own.id} if self._presence.own else set()

    def _mended(self) -> list[mended.Mended]:
        failures = [*map(mended.of_check, self._listed.sections["failed_checks"])]
        for stored in filter(None, [self._presence.own, self._story and self._story.last]):
            failures += mended.left_failing(stored.turn)
        return mended.mended_before(self._view, failures)

    def _mask(self) -> Mask:
        """The story's mask. It also hides "Pending: X" lines that the item lists already show."""
        mask = Mask.for_story(self._view, self._derived, self._listed.excluded)
        shown = {item.id for section in self._listed.sections.values() for item in section}
        mask.leave_to_list(i for i in self._derived if i.basis == "labelled" and i.id in shown)
        return mask

    def _memory(self, known: set[int]) -> MemoryLines:
        """The lines on older history. They hide reversed choices, which would read as current."""
        mask = Mask.for_story(self._view, self._derived, self._listed.excluded)
        mask.hide(self._view.reversed_choices)
        mask.leave_to_list(self._listed.sections["decisions"])
        return MemoryLines(self._view, self._state.checkout, mask, known)
