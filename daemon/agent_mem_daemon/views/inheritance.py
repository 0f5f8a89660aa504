"""What a project takes from others. Links are followed one hop, so a cycle does no harm."""

from typing import NamedTuple

import msgspec

from agent_mem_daemon.model.acts import Link
from agent_mem_daemon.model.items import LASTING, WORK, Item
from agent_mem_daemon.model.policies import LinkSelector
from agent_mem_daemon.views.view import View

_DEFAULT_TAG = "inheritable"
_DEFAULT_LIMIT = 8  # Rules have no default limit, since one left out would not be followed.
_MARKABLE = (*(kind for kind in LASTING if kind not in ("policy", "inheritance")), *WORK)


class Source(NamedTuple):
    link: Link
    view: View


class Inherited(NamedTuple):
    item: Item
    project_key: str


def link_of(item: Item) -> Link:
    return msgspec.json.decode(item.body, type=Link)


def inherited_items(sources: list[Source]) -> list[Inherited]:
    found = {item.id: Inherited(item, s.view.project.key) for s in sources for item in _taken(s)}
    return list(found.values())


def _taken(source: Source) -> list[Item]:
    link, view = source
    selector = msgspec.convert(link.selector, LinkSelector)

    def chosen(candidates: list[Item]) -> list[Item]:
        return [
            item
            for item in candidates
            if selector.matches(item, view.policies.tags(item, "pack"))
            and not view.policies.excludes(item, "pack")
        ]

    taken = []
    if link.mode in ("rules_only", "combined"):
        rules = chosen([rule for rule in view.items("open", "constraint") if rule.is_rule])
        taken += rules[: selector.limit]
    if link.mode in ("stable_decisions", "combined"):
        taken += chosen(view.items("open", "decision"))[: selector.limit or _DEFAULT_LIMIT]
    if link.mode in ("marked_inheritable", "combined"):
        marked = [
            item
            for item in chosen(view.items("open", *_MARKABLE))
            if selector.tags or _DEFAULT_TAG in view.policies.tags(item, "pack")
        ]
        taken += marked[: selector.limit or _DEFAULT_LIMIT]
    return taken


def shares_policies(link: Link) -> bool:
    return link.mode in ("rules_only", "combined")
