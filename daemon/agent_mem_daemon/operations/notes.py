"""Stating and settling items."""

from collections import defaultdict

import msgspec
from msgspec import Struct

from agent_mem_daemon import clock
from agent_mem_daemon.capture.cleaning import clean_act, clean_text
from agent_mem_daemon.model.acts import Act, Mark, Note, Repair, Undo
from agent_mem_daemon.model.items import LASTING, clip
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.lookup import owner_of, shown_item
from agent_mem_daemon.operations.results import ItemsUpdated, NoteCreated, Updated
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store import acts, items
from agent_mem_daemon.store.projects import Project
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal


@operation(catches_up=False)
def mem_note_create(call: Call, arguments: tool.Note) -> NoteCreated:
    project = call.project(arguments.project_key, to_write=True, may_create=True)
    note = clean_act(msgspec.convert(arguments, Note, from_attributes=True))
    if not note.text:
        raise Refusal("`text` is empty; give one self-contained statement")
    if note.supersedes:
        if owner_of(call, note.supersedes, to_write=True).id != project.id:
            raise Refusal(f"item {note.supersedes} belongs to another project than {project.key}")
        shown_item(call, note.supersedes)
    existing = _still_standing(call, project, note)
    act = existing or call.act(project, note, call.session(project, arguments.session_id))
    return {
        "id": act.id,
        "observation_id": act.id,
        "created": not existing,
        "project_key": project.key,
        "type": note.type,
        "title": note.title or clip(note.text, 72),
        "text": note.text,
        "tags": note.tags,
        "importance": note.importance,
        "source_kind": "manual_note",
        "session_id": act.session_id,
        "created_at": clock.iso(act.at),
    }


def _still_standing(call: Call, project: Project, note: Note) -> Act | None:
    """Saying the same thing again makes no second item."""
    for act in acts.same_notes(call.store, project.id, note):
        call.view(project)
        found = items.get(call.store, act.id)
        is_here = note.type in LASTING or act.branch == call.branch(project)
        is_same = act.body == note and act.author in ("user", call.caller.author)
        if (
            is_same
            and is_here
            and found
            and (found.item.state.status == "open" or note.type == "completed_item")
        ):
            return act
    return None


@operation()
def mem_item_update(call: Call, arguments: tool.ItemUpdate) -> ItemsUpdated:
    by_project: dict[Project, list[int]] = defaultdict(list)
    updated: list[Updated] = []
    for item_id in dict.fromkeys(arguments.ids):
        by_project[owner_of(call, item_id, to_write=True)].append(item_id)
        item = shown_item(call, item_id)
        updated.append(
            {"id": item_id, "summary": item.summary, "previous_status": item.state.status}
        )
    reason = clean_text(arguments.reason)
    act_ids = [
        call.act(project, Mark(ids=ids, status=arguments.status, reason=reason)).id
        for project, ids in by_project.items()
    ]
    return {"status": arguments.status, "items": updated, "count": len(updated), "act_ids": act_ids}


class UndoAct(Struct):
    act_id: tool.Id


@operation(writes=True)
def undo(call: Call, arguments: UndoAct) -> Json:
    """Take back a status change, a repair, a note or a checkpoint. Both stay in the record."""
    project, act = (
        owner_of(call, arguments.act_id, to_write=True),
        acts.get(call.store, arguments.act_id),
    )
    if not act or not isinstance(act.body, Mark | Repair | Note):
        raise Refusal(f"{arguments.act_id} is no status change, repair, note or checkpoint")
    # Open work that was kept from pruned turns has their times, and was no one call.
    is_kept = isinstance(act.body, Note) and act.body.basis != "stated"
    parts = [act] if is_kept else acts.made_with(call.store, act)
    for part in reversed(parts):
        call.act(project, Undo(act_id=part.id))
    named = ([p.id] if isinstance(p.body, Note) else acts.named_items(p.body) for p in parts)
    return {"project_key": project.key, "undone": act.id, "ids": [n for ids in named for n in ids]}
