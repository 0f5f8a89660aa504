"""A project's open items as lines: the goal, open work, rules, decisions, notes and quotes."""

from typing import NamedTuple

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.stated import OUTLINE_RULE
from agent_mem_daemon.model.items import Item, clip
from agent_mem_daemon.store.tables.projects import EVERYWHERE
from agent_mem_daemon.views.handoff.fitting import Line
from agent_mem_daemon.views.handoff.quoting import Piece
from agent_mem_daemon.views.handoff.story_lines import day
from agent_mem_daemon.views.inheritance import Inherited
from agent_mem_daemon.views.masking import Mask
from agent_mem_daemon.views.state import WorkState
from agent_mem_daemon.views.view import View

MOST_LINES = 120  # Items in one section, which is more than the largest pack holds.
_WEIGHED_FOR_A_TASK = 1000
_QUOTES_WEIGHED = 400
_QUOTES_SHOWN = 14
_QUOTE_CHARS = 160
_AGENT_DECISIONS_IN_A_BRIEF = 4
_QUOTE_HALF_LIFE_DAYS = 14
_FLAG_DROPPED_RULES_FOR = 30 * clock.DAY


class Section(NamedTuple):
    title: str
    noun: str  # What the count of omitted entries calls it.
    weight: float
    is_essential: bool = False


# In the order shown.
SECTIONS = {
    "objective": Section("Goal:", "goal", 4, True),
    "blockers": Section("Blockers:", "blockers", 3, True),
    "failed_checks": Section("Failing checks:", "failing", 3, True),
    "pending": Section("Open work:", "open", 4, True),
    "dod_missing": Section("Not done until:", "done criteria", 2, True),
    "to_confirm": Section("May be left:", "to confirm", 0.5),
    "dropped_rules": Section("User's rules that an agent dropped:", "dropped rules", 2, True),
    "rules": Section("User's rules:", "rules", 3.5, True),
    "lessons": Section("Learned from the user:", "lessons", 3),
    "decisions": Section("Decisions:", "decisions", 1.5),
    "notes": Section("Notes:", "notes", 1),
}


class ItemLines:
    def __init__(self, view: View, focus: frozenset[str]) -> None:
        self._view, self._focus = view, focus
        self.excluded: list[Item] = []  # By a policy.
        self.sections: dict[str, list[Item]] = {name: [] for name in SECTIONS}
        self._unlisted: dict[str, int] = {}
        self._sources: dict[int, str] = {}

    def gather(self, state: WorkState, inherited: list[Inherited]) -> None:
        view, most = self._view, _WEIGHED_FOR_A_TASK if self._focus else MOST_LINES
        self._add("objective", [state.objective] if state.objective else [])
        self._add("blockers", state.blockers)
        self._add("failed_checks", state.failed_checks)
        self._add("pending", state.pending)
        self._add("dod_missing", state.dod_missing)
        self._add("to_confirm", state.doubtful)
        self._add("dropped_rules", rules_dropped_by_agents(view))
        for kind in ("decision", "note"):
            found = view.items("open", kind, most=most)
            self._add(f"{kind}s", found)
            if most <= len(found):
                self._unlisted[f"{kind}s"] = view.count("open", [kind]) - len(found)
        self._sources = {item.id: key for item, key in inherited}
        for item in (*view.items("open", "constraint"), *(item for item, _ in inherited)):
            self._add(_section(item), [item])

    def keep_to_task(self, task: frozenset[str]) -> None:
        """For a brief: drops guesses, and goals and agents' decisions unrelated to the task."""

        def bears_on_it(item: Item) -> bool:
            return item.basis == "stated" or len(item.terms & task) >= min(2, len(task))

        self.sections["to_confirm"] = []
        self.sections["objective"] = [*filter(bears_on_it, self.sections["objective"])]
        decisions = self.sections["decisions"]
        others = [item for item in decisions if item.author == "agent" and not bears_on_it(item)]
        kept = [item for item in others if item.rule != OUTLINE_RULE][:_AGENT_DECISIONS_IN_A_BRIEF]
        left_out = {*others} - {*kept}
        self.sections["decisions"] = [item for item in decisions if item not in left_out]
        self._unlisted["decisions"] = self._unlisted.get("decisions", 0) + len(left_out)

    def _add(self, section: str, items: list[Item]) -> None:
        for item in items:
            is_hidden = self._view.policies.hides(item, "pack", self._view.now)
            (self.excluded if is_hidden else self.sections[section]).append(item)

    def lines(self, told: set[int]) -> dict[str, Line]:
        """`told` are the items that other lines already stand for."""
        found = {}
        for name, section in SECTIONS.items():
            items = [item for item in self.sections[name] if item.id not in told]
            ranked = sorted(items, key=self._merit, reverse=True)[:MOST_LINES]
            if not ranked:
                continue
            entries = [Piece(self._entry(name, i), -n, id=i.id) for n, i in enumerate(ranked)]
            is_favoured, in_focus, *_ = self._merit(ranked[0])
            found[name] = Line(
                section.title,
                entries,
                section.weight * (1 + 2 * is_favoured + min(in_focus, 2)),
                section.is_essential or bool(is_favoured),
                " | ",
                name,
                ranked,
                len(items) - len(ranked) + self._unlisted.get(name, 0),
            )
        return found

    def _merit(self, item: Item) -> tuple[int, ...]:
        is_favoured = self._view.policies.favours(item, "pack")
        return is_favoured, len(item.terms & self._focus), item.importance, item.basis != "inferred"

    def _entry(self, section: str, item: Item) -> str:
        source = self._sources.get(item.id)
        remarks = ["everywhere" if source == EVERYWHERE else f"from {source}"] if source else []
        if section in ("decisions", "objective"):
            remarks.append(day(item.created_at))
        if section == "lessons":
            return f'#{item.id} {item.summary} ("{clip(item.quote, _QUOTE_CHARS)}")'
        if item.author == "agent" and section not in ("failed_checks", "to_confirm"):
            remarks.append("agent")
        said = f" ({', '.join(remarks)})" if remarks else ""
        return f"#{item.id}{'~' * (item.basis == 'inferred')}{said} {item.summary}"

    def quote_line(self, quoted_turns: set[int], mask: Mask) -> tuple[list[Line], list[Item]]:
        """Limits and choices from turns that the story does not reach, and their items."""
        view = self._view
        found = view.items("open", "quote", most=_QUOTES_WEIGHED)
        found = [item for item in found if item.span.source_id not in quoted_turns]
        today = max((item.state.day for item in found), default=0)
        latest = max((item.state.seq for item in found), default=0)

        def worth(item: Item) -> float:
            age = (today - item.state.day) / _QUOTE_HALF_LIFE_DAYS + (latest - item.state.seq) / 200
            voice = 1.5 if item.author == "user" else 1
            in_focus = len(item.terms & self._focus)
            return float(
                voice * (1 + min(item.state.repeats, 4) + 4 * in_focus) * 0.5 ** min(age, 4)
            )

        ranked = sorted(found, key=worth, reverse=True)[: _QUOTES_SHOWN * 4]
        kept = [i for i in ranked if not mask.hides(i.summary, i.span.source_id)][:_QUOTES_SHOWN]
        entries = [
            Piece(f"{day(i.created_at)} {i.author} #{i.id}: {clip(i.summary)}", worth(i), id=i.id)
            for i in sorted(kept, key=lambda item: item.order)
        ]
        weight = 2 if any(item.terms & self._focus for item in kept) else 0.8
        line = Line("Said in earlier sessions:", entries, weight, separator=" | ")
        return [line] if kept else [], kept


def _section(remark: Item) -> str:
    if remark.is_rule or remark.is_lesson:
        return "rules" if remark.is_rule else "lessons"
    return "decisions" if remark.type == "decision" else "notes"


def rules_dropped_by_agents(view: View) -> list[Item]:
    since = (view.newest_turn_at or 0) - _FLAG_DROPPED_RULES_FOR
    return [
        rule
        for status in ("dropped", "dismissed", "superseded", "done", "dormant")
        for rule in view.items(status, "constraint", most=MOST_LINES)
        if (rule.author, rule.state.settled_by) == ("user", "agent") and rule.state.at > since
    ]
