"""Policies: their validation and their effect on items. Pure."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct, field

from agent_mem_daemon import clock
from agent_mem_daemon.model.acts import Policy
from agent_mem_daemon.model.items import TYPES, Item, Status
from agent_mem_protocol.arguments import POLICY_KINDS, Id, Label
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.redaction import redact

Surface = Literal["pack", "retrieval", "repair"]
_SURFACES: list[Surface] = ["pack", "retrieval", "repair"]
_LISTS = ("types", "statuses", "ids", "text_contains", "tags", "apply_to")


class Selector(Struct, forbid_unknown_fields=True, omit_defaults=True):
    types: list[str] = []
    statuses: list[Status] = []
    ids: list[Id] = []
    text_contains: list[Label] = []
    tags: list[Label] = []

    def __post_init__(self) -> None:
        if unknown := [kind for kind in self.types if kind not in (*TYPES, "turn")]:
            raise ValueError(f"`types` has {unknown[0]!r}, which is none of {', '.join(TYPES)}")

    def matches(self, item: Item, tags: Iterable[str]) -> bool:
        return (
            (not self.types or item.type in self.types)
            and (not self.statuses or item.state.status in self.statuses)
            and (not self.ids or item.id in self.ids)
            and all(text.casefold() in item.summary.casefold() for text in self.text_contains)
            and (not self.tags or not set(tags).isdisjoint(self.tags))
        )


class LinkSelector(Selector):
    limit: Annotated[int, Meta(ge=1, le=200)] | None = None


class Rule(Struct, forbid_unknown_fields=True, omit_defaults=True):
    selector: Selector = field(default_factory=Selector)
    apply_to: list[Surface] = []
    days: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    tags: list[Label] = []
    note: Annotated[str, Meta(max_length=2000)] = ""


def tidy(fields: dict[str, Any]) -> dict[str, Any]:
    """Accept one value for a list, `tag` for `tags`, and codex-agent-mem's status `active`."""
    tidied = {"tags" if name == "tag" else name: v for name, v in fields.items() if v is not None}
    for name, value in tidied.items():
        if name == "selector" and isinstance(value, dict):
            tidied[name] = tidy(value)
        elif name == "note" and isinstance(value, str):
            tidied[name] = redact(value)
        elif name in _LISTS:
            values = value if isinstance(value, list) else [value]
            values = [redact(v) if isinstance(v, str) else v for v in values]
            if name != "text_contains":
                values = [v.strip().lower() if isinstance(v, str) else v for v in values]
            tidied[name] = ["open" if (name, v) == ("statuses", "active") else v for v in values]
    return tidied


class Validation(NamedTuple):
    errors: list[str]
    warnings: list[str]
    rule: dict[str, Any] | None


def default_surfaces(kind: str) -> list[Surface]:
    return ["pack"] if kind == "exclude_from_pack" else _SURFACES


def validate(kind: str, fields: dict[str, Any]) -> Validation:
    if kind not in POLICY_KINDS:
        return Validation([f"`policy_kind` must be one of {', '.join(POLICY_KINDS)}"], [], None)
    try:
        rule = msgspec.convert(tidy(fields), Rule, strict=False)
    except msgspec.ValidationError as error:
        return Validation([str(error).replace("`$", "`rule")], [], None)
    errors, warnings = [], []
    if rule.selector == Selector() and kind != "tag_as":
        errors.append("`rule.selector` needs one of types, statuses, ids, text_contains, tags")
    for name, owner in (("days", "auto_archive_after"), ("tags", "tag_as")):
        if kind == owner and not getattr(rule, name):
            errors.append(f"`rule.{name}` is required for {owner}")
        elif kind != owner and getattr(rule, name):
            warnings.append(f"`rule.{name}` has no effect on {kind}")
    rule.apply_to = rule.apply_to or default_surfaces(kind)
    normalized = {"selector": {}, **msgspec.to_builtins(rule)}
    return Validation(errors, warnings, None if errors else normalized)


def link_selector(fields: dict[str, Any]) -> dict[str, Any]:
    try:
        selector: dict[str, Any] = msgspec.to_builtins(
            msgspec.convert(tidy(fields), LinkSelector, strict=False)
        )
    except msgspec.ValidationError as error:
        raise Refusal(f"bad selector: {str(error).replace('`$.', '`')}") from None
    return selector


def policy_of(item: Item) -> Policy:
    return msgspec.json.decode(item.body, type=Policy)


class Policies:
    def __init__(self, policy_items: Iterable[Item]) -> None:
        self._rules: dict[str, list[Rule]] = {kind: [] for kind in POLICY_KINDS}
        for policy in map(
            policy_of, sorted(policy_items, key=lambda item: (item.created_at, item.order))
        ):
            if policy.enabled:
                self._rules[policy.policy_kind].append(msgspec.convert(policy.rule, Rule))
        self.exist = any(self._rules.values())
        self.depend_on_time = bool(self._rules["auto_archive_after"])
        self.reorder = self.depend_on_time or bool(self._rules["always_keep_priority"])

    def tags(self, item: Item, surface: Surface = "retrieval") -> list[str]:
        tags = list(item.tags)
        for rule in self._rules["tag_as"]:
            if surface in rule.apply_to and rule.selector.matches(item, tags):
                tags += [tag for tag in rule.tags if tag not in tags]
        return tags

    def _matching(self, kind: str, item: Item, surface: Surface) -> list[Rule]:
        return [
            rule
            for rule in self._rules[kind]
            if surface in rule.apply_to and rule.selector.matches(item, self.tags(item, surface))
        ]

    def excludes(self, item: Item, surface: Surface) -> bool:
        return self.exist and bool(self._matching("exclude_from_pack", item, surface))

    def silences(self, text: str, turn_id: int) -> bool:
        """Whether a policy forbids a pack to quote this text. Item types do not apply to quotes."""
        for rule in self._rules["exclude_from_pack"]:
            wanted = rule.selector
            names_turn = turn_id in wanted.ids if wanted.ids else "turn" in wanted.types
            applies = names_turn or (wanted.text_contains and not (wanted.ids or wanted.tags))
            has_words = all(part.casefold() in text.casefold() for part in wanted.text_contains)
            if "pack" in rule.apply_to and applies and has_words:
                return True
        return False

    def protects(self, item: Item, surface: Surface = "pack") -> bool:
        return self.exist and bool(self._matching("never_archive", item, surface))

    def favours(self, item: Item, surface: Surface) -> bool:
        return self.exist and bool(self._matching("always_keep_priority", item, surface))

    def archives(self, item: Item, surface: Surface, now: int) -> bool:
        if not self.depend_on_time or self.protects(item, surface):
            return False
        rules = self._matching("auto_archive_after", item, surface)
        return any(now - item.state.at > (rule.days or 0) * clock.DAY for rule in rules)

    def hides(self, item: Item, surface: Surface, now: int) -> bool:
        return self.excludes(item, surface) or self.archives(item, surface, now)
