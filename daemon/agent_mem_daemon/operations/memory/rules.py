"""Listing and confirming the user's rules and an agent's lessons."""

from msgspec import Struct
from msgspec.structs import asdict

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.wishes import without_opener
from agent_mem_daemon.model.acts import Mark, Note
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.operations.acting import record_act
from agent_mem_daemon.operations.call import Call
from agent_mem_daemon.operations.ids import owner_of, shown_item
from agent_mem_daemon.operations.memory.notes import same_open_note
from agent_mem_daemon.operations.results import Listing, Result, ShortItem, listing, short_item
from agent_mem_daemon.operations.scope import sources_of, view_of
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import acts, anchors, projects
from agent_mem_daemon.views.inheritance import inherited_items
from agent_mem_daemon.views.masking import Mask
from agent_mem_daemon.views.view import View
from agent_mem_daemon.views.wishes import likely_wishes
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal

_WISHES_LISTED = 30


class Rule(ShortItem, kw_only=True):
    kind: str  # `rule` or `lesson`.
    project_key: str
    everywhere: bool
    quote: str = ""  # The user's words behind it. Empty if `summary` is those words.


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
    """The rules and lessons in force. Outside any project, only those that hold everywhere."""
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
    act_ids: list[int]  # What `undo` takes.


@operation(writes=True)
def confirm_rules(call: Call, arguments: Confirm) -> Listing[Confirmed]:
    """Restates each item as a rule of the user's, with a new id, so that it outlasts its source."""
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
        quote_id = act.body.quote_id if act and isinstance(act.body, Note) else None
        text = without_opener(item.summary) if item.type == "said" else item.summary
        note = Note(text=text, type="constraint", tags=[*item.tags], importance=item.importance)
        rule_id, made = item.id, []
        if target != project:
            moved = Mark(ids=[item.id], status="superseded", reason="It holds everywhere")
            existing = same_open_note(call, target, note, None)
            rule_id = (existing or record_act(call, target, note)).id
            made += [] if existing else [rule_id]
            made.append(record_act(call, project, moved).id)
        elif not (item.is_rule and item.basis == "stated"):
            note.supersedes, note.quote_id = item.id, quote_id
            made.append(rule_id := record_act(call, project, note).id)
        is_everywhere = target.uid == projects.EVERYWHERE
        confirmed.append(Confirmed(rule_id, item.id, text, target.key, is_everywhere, made))
    return listing(confirmed)


class Saying(Result):
    id: int
    turn_id: int
    at: str
    text: str


class ListedWish(Result):
    id: int
    summary: str
    sessions: int  # In how many sessions the user said it.
    sayings: list[Saying]  # The sentence itself, then those like it.


@operation()
def list_wishes(call: Call, arguments: tool.InProject) -> Listing[ListedWish]:
    """What the user keeps saying, best first, as a brief would choose it."""
    view = view_of(call, call.project(arguments.project_key))
    mask, listed, seen = Mask.of(view), [], set[int]()
    mask.hide(view.reversed_choices)
    for wish in likely_wishes(view, mask, [item for item, _ in in_force(call, view)]):
        said = [wish.item, *wish.alike]
        if wish.item.id not in seen:
            sayings = [
                Saying(i.id, i.span.source_id, clock.iso(i.created_at), i.summary) for i in said
            ]
            listed.append(ListedWish(wish.item.id, wish.text, wish.sessions, sayings))
            seen |= {item.id for item in said}
    return listing(listed[:_WISHES_LISTED])
