"""The method table: each operation's name, arguments and function."""

import math
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import UnionType
from typing import Any, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec

from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.tools import TOOLS, input_schema

F = TypeVar("F", bound=Callable[..., Any])

URGENT = 0.1
FOR_A_VERDICT = 3.0  # Seconds. Long enough that a busy machine still gives a verdict.
# Loaded one by one until an operation is found, so the most used come first.
_PACKAGES = ("handoff", "memory", "transfer", "governance", "inspector")


class Operation(NamedTuple):
    # A plain function takes `(Call, arguments)` and runs in one transaction. A coroutine takes
    # `(Service, Caller, arguments, request_key)`, opens its own, and must be safe to run twice.
    function: Callable[..., Any]
    arguments: type[msgspec.Struct]
    result: Any  # A struct, or a union of structs.
    writes: bool
    catches_up: bool  # Whether transcripts are read first.
    patience: float  # Seconds that it waits for the fold. Then it answers from what there is.

    def read_arguments(self, given: dict[str, Any]) -> Any:
        fields = {name: value for name, value in given.items() if value is not None}
        if "id" in fields:
            fields.setdefault("observation_id", fields["id"])
        try:
            return msgspec.convert(fields, self.arguments, strict=False)
        except msgspec.ValidationError as error:
            raise Refusal(f"{str(error).replace('`$.', '`')}. {self._usage(str(error))}") from None

    def _usage(self, error: str) -> str:
        properties = input_schema(self.arguments)["properties"]
        for name, schema in properties.items():
            if f"`$.{name}`" in error and "enum" in schema:
                return f"Use one of: {', '.join(schema['enum'])}"
        return "Arguments: " + ", ".join(f"{n} ({s.get('type')})" for n, s in properties.items())


_TABLE: dict[str, Operation] = {}


def operation(
    *,
    writes: bool = False,
    catches_up: bool = True,
    patience: float = math.inf,
) -> Callable[[F], F]:
    """Registers the function under its name. For a tool, `tools.py` says whether it writes."""

    def enter(function: F) -> F:
        tool = TOOLS.get(function.__name__)
        arguments, result = map(get_type_hints(function).__getitem__, ("arguments", "return"))
        assert not tool or tool.arguments is arguments
        kinds = get_args(result) if get_origin(result) in (Union, UnionType) else [result]
        assert all(issubclass(get_origin(kind) or kind, msgspec.Struct) for kind in kinds)
        mutates = tool.effect != "reads" if tool else writes
        _TABLE[function.__name__] = Operation(
            function, arguments, result, mutates, catches_up, patience
        )
        return function

    return enter


def _modules() -> Iterator[str]:
    for package in _PACKAGES:
        for module in iter_modules([str(Path(__file__).with_name(package))]):
            yield f"{__package__}.{package}.{module.name}"


def find(name: str) -> Operation:
    modules = _modules()
    while name not in _TABLE and (module := next(modules, None)):
        import_module(module)
    if name not in _TABLE:
        raise Refusal(f"this daemon has no method {name!r}; run `agent-mem-daemon restart`")
    return _TABLE[name]
