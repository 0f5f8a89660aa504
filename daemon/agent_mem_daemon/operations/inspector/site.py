"""Starting the inspector, and what its search form needs."""

import re
import unicodedata

from msgspec import Struct

from agent_mem_daemon.hosts.registry import HOST_NAMES
from agent_mem_daemon.operations.call import PERSON, Call, Caller, Json
from agent_mem_daemon.operations.results import Result
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import projects, sessions, timeline
from agent_mem_daemon.views.search.excerpts import stem_prefix
from agent_mem_daemon.views.search.query import read_query
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal

_KATAKANA_OR_PARTICLE = re.compile("[ァ-ヺー]+|[のをがはにでとへも]")


class Open(Struct):
    single_use: bool = False  # The URL signs in once, and does not carry the token itself.


class Site(Result):
    url: str
    base_url: str
    port: int
    token: str


@operation()
async def ui(service: Service, caller: Caller, arguments: Open, _: str | None) -> Site:
    async def call_as_person(
        method: str, arguments: Json, *, read_only: bool, branch: str | None
    ) -> Json:
        person = PERSON._replace(read_only=read_only, branch=branch)
        return await service.call(method, arguments, person)

    async with service.starting_site:
        if not service.site:
            if not service.serve_web:
                raise Refusal("this daemon was started without the inspector")
            service.site = await service.serve_web(call_as_person, service.config().daemon.ui_port)
    port, keys = service.site
    base_url = f"http://127.0.0.1:{port}"
    secret = keys.new_ticket() if arguments.single_use else keys.token
    return Site(f"{base_url}/ui?token={secret}", base_url, port, keys.token)


class Names(Result):
    project_keys: list[str]
    host_names: list[str]


@operation(catches_up=False)
def project_keys(call: Call, arguments: tool.Nothing) -> Names:
    """The keys in the order of `list_projects`, without working out each project's state."""
    latest = {p.key: timeline.latest_time(call.store, p.id) for p in projects.every(call.store)}
    keys = sorted(filter(latest.get, latest), key=lambda key: -latest[key])
    stored = (host for host, _ in sessions.latest_by_host(call.store))
    return Names(project_keys=keys, host_names=[*dict.fromkeys([*HOST_NAMES, *stored])])


class Query(Struct):
    query: str


class Prefixes(Result):
    prefixes: list[str]  # What the words that match a search start with.


@operation(catches_up=False)
def query_prefixes(call: Call, arguments: Query) -> Prefixes:
    """The prefixes to highlight. Japanese is split first, so that no pair spans two words."""
    query = unicodedata.normalize("NFKC", arguments.query)
    terms = read_query(_KATAKANA_OR_PARTICLE.sub(" ", query)).terms
    whole = [word for word in _KATAKANA_OR_PARTICLE.findall(query) if len(word) > 1]
    return Prefixes([*map(stem_prefix, terms), *whole])
