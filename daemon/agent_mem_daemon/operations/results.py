"""What operations return: the base class, and items and turns as they appear in results.

A released key is never removed or renamed. docs/results.md is generated from these classes and
those beside each operation, with the comments at the ends of their lines.
"""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from agent_mem_daemon import clock
from agent_mem_daemon.model.acts import Note
from agent_mem_daemon.model.items import Item, Span, clip
from agent_mem_daemon.model.turns import Edit, ToolEvent
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import acts, turns
from agent_mem_daemon.store.tables.turns import StoredTurn

T = TypeVar("T")
_CONTEXT_CHARS = 4000


class Result(Struct, omit_defaults=True):
    """A key that has its default value is left out."""


class Listing(Result, Generic[T]):
    items: list[T]
    count: int


def listing(entries: Iterable[T]) -> Listing[T]:
    listed = list(entries)
    return Listing(listed, len(listed))


class ShortItem(Result, kw_only=True):
    id: int
    type: str
    summary: str
    status: str
    author: str
    basis: str = ""  # How it is known. Empty for a turn.
    updated_at: str
    turn_id: int | None = None
    branch: str | None = None
    superseded_by: int | None = None
    cut_off_by: str = ""  # For a cut-off request: how its turn ended.
    result: str = ""  # What a check said when it last ran.
    failures: list[str] = []
    errors: list[str] = []
    stale: bool = False  # Many edits have followed this failure.
    command: str = ""  # The command that runs a stale check again.
    predates_edits: bool = False  # It failed the same way before its session's first edit.
    inherited_from_project_key: str = ""


def short_item(item: Item, inherited_from: str = "") -> ShortItem:
    shown = ShortItem(
        id=item.id,
        type=item.type,
        summary=item.summary,
        status=item.state.status,
        author=item.author,
        basis=item.basis,
        updated_at=clock.iso(item.state.at),
        turn_id=item.span.source_id if item.span.source_id != item.id else None,
        branch=item.branch or None,
        superseded_by=item.state.replaced_by,
        cut_off_by=item.cut_off_by,
        inherited_from_project_key=inherited_from,
    )
    if run := item.state.run:
        shown.result, shown.failures, shown.errors = run.summary, [*run.failures], [*run.errors]
        shown.predates_edits = run.predates_edits
        if run.is_stale and run.command:
            shown.stale, shown.command = True, run.command
    return shown


def short_items(items: Iterable[Item]) -> list[ShortItem]:
    return [short_item(item) for item in items]


class Origin(Result, kw_only=True):
    """Where something was said. A note has no turn."""

    turn_id: int | None
    session_id: int | None
    runtime: str | None  # The host.
    external_session_id: str | None  # The host's own id.
    external_turn_id: str | None


def origin(source: StoredTurn | None) -> dict[str, Any]:
    """The fields of `Origin`."""
    return {
        "turn_id": source and source.id,
        "session_id": source and source.session_id,
        "runtime": source and source.turn.runtime,
        "external_session_id": source and source.turn.session,
        "external_turn_id": source and source.turn.turn,
    }


class SourcedItem(ShortItem, kw_only=True):
    turn_id: int | None
    session_id: int | None
    runtime: str | None  # The host.
    external_session_id: str | None  # The host's own id.
    external_turn_id: str | None
    project_key: str


class WholeItem(SourcedItem, kw_only=True):
    cwd: str | None
    title: str
    detail: str  # Its own words, with the text around them.
    source_kind: str
    importance: int
    tags: list[str]
    files: list[str]
    created_at: str


def whole_item(
    store: Store, item: Item, project_key: str, tags: list[str], context: int = _CONTEXT_CHARS
) -> WholeItem:
    source, note = turns.get(store, item.span.source_id), acts.get(store, item.id)
    title = note.body.title if note and isinstance(note.body, Note) else ""
    around = slice(max(0, item.span.start - context), item.span.end + context)
    fields = asdict(short_item(item)) | origin(source)
    fields["session_id"] = item.session_id
    return WholeItem(
        **fields,
        project_key=project_key,
        cwd=source.turn.cwd if source else None,
        title=title or clip(item.summary, 72),
        detail=source_text(store, item.span)[around],
        source_kind="turn_extract" if source else "manual_note",
        importance=item.importance,
        tags=tags,
        files=_files(source),
        created_at=clock.iso(item.created_at),
    )


class WholeTurn(Origin, kw_only=True):
    id: int
    type: str
    status: str
    summary: str
    created_at: str
    cwd: str | None
    branch: str | None
    model: str | None
    ended: bool
    delegated: bool  # It is a sub-agent's.
    voice: str  # Who gave its prompt.
    input_messages: list[str]
    assistant_message: str
    ending: str
    ending_detail: str
    remarks: list[str]  # What the agent said between tool calls.
    session_summary: str  # The host's summary, after a compaction.
    tool_events: list[ToolEvent]
    files: list[str]


def whole_turn(stored: StoredTurn) -> WholeTurn:
    turn = stored.turn
    return WholeTurn(
        **origin(stored),
        id=stored.id,
        type="turn",
        status="recorded",
        summary=clip(turn.user or turn.reply),
        created_at=clock.iso(turn.started_at),
        cwd=turn.cwd,
        branch=turn.branch,
        model=turn.model,
        ended=turn.ended,
        delegated=turn.delegated,
        voice=turn.voice,
        input_messages=[turn.user] if turn.user else [],
        assistant_message="\n\n".join(filter(None, [turn.proposal, turn.reply])),
        ending=turn.how_it_ended,
        ending_detail=turn.ending_detail,
        remarks=[remark.text for remark in turn.remarks],
        session_summary=turn.summary,
        tool_events=turn.events,
        files=_files(stored),
    )


def source_text(store: Store, span: Span) -> str:
    """All of the prompt, reply or note that the span lies in."""
    if source := turns.get(store, span.source_id):
        return source.turn.text(span.part)
    act = acts.get(store, span.source_id)
    return act.body.text if act and isinstance(act.body, Note) else ""


def span_text(store: Store, span: Span) -> str:
    return source_text(store, span)[span.start : span.end]


def _files(source: StoredTurn | None) -> list[str]:
    events = source.turn.events if source else []
    return list(dict.fromkeys(event.path for event in events if isinstance(event, Edit)))


def session_filter(session_id: int | None) -> dict[str, int]:
    return {"session_id": session_id} if session_id else {}
