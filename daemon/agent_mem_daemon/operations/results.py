"""The keys of what the handoff's tools return. A released key is never removed or renamed."""

from typing import NotRequired, TypedDict


class Brief(TypedDict):
    """An item in a list."""

    id: int
    type: str
    summary: str
    status: str
    author: str
    basis: str
    updated_at: str
    turn_id: NotRequired[int]
    branch: NotRequired[str]
    superseded_by: NotRequired[int]
    cut_off_by: NotRequired[str]
    result: NotRequired[str]
    failures: NotRequired[list[str]]
    errors: NotRequired[list[str]]
    stale: NotRequired[bool]  # Many edits have followed this failure.
    command: NotRequired[str]  # What runs a stale one again.
    predates_edits: NotRequired[bool]
    inherited_from_project_key: NotRequired[str]


class Circumstances(TypedDict, total=False):
    warnings: list[str]
    session_filter: dict[str, int]


class VerdictSummary(TypedDict):
    done: bool
    primary_reason: str
    reasons: list[str]
    closure_mismatch: bool


class _Listed(Circumstances):
    pending_items: list[Brief]
    blockers: list[Brief]
    dod_missing: list[Brief]
    failed_checks: list[Brief]
    to_confirm: list[Brief]
    has_open_work: bool
    dormant_count: int
    other_branch_count: int


class MendedBefore(TypedDict):
    """An earlier turn that mended a failure like one of today's."""

    failed_check_id: int | None  # None if what fails is no check.
    turn_id: int
    created_at: str
    request: str
    summary: str
    files: list[str]


class CompletionCheck(VerdictSummary, _Listed):
    mended_before: list[MendedBefore]
    next_steps: list[str]
    pending_count: int
    blocker_count: int
    dod_missing_count: int
    evidence_count: int
    completion_claim_count: int
    waived_checks: list[Brief]  # Failures that an agent settled, and that no pass has ended.
    failing_elsewhere: list[Brief]  # On a branch or in a clone whose code is not here.
    unverified_changes: list[Brief]
    passed_checks: list[Brief]
    outdated_checks: list[Brief]
    unread_checks: list[Brief]
    evidence_items: list[Brief]
    completion_claims: list[Brief]


class Checkpointed(CompletionCheck):
    act_id: int | None  # What `undo` takes. None if there was nothing new.
    ids: list[int]  # All that follow.
    not_kept: str | None  # Why its text was not stored, as in a pause.
    summary_id: int | None
    open_ids: list[int]
    decision_ids: list[int]
    rule_ids: list[int]
    note_ids: list[int]  # Of rules that the user was not found to have typed.


class Work(_Listed):
    project_key: str
    objective: Brief | None
    constraints: list[Brief]
    guardrails: list[str]
    completion_check: VerdictSummary


class OpenWork(Work):
    dod: dict[str, list[Brief]]


class ScopeGuard(Work):
    must_not_drop: list[str]
    conflict_flags: list[str]


class PackStats(TypedDict):
    budget: str
    budget_reason: str
    max_chars: int
    source_char_count: int
    pack_char_count: int
    approx_source_tokens: int
    approx_pack_tokens: int
    compression_ratio: float | None
    decision_count: int
    summary_count: int
    state: str | None
    session_id: int | None
    section_counts: dict[str, int]
    omitted: NotRequired[dict[str, int]]
    has_open_work: bool
    last_captured_turn_at: str | None
    build_ms: float


class PackResult(TypedDict):
    text: str
    pack_hash: str
    stats: PackStats


class NotModified(TypedDict):
    not_modified: bool
    pack_hash: str


class NoteCreated(TypedDict):
    id: int
    observation_id: int
    created: bool
    project_key: str
    type: str
    title: str
    text: str
    tags: list[str]
    importance: int
    source_kind: str
    session_id: int | None
    created_at: str


class Updated(TypedDict):
    id: int
    summary: str
    previous_status: str


class ItemsUpdated(TypedDict):
    status: str
    items: list[Updated]
    count: int
    act_ids: list[int]
