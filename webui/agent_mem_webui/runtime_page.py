"""The daemon's own state, and the plot of pack against source tokens."""

import math
from datetime import datetime
from typing import NamedTuple

from starlette.requests import Request

from agent_mem_protocol.errors import Refusal
from agent_mem_webui.backend import Json, read
from agent_mem_webui.inputs import offset_of
from agent_mem_webui.rendering import page

_PACKS_PLOTTED = 200
_SERIES = {"source": "approx_source_tokens", "pack": "approx_pack_tokens"}


class Point(NamedTuple):
    x: float  # In percent of the plot, from its top left.
    y: float
    at: str
    tokens: int


class Plot(NamedTuple):
    series: dict[str, list[Point]]
    ticks: dict[int, float]


def plot(packs: list[Json]) -> Plot:
    """Oldest first. The scale is logarithmic, since the source soon dwarfs the pack."""
    times = [datetime.fromisoformat(pack["at"]).timestamp() for pack in packs]
    powers = [math.log10(max(pack[key], 1)) for pack in packs for key in _SERIES.values()]
    lowest, highest = math.floor(min(powers)), math.floor(max(powers)) + 1
    start, duration = min(times), max(times) - min(times)

    def x_of(time: float) -> float:
        return round(100 * (time - start) / duration, 2) if duration else 50

    def y_of(tokens: int) -> float:
        return round(100 * (highest - math.log10(max(tokens, 1))) / (highest - lowest), 2)

    series = {
        name: [
            Point(x_of(time), y_of(pack[key]), pack["at"], pack[key])
            for time, pack in zip(times, packs, strict=True)
        ]
        for name, key in _SERIES.items()
    }
    return Plot(series, {10**power: y_of(10**power) for power in range(lowest, highest + 1)})


async def runtime(request: Request) -> Json:
    context = {
        "runtime": await read(request, "mem_health_runtime"),
        "offset": offset_of(request),
        "stored": {},
    }
    try:
        keys = (await read(request, "project_keys"))["project_keys"]
        context["sync"] = await read(request, "sync_status")
    except Refusal as error:
        return {**context, "problem": str(error)}
    context["stored"] = (await read(request, "stored_hosts"))["hosts"]
    if not keys:
        return context
    chosen = request.query_params.get("project") or keys[0]
    stats = await read(request, "stats", project_key=chosen, limit=_PACKS_PLOTTED)
    packs = stats["context_metrics"]["recent"][::-1]
    return {**context, "project_keys": keys, "stats": stats, "plot": packs and plot(packs)}


ROUTES = [page("/ui/runtime", runtime)]
