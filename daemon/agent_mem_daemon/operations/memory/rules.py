"""Listing and confirming the user's rules and an agent's lessons."""

from msgspec import Struct
from msgspec.structs import asdict

from agent_mem_daemon.model.acts import Mark, Note
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.operations.acting import record_act
from agent_mem_daemon.operations.call import Call
from agent_mem_daemon.operations.ids import owner_of, shown_item
from agent_mem_daemon.operations.results import (
    Listing,
    Result,
    ShortItem,
    listing,
    short_item,
)
from agent_mem_daemon.operations.scope import (
    sources_of,
    view_of,
)
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import acts, anchors, projects
from agent_mem_daemon.views.inheritance import inherited_items
from agent_mem_daemon.views.view import View
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal


class Rule(ShortItem, kw_only=True):
    kind: str  # `rule` or `lesson`.
    project_key: str
    everywhere: bool
    quote: str = ""  # The user's words that it rests on. A rule from a prompt is its own.


def _listed(call: Call, item: Item, project_key: str) -> Rule:
    act = acts.get(call.store, item.id)
    note = act.body if act and isinstance(act.body, Note) else None
    anchor = anchors.get(call.store, note.quote_id) if note and note.quote_id else None
    rule = Rule(
        **asdict(short_item(item)),
        kind="rule" if item.is_rule else "lesson",
        project_key=project_key,
        everywhere=project_key == projects.EVERYWHERE,
    )
    if anchor and item.quote:
        rule.quote, rule.turn_id = item.quote, anchor.span.source_id
    return rule


def in_force(call: Call, view: View) -> list[tuple[Item, str]]:
    own = [(item, view.project.key) for item in view.items("open", "constraint")]
    inherited = inherited_items(sources_of(call, view.project))
    found = [(i, key) for i, key in (*own, *inherited) if i.is_rule or i.is_lesson]
    return sorted(found, key=lambda entry: not entry[0].is_rule)


@operation()
def list_rules(call: Call, arguments: tool.InProject) -> Listing[Rule]:
    """Outside any project, those that hold everywhere."""
    is_in_one = arguments.project_key or call.own
    everywhere = projects.by_uid(call.store, projects.EVERYWHERE)
    project = call.project(arguments.project_key) if is_in_one else everywhere
    found = in_force(call, view_of(call, project)) if project else []
    return listing(_listed(call, *entry) for entry in found)


class Confirm(Struct):
    ids: tool.Ids
    everywhere: bool = False


class Confirmed(Result):
    id: int
    confirmed_id: int
    summary: str
    project_key: str
    everywhere: bool


@operation(writes=True)
def confirm_rules(call: Call, arguments: Confirm) -> Listing[Confirmed]:
    """Each becomes a rule that the user stated, under a new id, and outlasts its source."""
    if call.caller.author != "user":
        raise Refusal("only the user can confirm a rule, in a terminal of their own")
    chosen = [
        (owner_of(call, i, to_write=True), shown_item(call, i))
        for i in dict.fromkeys(arguments.ids)
    ]
    confirmed = []
    for project, item in chosen:
        if item.type not in ("constraint", "quote", "said"):
            raise Refusal(f"#{item.id} is a {item.type}, and no rule, lesson or sentence of yours")
        if item.state.status != "open":
            raise Refusal(f"#{item.id} is {item.state.status}; `agent-mem rules` has current ids")
        target = projects.everywhere(call.store) if arguments.everywhere else project
        act = acts.get(call.store, item.id)
        rule_id = item.id
        if target != project:
            rule_id = record_act(call, target, Note(text=item.summary, type="constraint")).id
            record_act(
                call,
                project,
                Mark(ids=[item.id], status="superseded", reason="It holds everywhere"),
            )
        elif not (item.is_rule and item.basis == "stated"):
            quote_id = act.body.quote_id if act and isinstance(act.body, Note) else None
            note = Note(text=item.summary, type="constraint", supersedes=item.id, quote_id=quote_id)
            rule_id = record_act(call, project, note).id
        confirmed.append(
            Confirmed(
                id=rule_id,
                confirmed_id=item.id,
                summary=item.summary,
                project_key=target.key,
                everywhere=target.uid == projects.EVERYWHERE,
            )
        )
    return listing(confirmed)
