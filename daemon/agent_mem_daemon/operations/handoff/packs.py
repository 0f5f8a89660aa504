"""The context pack, and its copy in AGENTS.md."""

import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.operations.call import Call, NotYetWritten
from agent_mem_daemon.operations.handoff import project_doc
from agent_mem_daemon.operations.results import Result, ShortItem, short_item
from agent_mem_daemon.operations.scope import Scope, scope_of
from agent_mem_daemon.operations.table import URGENT, operation
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import timeline, turns
from agent_mem_daemon.views.handoff.pack import Pack, Request, build_pack
from agent_mem_daemon.views.presence import Presence
from agent_mem_daemon.views.typed_words import sentences_holding
from agent_mem_daemon.views.view import View
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal

_PACKS_KEPT = 16
_TASK_CHARS = 4000
_BASELINES_KEPT = 1000


class PackStats(Result, kw_only=True):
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
    state: str | None  # `unfinished`, `waiting` or `finished`.
    session_id: int | None
    section_counts: dict[str, int]
    has_open_work: bool
    last_captured_turn_at: str | None
    build_ms: float
    omitted: dict[str, int] = {}  # How many entries of each section had no room.


class PackResult(Result):
    text: str
    pack_hash: str
    stats: PackStats


class NotModified(Result):
    not_modified: bool
    pack_hash: str


class Built(Struct):
    pack: Pack
    result: PackResult
    baseline: int
    is_measured: bool = False


def _tokens(characters: int) -> int:
    return -(-characters // 4)


def _own_task(call: Call, presence: Presence) -> str:
    """The prompt that the calling agent is working on."""
    if not presence.own or call.caller.author != "agent":
        return ""
    turn = presence.own.turn
    return (turn.user or turn.proposal)[:_TASK_CHARS]


def build(
    call: Call, scope: Scope, arguments: tool.Pack, for_file: bool = False
) -> tuple[Built, bool]:
    """The pack, and whether it came from the view's cache, which any change clears."""
    view, state, presence = scope.view, scope.state, scope.presence
    # Temporary warnings do not belong in a file that may be committed.
    notices = [] if for_file else [*scope.warnings]
    if not (view.progress.head_seq or view.is_behind or view.is_importing):
        hint = "" if call.config.capture.hosts else ": capture is off until `agent-mem setup`"
        notices.append(f"Nothing has been captured for this project yet{hint}")
    focus = arguments.focus or ("" if for_file else _own_task(call, presence))
    request = Request(arguments.budget, arguments.max_chars, focus, tuple(notices), for_file)
    sources = [(s.view.project, s.view.revision, s.link.mode) for s in scope.sources]
    key = (state.checkout, request, presence.key, *sources)
    if key in view.packs:
        return view.packs[key], True
    started = time.perf_counter()
    pack = build_pack(view, state, presence, scope.inherited, request)
    result = PackResult(pack.text, pack.hash, _stats(scope, pack, time.perf_counter() - started))
    if len(view.packs) >= _PACKS_KEPT:
        view.packs.clear()
    view.packs[key] = Built(pack, result, _baseline(view))
    return view.packs[key], False


def _stats(scope: Scope, pack: Pack, seconds: float) -> PackStats:
    view = scope.view
    source, size = view.progress.source_chars, len(pack.text)
    return PackStats(
        budget=pack.budget,
        budget_reason=pack.budget_reason,
        max_chars=pack.max_chars,
        source_char_count=source,
        pack_char_count=size,
        approx_source_tokens=_tokens(source),
        approx_pack_tokens=_tokens(size),
        compression_ratio=round(size / source, 4) if source else None,
        decision_count=pack.section_counts.get("decisions", 0),
        summary_count=int(pack.session_id is not None),
        state=pack.work_status,
        session_id=pack.session_id,
        section_counts=pack.section_counts,
        has_open_work=any(
            item.rule != CUT_OFF_RULE or not scope.presence.is_running(item.state.asked_in)
            for item in scope.state.work
        ),
        last_captured_turn_at=clock.iso(view.newest_turn_at) if view.newest_turn_at else None,
        build_ms=round(seconds * 1000, 1),
        omitted=pack.omitted,
    )


def _baseline(view: View) -> int:
    """The time from which events are not wholly in this pack, counting turns still in progress."""
    store, project_id = view.store, view.project.id
    growing = [stored.turn.started_at for stored in turns.in_progress(store, project_id)]
    return int(min(growing, default=timeline.latest_time(store, project_id) + 1))


@operation(patience=URGENT)
def mem_context_pack(call: Call, arguments: tool.Pack) -> PackResult | NotModified:
    scope = scope_of(call, arguments)
    needs_own_turn = call.context.may_await_turn and not (arguments.focus or arguments.session_id)
    if needs_own_turn and not scope.presence.own:
        raise NotYetWritten
    built, call.cache_hit = build(call, scope, arguments)
    project, pack_hash = scope.view.project, built.result.pack_hash
    baselines = call.context.pack_baselines
    baselines[project.id, pack_hash] = built.baseline
    if len(baselines) > _BASELINES_KEPT:
        del baselines[next(iter(baselines))]
    if arguments.known_pack_hash == pack_hash:
        return NotModified(True, pack_hash)
    if not (built.is_measured or call.caller.read_only):
        built.is_measured = True
        names = ("budget", "approx_source_tokens", "approx_pack_tokens", "build_ms")
        figures = {name: getattr(built.result.stats, name) for name in names}
        call.measure(
            project, "pack", {**figures, "pack_hash": pack_hash, "baseline": built.baseline}
        )
    return built.result


class LeftOut(ShortItem, kw_only=True):
    why: str  # `over_budget` or `policy`.


class Stretch(Result):
    """A range of a pack's text, and where it came from."""

    start: int
    end: int
    role: str
    id: int  # The item or turn that it stands for, or 0.
    said_at: tuple[str, int, int] | None  # The quoted sentence's part and range in that turn.


class ExplainedPack(PackResult):
    stretches: list[Stretch]
    left_out: list[LeftOut]


@operation()
def explain_pack(call: Call, arguments: tool.Pack) -> ExplainedPack:
    """The same pack, with where each part is from, and what was left out. It is not measured."""
    built, _ = build(call, scope_of(call, arguments).for_onlooker, arguments)
    reasons = (("over_budget", built.pack.left_out), ("policy", built.pack.excluded))
    left_out = [LeftOut(**asdict(short_item(i)), why=why) for why, items in reasons for i in items]
    stretches = list(_stretches(call.store, built.pack))
    return ExplainedPack(**asdict(built.result), stretches=stretches, left_out=left_out)


def _stretches(store: Store, pack: Pack) -> Iterator[Stretch]:
    start = pack.text.index("\n") + 1
    yield Stretch(0, start - 1, "frame", 0, None)
    turn = cache(partial(turns.get, store))
    for row in pack.rows:
        for text, role, any_id, sentence in row:
            stored = turn(any_id) if sentence else None
            span = next(sentences_holding(stored, sentence), None) if stored else None
            if role != "plain":
                said_at = (span.part, span.start, span.end) if span else None
                yield Stretch(start, start + len(text), role, any_id, said_at)
            start += len(text)
        start += 1


class SyncDoc(tool.InProject, kw_only=True):
    budget: tool.Budget = "auto"
    between_turns: bool = False  # Wait while an agent is at work in the project.
    existing_only: bool = False  # Only refresh an existing block, even if history is short.


class DocSynced(Result):
    project_key: str
    path: str
    changed: bool
    skipped: bool
    reason: str | None  # Why it was skipped.


@operation(writes=True)
def sync_doc(call: Call, arguments: SyncDoc) -> DocSynced:
    scope = scope_of(call, arguments)
    built, _ = build(call, scope, tool.Pack(budget=arguments.budget), for_file=True)
    project, text = scope.view.project, built.pack.text
    place = call.place(project)
    if not place or not Path(place.top).is_dir():
        raise Refusal(f"{project.key} has no folder on this machine")
    path, existing = project_doc.target(Path(place.top)), project_doc.with_blocks(Path(place.top))
    if arguments.existing_only and not existing:
        reason = "no_block"
    elif not arguments.existing_only and len(text) >= scope.view.progress.source_chars:
        reason = "context_pack_not_smaller_than_source"
    elif arguments.between_turns and built.baseline <= timeline.latest_time(call.store, project.id):
        reason = "turn_in_progress"
    else:
        paths = existing if arguments.existing_only else {path, *existing}
        try:
            changed = [project_doc.sync(each, text) for each in paths]
        except OSError as error:
            raise Refusal(f"{path} was left alone: {error.strerror}") from None
        return DocSynced(project.key, str(path), any(changed), skipped=False, reason=None)
    return DocSynced(project.key, str(path), changed=False, skipped=True, reason=reason)
