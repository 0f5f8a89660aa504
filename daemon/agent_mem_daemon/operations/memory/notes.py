"""Stating and settling items."""

from collections import defaultdict
from typing import cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.capture.cleaning import clean_act, clean_text
from agent_mem_daemon.model.acts import Act, Link, Mark, Note, Policy, Repair, Undo
from agent_mem_daemon.model.items import LASTING, Span, clip
from agent_mem_daemon.operations import checkouts
from agent_mem_daemon.operations.acting import record_act
from agent_mem_daemon.operations.call import Call
from agent_mem_daemon.operations.ids import owner_of, shown_item
from agent_mem_daemon.operations.results import Listing, Result
from agent_mem_daemon.operations.scope import view_of, wait_for_fold
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import acts, anchors, items, projects, turns
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.views.masking import Mask
from agent_mem_daemon.views.typed_words import find_typed, sentences_holding
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal


class NoteCreated(Result):
    id: int
    observation_id: int
    created: bool  # False if the same note was open already.
    project_key: str
    type: str
    title: str
    text: str
    tags: list[str]
    importance: int
    source_kind: str
    session_id: int | None
    created_at: str


@operation()
def mem_note_create(call: Call, arguments: tool.Note) -> NoteCreated:
    if arguments.supersedes and not arguments.project_key:
        owner = owner_of(call, arguments.supersedes, to_write=True)
        if owner.uid == projects.EVERYWHERE:
            return note_everywhere(call, arguments)
        if not call.own:
            return _create(call, owner, arguments)
    project = call.project(arguments.project_key, to_write=True, may_create=True)
    return _create(call, project, arguments)


@operation(writes=True, catches_up=False)
def note_everywhere(call: Call, arguments: tool.Note) -> NoteCreated:
    """A rule of the user's for every project."""
    return _create(call, projects.everywhere(call.store), replace(arguments, type="constraint"))


def _create(call: Call, project: Project, arguments: tool.Note) -> NoteCreated:
    note = clean_act(msgspec.convert(arguments, Note, from_attributes=True))
    if not note.text:
        raise Refusal("`text` is empty; give one self-contained statement")
    if project.uid == projects.EVERYWHERE and note.type != "constraint":
        raise Refusal("only a rule can hold everywhere; add this to one project")
    branch = None
    if note.supersedes:
        if owner_of(call, note.supersedes, to_write=True).id != project.id:
            raise Refusal(f"item {note.supersedes} belongs to another project than {project.key}")
        old = shown_item(call, note.supersedes)
        if not checkouts.of(call, project).includes_work_of(old.branch, old.created_at):
            branch = old.branch  # Another branch's work stays there.
        if tool.REWORDED in note.tags:  # Policies and the ranking go by these.
            note.tags = [*dict.fromkeys([*old.tags, *note.tags])]
            if note.importance == Note(text="").importance:
                note.importance = old.importance
        earlier = acts.get(call.store, old.id)
        if earlier and isinstance(earlier.body, Note) and tool.REWORDED in note.tags:
            note.quote_id = earlier.body.quote_id if note.type == "constraint" else None
    if arguments.quote.strip():
        note.quote_id = _quote_anchor(call, project, note, clean_text(arguments.quote))
    branch = branch or checkouts.branch_of(call, project)
    existing = same_open_note(call, project, note, branch)
    session_id = call.session(project, arguments.session_id)
    act = existing or record_act(call, project, note, session_id, branch=branch)
    note = cast(Note, act.body)
    return NoteCreated(
        id=act.id,
        observation_id=act.id,
        created=not existing,
        project_key=project.key,
        type=note.type,
        title=note.title or clip(note.text, 72),
        text=note.text,
        tags=note.tags,
        importance=note.importance,
        source_kind="manual_note",
        session_id=act.session_id,
        created_at=clock.iso(act.at),
    )


def _quote_anchor(call: Call, project: Project, note: Note, quote: str) -> int:
    """Checks that the user typed a lesson's quote, and returns the id of its anchor."""
    if note.type != "constraint":
        raise Refusal('`quote` is for a lesson: give type "constraint", or leave it out')
    mask = Mask.of(view_of(call, project))
    typed = find_typed(call.store, project.id, quote)
    if not typed:
        raise Refusal(
            f"nothing was saved: the user was not found to have typed `quote` in {project.key}. "
            "Copy their sentence exactly. Pasted text, and a prompt given by a script, do not count"
        )
    meant = [each for each in typed if each.statement.is_meant]
    if not meant:
        raise Refusal("nothing was saved: those words were for one occasion, or someone else's")
    span = meant[0].span
    if mask.hides(meant[0].statement.text, span.source_id) and not note.supersedes:
        raise Refusal("nothing was saved: those words, or a lesson from them, were taken back")
    return anchors.ensure(call.store, span, "quote")


def same_open_note(call: Call, project: Project, note: Note, branch: str | None) -> Act | None:
    """An identical open note, if there is one, so that repeating a note makes no second item."""
    for act in acts.same_notes(call.store, project.id, note):
        wait_for_fold(call, project)
        found = items.get(call.store, act.id)
        is_here = note.type in LASTING or act.branch == branch
        is_same = act.body == note and act.author in ("user", call.caller.author)
        if (
            is_same
            and is_here
            and found
            and (found.item.state.status == "open" or note.type == "completed_item")
        ):
            return act
    return None


class Updated(Result):
    id: int
    summary: str
    previous_status: str


class ItemsUpdated(Listing[Updated]):
    status: str
    act_ids: list[int]  # What `undo` takes.


@operation()
def mem_item_update(call: Call, arguments: tool.ItemUpdate) -> ItemsUpdated:
    if arguments.quote and not (
        len(arguments.ids) == 1 and turns.get(call.store, arguments.ids[0])
    ):
        raise Refusal(
            "`quote` needs the id of the one turn that it is from. An item goes by its id alone"
        )
    by_project: dict[Project, list[int]] = defaultdict(list)
    updated: list[Updated] = []
    for item_id in dict.fromkeys(arguments.ids):
        project = owner_of(call, item_id, to_write=True)
        if stored := turns.get(call.store, item_id):
            named = _quotes_of(call, stored, arguments)
            by_project[project] += named
            updated += (Updated(i, text, _status(call, i)) for i, text in named.items())
            continue
        by_project[project].append(item_id)
        item = shown_item(call, item_id)
        updated.append(Updated(item_id, item.summary, item.state.status))
    reason = clean_text(arguments.reason)
    act_ids = [
        record_act(call, project, Mark(ids=ids, status=arguments.status, reason=reason)).id
        for project, ids in by_project.items()
    ]
    return ItemsUpdated(status=arguments.status, items=updated, count=len(updated), act_ids=act_ids)


def _quotes_of(call: Call, stored: turns.StoredTurn, arguments: tool.ItemUpdate) -> dict[int, str]:
    """Anchor ids and texts for the turn's sentences that hold the quote, or for the whole turn."""
    if arguments.status not in ("dismissed", "open"):
        raise Refusal(
            f"{stored.id} is a turn, not an item. It can be dismissed from packs, or opened again; "
            "mem_get lists its items"
        )
    if not arguments.quote.strip():
        whole = anchors.ensure(call.store, Span(stored.id, "user", 0, 0), "hidden_turn")
        found = {whole: f"All that packs quote of turn #{stored.id}"}
        if arguments.status == "open":  # Also its sentences that were dismissed one by one.
            for anchor in anchors.of_source(call.store, stored.id):
                if anchor.type == "said" and _status(call, anchor.id) == "dismissed":
                    span = anchor.span
                    found[anchor.id] = clip(stored.turn.text(span.part)[span.start : span.end])
        return found
    spans = list(sentences_holding(stored, clean_text(arguments.quote)))
    if not spans:
        raise Refusal(f"turn {stored.id} does not have these words; copy a few from one sentence")
    return {
        anchors.ensure(call.store, span, "said"): clip(
            stored.turn.text(span.part)[span.start : span.end]
        )
        for span in spans
    }


def _status(call: Call, item_id: int) -> str:
    found = items.get(call.store, item_id)
    return found.item.state.status if found else "open"


class UndoAct(Struct):
    act_id: tool.Id


class Undone(Result):
    project_key: str
    undone: int
    ids: list[int]


@operation(writes=True)
def undo(call: Call, arguments: UndoAct) -> Undone:
    """Take back a status change, a repair, a note, a checkpoint or an edit. It stays on record."""
    project, act = (
        owner_of(call, arguments.act_id, to_write=True),
        acts.get(call.store, arguments.act_id),
    )
    if not act or not isinstance(act.body, Mark | Repair | Note | Policy | Link):
        raise Refusal(
            f"{arguments.act_id} is no status change, repair, note, checkpoint, policy or link"
        )
    if act.author == "user" and call.caller.author != "user":
        raise Refusal(f"{act.id} was the user's doing, so only the user can undo it")
    # A note kept from a pruned turn shares only its time with other acts, so it is undone alone.
    is_kept = isinstance(act.body, Note) and act.body.basis != "stated"
    parts = [act] if is_kept else acts.made_with(call.store, act)
    for part in reversed(parts):
        record_act(call, project, Undo(act_id=part.id))
    named = (p.body.ids if isinstance(p.body, Mark | Repair) else [p.id] for p in parts)
    return Undone(project_key=project.key, undone=act.id, ids=[n for ids in named for n in ids])
