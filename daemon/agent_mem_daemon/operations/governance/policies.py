"""Policies and inheritance links."""

from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.capture.cleaning import clean_act
from agent_mem_daemon.model import policies
from agent_mem_daemon.model.acts import Act, Link, Mark, Policy
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.operations.acting import record_act
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.results import Listing, Result, listing
from agent_mem_daemon.operations.scope import view_of
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import projects
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.views.inheritance import link_of
from agent_mem_daemon.views.view import View
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import NotFound, Refusal


class ListedPolicy(Result):
    id: int
    project_key: str
    policy_kind: str
    rule: Json
    enabled: bool
    created_at: str


class ListedLink(Result):
    id: int
    target_project_key: str
    source_project_key: str | None  # Null if that project is gone.
    mode: str
    selector: Json
    enabled: bool
    created_at: str


class Links(Listing[ListedLink]):
    inherited_everywhere: list[str] = []  # From config.toml.


class Removed(Result):
    project_key: str
    removed: bool
    act_id: int  # What `undo` takes.
    policy_id: int | None = None
    inheritance_id: int | None = None


class Validation(Result):
    policy_kind: str
    valid: bool
    errors: list[str]
    warnings: list[str]
    normalized_rule: Json | None


def _policy(project: Project, policy_id: int, at: int, policy: Policy) -> ListedPolicy:
    kind, rule = policy.policy_kind, policy.rule
    return ListedPolicy(policy_id, project.key, kind, rule, policy.enabled, clock.iso(at))


def _link(call: Call, project: Project, link_id: int, at: int, link: Link) -> ListedLink:
    source = projects.by_uid(call.store, link.source_uid)
    source_key = source.key if source else None
    return ListedLink(
        link_id, project.key, source_key, link.mode, link.selector, link.enabled, clock.iso(at)
    )


def _save(
    call: Call, project: Project, body: Policy | Link, in_force: list[Item], replaces: int | None
) -> Act:
    """Records a new policy or link, or an edit, which keeps its place and is undone as one act."""
    if not replaces:
        return record_act(call, project, body)
    if not (old := next((item for item in in_force if item.id == replaces), None)):
        raise NotFound(f"#{replaces} was removed or changed meanwhile, so nothing was saved")
    act = record_act(call, project, replace(body, since=old.created_at))
    record_act(call, project, Mark(ids=[old.id], status="dropped"), at=act.at, rank=1)
    return act


def _remove(
    call: Call, project: Project, in_force: list[Item], name: str, entry_id: int
) -> Removed:
    if all(entry.id != entry_id for entry in in_force):
        raise NotFound(f"{project.key} has no {name} {entry_id}; mem_{name}_list gives the ids")
    act = record_act(call, project, Mark(ids=[entry_id], status="dropped"))
    return Removed(project.key, True, act.id, **{f"{name}_id": entry_id})


@operation(catches_up=False)
def mem_policy_validate(call: Call, arguments: tool.PolicyValidate) -> Validation:
    errors, warnings, rule = policies.validate(arguments.policy_kind, arguments.rule)
    return Validation(arguments.policy_kind, not errors, errors, warnings, rule)


@operation()
def mem_policy_add(call: Call, arguments: tool.PolicyAdd) -> ListedPolicy:
    project = call.project(arguments.project_key, to_write=True)
    policy = clean_act(
        Policy(policy_kind=arguments.policy_kind, rule=arguments.rule, enabled=arguments.enabled)
    )
    act = _save(call, project, policy, view_of(call, project).own_policies, arguments.replaces)
    return _policy(project, act.id, act.at, policy)


@operation()
def mem_policy_list(call: Call, arguments: tool.InProject) -> Listing[ListedPolicy]:
    return listing(listed_policies(view_of(call, call.project(arguments.project_key))))


def listed_policies(view: View) -> list[ListedPolicy]:
    return [
        _policy(view.project, item.id, item.created_at, policies.policy_of(item))
        for item in reversed(view.own_policies)
    ]


@operation()
def mem_policy_remove(call: Call, arguments: tool.PolicyRemove) -> Removed:
    project = call.project(arguments.project_key, to_write=True)
    return _remove(
        call, project, view_of(call, project).own_policies, "policy", arguments.policy_id
    )


@operation()
def mem_inheritance_add(call: Call, arguments: tool.InheritanceAdd) -> ListedLink:
    # An agent must already be allowed to read the source, or it could grant itself any project.
    source = call.project(arguments.source_project_key)
    project = call.project(arguments.project_key, to_write=True)
    if source.key == project.key:
        raise Refusal("a project cannot inherit from itself; name another as source_project_key")
    selector = policies.link_selector(arguments.selector)
    link = Link(
        source_uid=source.uid, mode=arguments.mode, selector=selector, enabled=arguments.enabled
    )
    if not source.id:
        raise NotFound(f"nothing is stored for {source.key} yet")
    links, replaces = view_of(call, project).links, arguments.replaces
    for item in links:
        known = link_of(item)
        if item.id != replaces and replace(known, since=0, enabled=link.enabled) == link:
            if replaces:
                raise Refusal(f"link #{item.id} says this already, so nothing was saved")
            if known.enabled == link.enabled:
                return _link(call, project, item.id, item.created_at, known)
            replaces = item.id
            break
    act = _save(call, project, link, links, replaces)
    return _link(call, project, act.id, act.at, link)


@operation()
def mem_inheritance_list(call: Call, arguments: tool.InProject) -> Links:
    project = call.project(arguments.project_key)
    found = reversed(view_of(call, project).links)
    links = [_link(call, project, item.id, item.created_at, link_of(item)) for item in found]
    return Links(links, len(links), call.config.memory.inherit_everywhere)


@operation()
def mem_inheritance_remove(call: Call, arguments: tool.InheritanceRemove) -> Removed:
    project = call.project(arguments.project_key, to_write=True)
    return _remove(
        call, project, view_of(call, project).links, "inheritance", arguments.inheritance_id
    )
