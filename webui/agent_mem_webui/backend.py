"""The inspector's one way to the memory: a function that calls the daemon's method table."""

from typing import Any, Protocol

from starlette.requests import Request

Json = dict[str, Any]


class MethodTable(Protocol):
    async def __call__(
        self, method: str, arguments: Json, *, read_only: bool, branch: str | None
    ) -> Json: ...


async def call(request: Request, method: str, arguments: Json, *, read_only: bool) -> Json:
    table: MethodTable = request.app.state.table
    return await table(
        method, arguments, read_only=read_only, branch=request.query_params.get("branch")
    )


async def read(request: Request, method: str, /, **arguments: Any) -> Json:
    """Logs no metrics. The path's parameters are arguments too, and are named like them."""
    return await call(request, method, arguments | request.path_params, read_only=True)


async def write(request: Request, method: str, /, **arguments: Any) -> Json:
    return await call(request, method, arguments | request.path_params, read_only=False)
