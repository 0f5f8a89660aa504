"""Policies and inheritance links."""

import msgspec

from agent_mem_daemon import clock
from agent_mem_daemon.capture.cleaning import clean_act
from agent_mem_daemon.model import policies
from agent_mem_daemon.model.acts import Link, Mark, Policy
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.operations import shapes
from agent_mem_daemon.operations.call import Call, Json
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import projects
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.views.inheritance import link_of
from agent_mem_daemon.views.view import View
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import NotFound, Refusal


def _policy(project: Project, policy_id: int, at: int, policy: Policy) -> Json:
    fields = msgspec.structs.asdict(policy)
    return {"id": policy_id, "project_key": project.key, **fields, "created_at": clock.iso(at)}


def _link(call: Call, project: Project, link_id: int, at: int, link: Link) -> Json:
    source = projects.by_uid(call.store, link.source_uid)
    return {
        "id": link_id,
        "target_project_key": project.key,
        "source_project_key": source and source.key,
        "mode": link.mode,
        "selector": link.selector,
        "enabled": link.enabled,
        "created_at": clock.iso(at),
    }


def _remove(call: Call, project: Project, in_force: list[Item], name: str, entry_id: int) -> Json:
    if all(entry.id != entry_id for entry in in_force):
        raise NotFound(f"{project.key} has no {name} {entry_id}; mem_{name}_list gives the ids")
    act = call.act(project, Mark(ids=[entry_id], status="dropped"))
    return {"project_key": project.key, f"{name}_id": entry_id, "removed": True, "act_id": act.id}


@operation(catches_up=False)
def mem_policy_validate(call: Call, arguments: tool.PolicyValidate) -> Json:
    errors, warnings, rule = policies.validate(arguments.policy_kind, arguments.rule)
    return {
        "policy_kind": arguments.policy_kind,
        "valid": not errors,
        "errors": errors,
        "warnings": warnings,
        "normalized_rule": rule,
    }


@operation()
def mem_policy_add(call: Call, arguments: tool.PolicyAdd) -> Json:
    project = call.project(arguments.project_key, to_write=True)
    policy = clean_act(
        Policy(policy_kind=arguments.policy_kind, rule=arguments.rule, enabled=arguments.enabled)
    )
    act = call.act(project, policy)
    return _policy(project, act.id, act.at, policy)


@operation()
def mem_policy_list(call: Call, arguments: tool.InProject) -> Json:
    return shapes.listing(listed_policies(call.view(call.project(arguments.project_key))))


def listed_policies(view: View) -> list[Json]:
    return [
        _policy(view.project, item.id, item.created_at, policies.policy_of(item))
        for item in reversed(view.own_policies)
    ]


@operation()
def mem_policy_remove(call: Call, arguments: tool.PolicyRemove) -> Json:
    project = call.project(arguments.project_key, to_write=True)
    return _remove(call, project, call.view(project).own_policies, "policy", arguments.policy_id)


@operation()
def mem_inheritance_add(call: Call, arguments: tool.InheritanceAdd) -> Json:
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
    act = call.act(project, link)
    return _link(call, project, act.id, act.at, link)


@operation()
def mem_inheritance_list(call: Call, arguments: tool.InProject) -> Json:
    project = call.project(arguments.project_key)
    links = reversed(call.view(project).links)
    everywhere = call.config.memory.inherit_everywhere
    return shapes.listing(
        (_link(call, project, item.id, item.created_at, link_of(item)) for item in links),
        **({"inherited_everywhere": everywhere} if everywhere else {}),
    )


@operation()
def mem_inheritance_remove(call: Call, arguments: tool.InheritanceRemove) -> Json:
    project = call.project(arguments.project_key, to_write=True)
    return _remove(call, project, call.view(project).links, "inheritance", arguments.inheritance_id)
