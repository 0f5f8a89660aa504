"""The method table's codes and figures, as a person reads them."""

import re
from datetime import UTC, datetime
from typing import get_args

from agent_mem_protocol import arguments

BUDGETS = get_args(arguments.Budget)
NOTE_TYPES = get_args(arguments.NoteType)
INHERITANCE_MODES = get_args(arguments.InheritanceMode)
POLICY_KINDS = arguments.POLICY_KINDS
SURFACES = ("pack", "retrieval", "repair")
STATUSES = ("open", "done", "dropped", "dismissed", "superseded", "dormant")
ITEM_TYPES = (*NOTE_TYPES, "user_request", "failed_check", "completion_claim")
WORK_TYPES = (
    *("blocker", "failed_check", "pending_item", "user_request"),
    *("project_dod", "mission_dod", "session_dod"),
)
# These are in force or not; they are never done.
LASTING_TYPES = ("constraint", "decision", "note", "session_summary", "quote", "said")

ENDINGS = {
    "limit": "A usage limit cut it off.",
    "error": "An error cut it off.",
    "interrupted": "You interrupted it.",
}

# The board's groups, in their order. A finished line of work with a failing check is `red`.
BOARD = {
    "waiting": "Waiting for you",
    "cut_off": "Cut off",
    "red": "Left with a failing check",
    "working": "At work",
    "finished": "Replied",
}

# Each list of mem_recent_changes: its label, and whether its items opened.
CHANGES = {
    "new_blockers": ("New blocker", True),
    "new_failed_checks": ("Check failed", True),
    "new_pending_items": ("New task", True),
    "new_dod_gaps": ("New criterion", True),
    "new_constraints": ("New rule", True),
    "new_decisions": ("New decision", True),
    "cleared_blockers": ("Unblocked", False),
    "cleared_failed_checks": ("Check cleared", False),
    "resolved_pending_items": ("Task closed", False),
    "cleared_dod_gaps": ("Criterion closed", False),
    "cleared_constraints": ("Rule lifted", False),
    "reversed_decisions": ("Decision reversed", False),
}

_LABELS = {
    "objective": "goal",
    "constraint": "rule",
    "pending_item": "task",
    "user_request": "request",
    "said": "your sentence",
    "elsewhere": "on a branch that is not merged here",
    "run_since": "a later run answers for it",
    "doubtful": "a guess, or long left: it does not block",
    "evidence_behind": "history is still being read",
    "completed_item": "finished work",
    "project_dod": "project criterion",
    "mission_dod": "mission criterion",
    "session_dod": "session criterion",
    "ready_to_close": "ready to close",
    "pending_items_open": "work is open",
    "pending_work_open": "work is open",
    "blockers_open": "blocked",
    "dod_incomplete": "done criteria unmet",
    "verification_failed": "a check is failing",
    "verification_stale": "an old failure must be run again",
    "unverified_changes": "edits not verified",
    "missing_evidence": "nothing captured",
    "closure_mismatch": "“done” was claimed over open work",
    "over_budget": "no room at this budget",
    "policy": "policy",
    "dod_missing": "done criteria",
    "pending": "open work",
    "pending_vs_completed": "open, yet reported finished",
    "blocker_vs_completed": "blocking, yet reported finished",
    "archive_duplicate_observations": "archive duplicates",
    "archive_stale_open_items": "archive stale work",
    "review_dod_gaps": "review unmet criteria",
    "exclude_from_pack": "exclude",
    "auto_archive_after": "archive after some days",
    "always_keep_priority": "keep first",
    "tag_as": "tag",
    "rules_only": "rules and policies",
    "stable_decisions": "recent decisions",
    "marked_inheritable": "items tagged inheritable",
    "combined": "rules, policies, decisions and tagged items",
}
# What a form's field needs, by the name that a refusal gives it.
_NEEDS = {
    "ids": "Ids are numbers with commas between them, such as 12, 40.",
    "days": "Days must be a whole number from 1 to 100,000.",
    "limit": "“At most” must be a whole number from 1 to 200.",
    "tags": "Give short tags, with commas between them.",
    "text_contains": "A line to look for is too long.",
    "note": "“Why” takes at most 2,000 characters.",
    "selector": "Say which items it is for: tick a type or a status, or give words, tags or ids.",
    "text": "Write something first.",
    "label": "Give the snapshot a short label.",
}
_FIELD = re.compile(r"(?:^|at |: )`(?:[\w$]+\.)*(\w+)(?:\[\d+\])?`")
_UNITS = ((86_400, "d"), (3_600, "h"), (60, "min"))
_RECENT_SECONDS = 30 * 86_400


def label(code: str) -> str:
    return _LABELS.get(code) or code.replace("_", " ")


def in_plain_words(refusal: str) -> str:
    return next((_NEEDS[name] for name in _FIELD.findall(refusal) if name in _NEEDS), refusal)


def tone(name: str) -> int:
    """One of the style sheet's colours, always the same for a name."""
    return sum(name.encode()) % 7


def number(value: float) -> str:
    return f"{value:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def local_time(iso: str, layout: str = "%Y-%m-%d %H:%M") -> str:
    """The server is on loopback, so its time zone is the reader's."""
    return datetime.fromisoformat(iso).astimezone().strftime(layout)


def ago(iso: str) -> str:
    seconds = int((datetime.now(UTC) - datetime.fromisoformat(iso)).total_seconds())
    if not -60 < seconds < _RECENT_SECONDS:
        return local_time(iso, "%Y-%m-%d")
    return next((f"{seconds // n} {unit} ago" for n, unit in _UNITS if seconds >= n), "just now")
