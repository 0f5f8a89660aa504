"""Finding what an id names, within the caller's reach."""

from agent_mem_daemon.model.items import QUOTED, TYPES, Item
from agent_mem_daemon.operations.call import Call
from agent_mem_daemon.operations.scope import sources_of, wait_for_fold
from agent_mem_daemon.store.tables import anchors, items, projects, turns
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.views.checks import CHECK_TYPES
from agent_mem_daemon.views.inheritance import inherited_items
from agent_mem_protocol.errors import NotFound, Refusal


def owner_of(call: Call, any_id: int, to_write: bool = False) -> Project:
    """The project of an item, a turn or an act. Raises `NotFound` if it is out of reach."""
    anchor = anchors.get(call.store, any_id)
    project = projects.holding(call.store, anchor.span.source_id if anchor else any_id)
    if not project or not (
        call.may_reach(project, to_write) or (not to_write and _is_inherited(call, any_id))
    ):
        raise _missing(any_id)
    wait_for_fold(call, project)
    return project


def shown_item(call: Call, item_id: int) -> Item:
    found = items.get(call.store, item_id)
    if found and found.item.type in (*TYPES, *CHECK_TYPES, *QUOTED):
        return found.item
    if turns.get(call.store, item_id):
        raise Refusal(f"{item_id} is a turn, not an item; mem_get lists the items of a turn")
    raise _missing(item_id)


def _is_inherited(call: Call, item_id: int) -> bool:
    inherited = inherited_items(sources_of(call, call.own)) if call.own else []
    return any(item.id == item_id for item, _ in inherited)


def _missing(any_id: int) -> NotFound:
    return NotFound(
        f"there is no item {any_id} here; mem_search and mem_open_work give current ids"
    )
