"""Fitting a project's state into a few hundred tokens. Pure."""

import hashlib
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.model import markup
from agent_mem_daemon.model.items import SUMMARY_CHARS, Item, clip

BUDGETS = {"micro": 1000, "normal": 2200, "full": 3600}
MOST_LINES = 120  # More of one kind than the largest pack could hold.


class Section(NamedTuple):
    title: str
    noun: str  # What the count of omitted lines calls it.
    # The sections take turns, so that 500 open items cannot crowd out the rules. A section's n-th
    # line gets its turn at n * pace.
    pace: float
    essential: bool = True


# In the order shown.
SECTIONS = {
    "objective": Section("Goal", "goal", 0),
    "dropped_rules": Section("User's rules that an agent dropped", "dropped rules", 1),
    "blockers": Section("Blockers", "blockers", 0.8),
    "failed_checks": Section("Failing checks", "failing", 0.9),
    "pending": Section("Open work", "open", 0.6),
    "dod_missing": Section("Not done until", "done criteria", 1.2),
    "rules": Section("User's rules", "rules", 0.9),
    "decisions": Section("Decisions", "decisions", 1.5),
    "notes": Section("Notes", "notes", 2.5),
    "completed": Section("Done lately", "done", 1, essential=False),
}
# Lines are shortened before any is dropped, but never past being readable.
_WIDTHS = (SUMMARY_CHARS, 180, 140, 110)
_ROOMY_WIDTH = 180


class Line(NamedTuple):
    item: Item
    favoured: bool = False
    inherited_from: str | None = None


class Material(Struct, kw_only=True):
    project_key: str
    newest_turn_at: int | None
    lines: dict[str, list[Line]]  # By section, latest first.
    unlisted: dict[str, int] = {}  # How many more each section has than `lines` holds.
    last_session: str = ""
    counted_apart: dict[str, int] = {}
    notices: list[str] = []
    focus: frozenset[str] = frozenset()


class Pack(Struct, kw_only=True):
    text: str
    budget: str
    budget_reason: str
    max_chars: int
    section_counts: dict[str, int]
    omitted: dict[str, int]
    left_out: list[Item]

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]


class _Candidate(NamedTuple):
    section: str
    line: Line


def build_pack(material: Material, budget: str, max_chars: int | None) -> Pack:
    queue = _queue(material)
    reason = "requested"
    if budget == "auto":
        queue = list(filter(_is_essential, queue))
        if material.lines.get("objective"):  # The last session would mostly repeat it.
            material = replace(material, last_session="")
    if budget == "auto":
        needed = len(_render(material, queue, _ROOMY_WIDTH))
        budget = next((name for name, size in BUDGETS.items() if needed <= size), "full")
        reason = "fits_open_work_profile" if needed <= BUDGETS[budget] else "requires_full_profile"
    limit = max_chars or BUDGETS[budget]
    kept, text = _fit(material, queue, limit)
    shown = {id(candidate) for candidate in kept}
    return Pack(
        text=text,
        budget=budget,
        budget_reason=reason,
        max_chars=limit,
        section_counts={name: n for name in SECTIONS if (n := len(_lines_of(name, kept)))},
        omitted=_omitted(material, kept),
        left_out=[c.line.item for c in queue if id(c) not in shown and _is_essential(c)],
    )


def _is_essential(candidate: _Candidate) -> bool:
    return SECTIONS[candidate.section].essential


def _queue(material: Material) -> list[_Candidate]:
    """Everything that could be shown, in the order in which it gets room."""

    def merit(line: Line) -> tuple[int, ...]:
        return line.favoured, len(line.item.terms & material.focus), line.item.importance

    turns = []
    for name, section in SECTIONS.items():
        ranked = sorted(material.lines.get(name, []), key=merit, reverse=True)[:MOST_LINES]
        for number, line in enumerate(ranked, 1):
            favoured, in_focus, _ = merit(line)
            pace = section.pace / (100 if favoured else 1 + 2 * in_focus)
            turns.append(((not section.essential, number * pace), _Candidate(name, line)))
    return [candidate for _, candidate in sorted(turns, key=lambda turn: turn[0])]


def _fit(material: Material, queue: list[_Candidate], limit: int) -> tuple[list[_Candidate], str]:
    essential = sum(map(_is_essential, queue))
    for width in _WIDTHS:
        count = _count_that_fits(material, queue, width, limit)
        if count >= essential:
            break
    for kept in (queue[:count], queue[:essential]):
        text = _render(material, kept, width, material.last_session)
        if count >= essential and len(text) <= limit:
            return kept, text
    while len(text := _render(material, queue[:count], width)) > limit and count:
        count -= 1
    closing = f"…\n</{markup.TAG}>"
    return queue[:count], text if len(text) <= limit else text[: limit - len(closing)] + closing


def _count_that_fits(material: Material, queue: list[_Candidate], width: int, limit: int) -> int:
    """An upper bound, since the counts of what is omitted need room too."""
    room = limit - len(_frame(material, [], []))
    titled = set()
    for count, (section, line) in enumerate(queue):
        room -= len(_line(section, line, width)) + 3
        if section not in titled:
            titled.add(section)
            room -= len(SECTIONS[section].title) + 2
        if room < 0:
            return count
    return len(queue)


def _lines_of(section: str, candidates: list[_Candidate]) -> list[Line]:
    return [candidate.line for candidate in candidates if candidate.section == section]


def _omitted(material: Material, kept: list[_Candidate]) -> dict[str, int]:
    counts = {
        name: len(lines) + material.unlisted.get(name, 0) - len(_lines_of(name, kept))
        for name, lines in material.lines.items()
    }
    return {name: n for name, n in counts.items() if n and SECTIONS[name].essential}


def _line(section: str, line: Line, width: int) -> str:
    item = line.item
    remarks = [f"from {line.inherited_from}"] if line.inherited_from else []
    if section == "decisions":
        remarks.append(clock.date(item.created_at))
    if item.state.hint and item.state.status == "open":
        remarks.append("maybe closed")
    summary = item.summary if len(item.summary) <= width else clip(item.summary, width)
    return f"{markup.label(item.id, item.author, item.basis, *remarks)} {markup.defuse(summary)}"


def _render(material: Material, kept: list[_Candidate], width: int, last_session: str = "") -> str:
    body = []
    for name, section in SECTIONS.items():
        lines = [_line(name, line, width) for line in _lines_of(name, kept)]
        if lines and name == "objective":
            body.append(f"{section.title}: {lines[0]}")
        elif lines:
            body += [f"{section.title}:", *(f"- {line}" for line in lines)]
    if last_session:
        body.append(f"Last session: {markup.defuse(last_session)}")
    omitted = [f"{n} {SECTIONS[name].noun}" for name, n in _omitted(material, kept).items()]
    return _frame(material, body, omitted)


def _frame(material: Material, body: list[str], omitted: list[str]) -> str:
    at = material.newest_turn_at
    as_of = f" as-of={clock.date(at)}" if at else ""
    counts = omitted + [f"{n} {what}" for what, n in material.counted_apart.items() if n]
    return "\n".join(
        [
            f"<{markup.TAG} project={material.project_key}{as_of}> {markup.LEGEND}",
            *(f"! {markup.defuse(notice)}" for notice in material.notices),
            *body,
            *([f"Not shown: {', '.join(counts)}"] if counts else []),
            f"</{markup.TAG}>",
        ]
    )
