"""Items and turns as they appear in results."""

from collections.abc import Iterable, Mapping

import msgspec

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.model.acts import Note
from agent_mem_daemon.model.items import Item, Span, clip
from agent_mem_daemon.model.turns import Edit
from agent_mem_daemon.operations.call import Json
from agent_mem_daemon.operations.results import Brief, Circumstances
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import acts, turns

_CONTEXT_CHARS = 4000


def listing(entries: Iterable[Mapping[str, object]], **more: object) -> Json:
    listed = list(entries)
    return {"items": listed, "count": len(listed), **more}


def brief(item: Item) -> Brief:
    """Keys without a value are left out."""
    shown: Brief = {
        "id": item.id,
        "type": item.type,
        "summary": item.summary,
        "status": item.state.status,
        "author": item.author,
        "basis": item.basis,
        "updated_at": clock.iso(item.state.at),
    }
    if item.span.source_id != item.id:
        shown["turn_id"] = item.span.source_id
    if item.branch:
        shown["branch"] = item.branch
    if item.state.replaced_by:
        shown["superseded_by"] = item.state.replaced_by
    if item.rule == CUT_OFF_RULE:
        shown["cut_off_by"] = item.memo
    run = item.state.run
    if run and run.summary:
        shown["result"] = run.summary
    if run and run.failures:
        shown["failures"] = list(run.failures)
    if run and run.errors:
        shown["errors"] = list(run.errors)
    if run and run.is_stale and run.command:
        shown["stale"], shown["command"] = True, run.command
    if run and run.predates_edits:
        shown["predates_edits"] = True
    return shown


def briefs(items: Iterable[Item]) -> list[Brief]:
    return [brief(item) for item in items]


def origin(source: turns.StoredTurn | None) -> Json:
    """Where something was said. A note has no turn."""
    return {
        "turn_id": source and source.id,
        "session_id": source and source.session_id,
        "runtime": source and source.turn.runtime,
        "external_session_id": source and source.turn.session,
        "external_turn_id": source and source.turn.turn,
    }


def source_text(store: Store, span: Span) -> str:
    if source := turns.get(store, span.source_id):
        return source.turn.text(span.part)
    act = acts.get(store, span.source_id)
    return act.body.text if act and isinstance(act.body, Note) else ""


def span_text(store: Store, span: Span) -> str:
    return source_text(store, span)[span.start : span.end]


def span_json(store: Store, span: Span) -> Json:
    return {**msgspec.structs.asdict(span), "text": span_text(store, span)}


def whole_item(
    store: Store, item: Item, project_key: str, tags: list[str], context: int = _CONTEXT_CHARS
) -> Json:
    """`detail` is the item's own words, with this many characters on either side."""
    source, note = turns.get(store, item.span.source_id), acts.get(store, item.id)
    title = note.body.title if note and isinstance(note.body, Note) else ""
    around = slice(max(0, item.span.start - context), item.span.end + context)
    return {
        **brief(item),
        **origin(source),
        "session_id": item.session_id,
        "project_key": project_key,
        "cwd": source and source.turn.cwd,
        "title": title or clip(item.summary, 72),
        "detail": source_text(store, item.span)[around],
        "source_kind": "turn_extract" if source else "manual_note",
        "importance": item.importance,
        "tags": tags,
        "files": _files(source),
        "created_at": clock.iso(item.created_at),
    }


def whole_turn(stored: turns.StoredTurn) -> Json:
    turn = stored.turn
    return {
        "id": stored.id,
        "type": "turn",
        "status": "recorded",
        "summary": clip(turn.user or turn.reply),
        **origin(stored),
        "created_at": clock.iso(turn.started_at),
        "cwd": turn.cwd,
        "branch": turn.branch,
        "model": turn.model,
        "ended": turn.ended,
        "delegated": turn.delegated,
        "voice": turn.voice,
        "input_messages": [turn.user] if turn.user else [],
        "assistant_message": "\n\n".join(filter(None, [turn.proposal, turn.reply])),
        "ending": turn.how_it_ended,
        "ending_detail": turn.ending_detail,
        "remarks": [remark.text for remark in turn.remarks],
        "session_summary": turn.summary,
        "tool_events": msgspec.to_builtins(turn.events),
        "files": _files(stored),
    }


def _files(source: turns.StoredTurn | None) -> list[str]:
    events = source.turn.events if source else []
    return list(dict.fromkeys(event.path for event in events if isinstance(event, Edit)))


def session_filter(session_id: int | None) -> Circumstances:
    return {"session_filter": {"session_id": session_id}} if session_id else {}
