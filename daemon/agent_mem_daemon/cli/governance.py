"""Commands for policies, inheritance, repairs and snapshots."""

import json
from typing import Any, get_args

import click

from agent_mem_daemon.cli.common import ITEM_ID, call, json_option, project_option, show, view
from agent_mem_protocol.arguments import POLICY_KINDS, InheritanceMode, RepairKind


def _json_object(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except ValueError as error:
        raise click.BadParameter(f"not JSON: {error}") from None


def _id(name: str) -> Any:
    return click.argument(name, type=ITEM_ID, metavar="ID")


_kind = click.argument(
    "policy_kind", type=click.Choice(POLICY_KINDS, case_sensitive=False), metavar="KIND"
)
_rule = click.argument("rule", callback=_json_object, metavar="RULE_JSON")
_enabled = click.option("--enabled/--disabled", default=True, help="Whether it takes effect.")
_replaces = click.option("--replaces", type=ITEM_ID, help="The one that this is an edit of.")

policy = click.Group(
    "policy",
    help="Hide, archive, protect, rank or tag items.\n\n"
    f"KIND is one of {', '.join(POLICY_KINDS)}. "
    """A rule looks like '{"selector": {"text_contains": ["scratch"]}}'.""",
    commands=[
        view("list", "mem_policy_list", "List the project's policies.", project_option),
        view("validate", "mem_policy_validate", "Check a policy without adding it.", _kind, _rule),
        view(
            "add",
            "mem_policy_add",
            "Add a policy.",
            _kind,
            _rule,
            _enabled,
            _replaces,
            project_option,
        ),
        view("remove", "mem_policy_remove", "Remove a policy.", _id("policy_id"), project_option),
    ],
)

inherit = click.Group(
    "inherit",
    help="Take rules, decisions or tagged items from another project.",
    commands=[
        view("list", "mem_inheritance_list", "List what the project inherits.", project_option),
        view(
            "add",
            "mem_inheritance_add",
            "Inherit from the project SOURCE.",
            click.argument("source_project_key", metavar="SOURCE"),
            click.option(
                "--mode",
                type=click.Choice(get_args(InheritanceMode)),
                default="rules_only",
                help="What to take.",
            ),
            click.option(
                "--selector",
                callback=_json_object,
                metavar="JSON",
                help="Narrow it by types, tags, text_contains, limit.",
            ),
            _enabled,
            _replaces,
            project_option,
        ),
        view(
            "remove",
            "mem_inheritance_remove",
            "Remove a link.",
            _id("inheritance_id"),
            project_option,
        ),
    ],
)

repair = click.Group(
    "repair",
    help="Archive duplicates and stale work.",
    commands=[
        view(
            "propose", "mem_repair_propose", "List the repairs that are called for.", project_option
        ),
        view(
            "apply",
            "mem_repair_apply",
            "Apply a proposed repair, to these of its items or to all.",
            click.argument("repair_kind", type=click.Choice(get_args(RepairKind)), metavar="KIND"),
            click.argument(
                "observation_ids",
                type=ITEM_ID,
                nargs=-1,
                metavar="[ID]...",
                callback=lambda _, __, ids: ids or None,
            ),
            project_option,
        ),
        view("list", "list_repairs", "List the repairs that were applied.", project_option),
        view("undo", "undo", "Take back a repair.", _id("act_id")),
    ],
)


@click.command()
@click.argument("snapshot_id", type=ITEM_ID, metavar="ID")
@project_option
@json_option
def diff(as_json: bool, **arguments: Any) -> None:
    """Show what restoring a snapshot would change."""
    show(
        call("snapshot_diff", **arguments),
        as_json,
        lambda result: (
            "\n".join(
                f"#{i['id']} {i['status']} -> {i['restored_status']}: {i['summary']}"
                for i in result["items"]
            )
            or "Nothing would change."
        ),
    )


snapshot = click.Group(
    "snapshot",
    help="Mark the project's state, and return to it.",
    commands=[
        view("list", "mem_snapshot_list", "List snapshots.", project_option),
        view(
            "create",
            "mem_snapshot_create",
            "Mark the present state.",
            click.argument("label"),
            project_option,
        ),
        diff,
        view(
            "restore",
            "mem_snapshot_restore",
            "Return to a snapshot, after taking one of the present.",
            _id("snapshot_id"),
            project_option,
        ),
    ],
)

COMMANDS = [policy, inherit, repair, snapshot]
