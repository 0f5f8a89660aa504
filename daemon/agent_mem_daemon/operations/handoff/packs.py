"""The context pack, and its copy in AGENTS.md."""

import time
from pathlib import Path

from msgspec import Struct

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.operations import shapes
from agent_mem_daemon.operations.call import Call, Json, NotYetWritten
from agent_mem_daemon.operations.handoff import project_doc
from agent_mem_daemon.operations.results import NotModified, PackResult, PackStats
from agent_mem_daemon.operations.table import URGENT, operation
from agent_mem_daemon.store.tables import timeline, turns
from agent_mem_daemon.views.handoff.pack import Pack, Request, build_pack
from agent_mem_daemon.views.presence import Presence
from agent_mem_daemon.views.view import View
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal

_PACKS_KEPT = 16
_TASK_CHARS = 4000
_BASELINES_KEPT = 1000


class Built(Struct):
    view: View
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
    call: Call, arguments: tool.Pack, for_file: bool = False, presence: Presence | None = None
) -> Built:
    """Cached on the view, which every host shares and any change replaces."""
    view, state = call.open(arguments)
    # A passing fault does not belong in a file that may be committed.
    notices = [] if for_file else call.warnings(view, state)
    if not (view.progress.head_seq or view.is_behind or view.is_importing):
        hint = "" if call.config.capture.hosts else ": capture is off until `agent-mem setup`"
        notices.append(f"Nothing has been captured for this project yet{hint}")
    presence = presence or call.presence(view.project)
    focus = arguments.focus or ("" if for_file else _own_task(call, presence))
    request = Request(arguments.budget, arguments.max_chars, focus, tuple(notices), for_file)
    sources = [(s.view.project, s.view.revision, s.link.mode) for s in call.sources(view)]
    key = (state.checkout, request, presence.key, *sources)
    call.cache_hit = key in view.packs
    if not call.cache_hit:
        started = time.perf_counter()
        pack = build_pack(view, state, presence, call.inherited(view), request)
        has_open_work = any(
            item.rule != CUT_OFF_RULE or not presence.is_running(item.state.asked_in)
            for item in state.work
        )
        stats = _stats(view, pack, has_open_work, time.perf_counter() - started)
        result: PackResult = {"text": pack.text, "pack_hash": pack.hash, "stats": stats}
        if len(view.packs) >= _PACKS_KEPT:
            view.packs.clear()
        view.packs[key] = Built(view, pack, result, _baseline(view))
    built: Built = view.packs[key]
    return built


def build_uncounted(call: Call, arguments: tool.Pack) -> Built:
    """For a page or a list, which must not move the figures of the cache."""
    built = build(call, arguments)
    call.cache_hit = None
    return built


def _stats(view: View, pack: Pack, has_open_work: bool, seconds: float) -> PackStats:
    source, size = view.progress.source_chars, len(pack.text)
    stats: PackStats = {
        "budget": pack.budget,
        "budget_reason": pack.budget_reason,
        "max_chars": pack.max_chars,
        "source_char_count": source,
        "pack_char_count": size,
        "approx_source_tokens": _tokens(source),
        "approx_pack_tokens": _tokens(size),
        "compression_ratio": round(size / source, 4) if source else None,
        "decision_count": pack.section_counts.get("decisions", 0),
        "summary_count": int(pack.session_id is not None),
        "state": pack.work_status,
        "session_id": pack.session_id,
        "section_counts": pack.section_counts,
        "has_open_work": has_open_work,
        "last_captured_turn_at": clock.iso(view.newest_turn_at) if view.newest_turn_at else None,
        "build_ms": round(seconds * 1000, 1),
    }
    if pack.omitted:
        stats["omitted"] = pack.omitted
    return stats


def _baseline(view: View) -> int:
    """From when on events are not wholly in this pack: a turn in progress is still to change."""
    store, project_id = view.store, view.project.id
    growing = [stored.turn.started_at for stored in turns.in_progress(store, project_id)]
    return int(min(growing, default=timeline.latest_time(store, project_id) + 1))


@operation(patience=URGENT)
def mem_context_pack(call: Call, arguments: tool.Pack) -> PackResult | NotModified:
    needs_own_turn = call.setting.may_await_turn and not (arguments.focus or arguments.session_id)
    if needs_own_turn and not call.presence(call.project(arguments.project_key)).own:
        raise NotYetWritten
    built = build(call, arguments)
    project, pack_hash = built.view.project, built.result["pack_hash"]
    baselines = call.setting.pack_baselines
    baselines[project.id, pack_hash] = built.baseline
    if len(baselines) > _BASELINES_KEPT:
        del baselines[next(iter(baselines))]
    if arguments.known_pack_hash == pack_hash:
        return {"not_modified": True, "pack_hash": pack_hash}
    if not (built.is_measured or call.caller.read_only):
        built.is_measured = True
        names = ("budget", "approx_source_tokens", "approx_pack_tokens", "build_ms")
        figures = {name: value for name, value in built.result["stats"].items() if name in names}
        call.measure(
            project, "pack", {**figures, "pack_hash": pack_hash, "baseline": built.baseline}
        )
    return built.result


@operation()
def explain_pack(call: Call, arguments: tool.Pack) -> Json:
    """The same pack, with what was left out and why. It is not measured."""
    built = build_uncounted(call, arguments)
    reasons = (("over_budget", built.pack.left_out), ("policy", built.pack.excluded))
    left_out = [{**shapes.brief(i), "why": why} for why, items in reasons for i in items]
    return {**built.result, "left_out": left_out}


class SyncDoc(tool.InProject, kw_only=True):
    budget: tool.Budget = "auto"
    between_turns: bool = False  # Wait while an agent is at work in the project.
    existing_only: bool = False  # Refresh a block that is there, however small its source.


@operation(writes=True)
def sync_doc(call: Call, arguments: SyncDoc) -> Json:
    wanted = tool.Pack(project_key=arguments.project_key, budget=arguments.budget)
    built = build(call, wanted, for_file=True)
    view, text = built.view, built.pack.text
    place = call.place(view.project)
    if not place or not Path(place.top).is_dir():
        raise Refusal(f"{view.project.key} has no folder on this machine")
    path = project_doc.target(Path(place.top))
    result = {"project_key": view.project.key, "path": str(path), "changed": False, "skipped": True}
    try:
        existing = project_doc.with_blocks(Path(place.top))
        if arguments.existing_only:
            if not existing:
                return {**result, "reason": "no_block"}
        elif len(text) >= view.progress.source_chars:
            return {**result, "reason": "context_pack_not_smaller_than_source"}
        if arguments.between_turns and built.baseline <= timeline.latest_time(
            call.store, view.project.id
        ):
            return {**result, "reason": "turn_in_progress"}
        paths = existing if arguments.existing_only else {path, *existing}
        changed = [project_doc.sync(each, text) for each in paths]
        return {**result, "changed": any(changed), "skipped": False, "reason": None}
    except OSError as error:
        raise Refusal(f"{path} was left alone: {error.strerror}") from None
