"""Search, and the log of turns."""

import heapq
import os
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, get_args

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace

from agent_mem_daemon import clock
from agent_mem_daemon.derivation.text import prompts
from agent_mem_daemon.git.history import PathHistory, path_history
from agent_mem_daemon.hosts.registry import host_named
from agent_mem_daemon.model.items import TYPES, Item, Status, clip
from agent_mem_daemon.model.markup import one_line
from agent_mem_daemon.model.paths import edited_files, within_tree
from agent_mem_daemon.operations.call import Call
from agent_mem_daemon.operations.memory.learning import UserWords, user_words
from agent_mem_daemon.operations.memory.lookup import recent_items
from agent_mem_daemon.operations.results import (
    Listing,
    Origin,
    Result,
    SourcedItem,
    WholeItem,
    listing,
    origin,
    short_item,
)
from agent_mem_daemon.operations.scope import view_of, wait_for_fold
from agent_mem_daemon.operations.table import URGENT, operation
from agent_mem_daemon.store.search import documents
from agent_mem_daemon.store.search.search_index import any_of
from agent_mem_daemon.store.tables import projects, turns
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.views import file_history
from agent_mem_daemon.views.search import ranking
from agent_mem_daemon.views.search.hits import Hit, find_hits, turn_hit
from agent_mem_daemon.views.search.query import read_query
from agent_mem_daemon.views.text_forms import hit_lines
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.repository import canonical, is_within, locate

_CANDIDATES_WHEN_FILTERING = 200
_CHARS_A_HIT = 600  # So the default ten take 6,000.
_PASSAGE_CHARS = (1000, 900, 600)  # For the three best hits.
_LATER_PASSAGE_CHARS = 300
_LEAST_A_HIT = 330


class Passage(Result):
    speaker: str
    text: str


class SearchHit(SourcedItem, kw_only=True):
    passages: list[Passage]
    request: str | None = None  # What its turn asked.
    files: list[str] | None = None  # With `file`: what its turn changed.
    commits: list[str] | None = None


def projects_asked(call: Call, arguments: "tool.Search | Log") -> list[Project]:
    is_unnamed = not (arguments.project_key or call.own)
    if not (arguments.all_projects or (is_unnamed and call.caller.author == "user")):
        return [call.project(arguments.project_key)]
    named = call.settings(call.own).may_read if call.own else []
    if not (call.sees_all or named):
        raise Refusal(
            "all_projects is not allowed for this agent: leave it out. The user can allow it in "
            "config.toml, or with the bridge's --all-projects"
        )
    return [project for project in projects.every(call.store) if call.may_reach(project)]


def _check_filters(arguments: tool.Search) -> None:
    """A misspelt filter would match nothing, which reads as an empty memory."""
    for name, given, known in (
        ("types", arguments.types, (*TYPES, "turn")),
        ("statuses", arguments.statuses, (*get_args(Status), "recorded")),
    ):
        if unknown := [value for value in given if value not in known]:
            raise Refusal(f"`{name}` has {unknown[0]!r}, which is none of {', '.join(known)}")


@operation(patience=URGENT)
def mem_search(
    call: Call, arguments: tool.Search
) -> Listing[SearchHit] | Listing[WholeItem] | UserWords:
    if arguments.user_words is not None:
        return user_words(call, arguments.project_key, arguments.user_words)
    if arguments.query is None and not arguments.file:
        raise Refusal("give query (string), or file (string). An empty query lists recent items")
    _check_filters(arguments)
    is_asked = bool(arguments.query and arguments.query.strip())
    since = clock.parse_since(arguments.since) if arguments.since else 0
    if host := arguments.host.strip():
        known = host_named(host)
        arguments = replace(arguments, runtime=known.name if known else host)
    searched = {project.id: project for project in projects_asked(call, arguments)}
    if not (is_asked or arguments.file) and len(searched) == 1:
        return recent_items(call, arguments, since)
    if arguments.session_id:
        call.session(call.project(arguments.project_key), arguments.session_id)
    policies = {project.id: view_of(call, project).policies for project in searched.values()}
    is_governed, now = any(each.exist for each in policies.values()), clock.now()
    if arguments.file and not is_asked:
        found = _changing(call, list(searched.values()), arguments.file, since)
        every: Iterator[Hit] = (
            turn_hit(call.store, stored, policies[stored.project_id])
            for stored in found
            if arguments.runtime in ("", stored.turn.runtime)
            and arguments.session_id in (None, stored.session_id)
        )
    else:
        ranked = _ranked(call, arguments, list(searched.values()), is_governed or bool(since))
        every = find_hits(call.store, ranked, {*arguments.types, *arguments.statuses}, policies)
    hits = (
        hit
        for hit in every
        if hit.item.type in (arguments.types or [hit.item.type])
        and _status(hit.item) in (arguments.statuses or [_status(hit.item)])
        and (hit.source.turn.active_at if hit.source else hit.item.created_at) >= since
        and not policies[hit.project_id].hides(hit.item, "retrieval", now)
    )
    if is_governed:
        favoured_first = sorted(
            hits, key=lambda h: not policies[h.project_id].favours(h.item, "retrieval")
        )
        hits = (hit for hit in favoured_first)
    page = list(islice(hits, arguments.offset, arguments.offset + arguments.limit))
    return listing(_entries(page, searched, with_files=bool(arguments.file)))


def _ranked(
    call: Call, arguments: tool.Search, searched: list[Project], is_filtered: bool
) -> list[ranking.Ranked]:
    labels = [documents.host_label(arguments.runtime)] if arguments.runtime else []
    labels += [documents.session_label(arguments.session_id)] if arguments.session_id else []
    end = arguments.offset + arguments.limit
    is_filtered |= bool(arguments.types or arguments.statuses)
    wanted = max(end, _CANDIDATES_WHEN_FILTERING) if is_filtered else end
    query, found = read_query(arguments.query or ""), []
    for project in searched:
        scopes = [any_of([label]) for label in labels]
        if arguments.file:
            scopes.append(file_history.condition(*_file_in(call, project, arguments.file)))
        found += ranking.rank(call.store, project.id, query, scopes, wanted)
    # Scores from different projects do not compare, so sort first by the words matched.
    return sorted(found, key=lambda each: (-len(each.held) * (len(searched) > 1), -each.score))


def _file_in(call: Call, project: Project, given: str) -> tuple[str, PathHistory]:
    """The path from the project's top, and its history. `given` may be absolute or relative."""
    place, path = call.place(project), given.strip().replace("\\", "/")
    if place and call.caller.cwd and not os.path.lexists(os.path.join(place.top, path)):
        beside = os.path.join(call.caller.cwd, path)
        path = beside if os.path.lexists(beside) else path
    if os.path.isabs(path):
        whole = canonical(path)
        tree = locate(whole) if locate(whole).git_dir else place
        if (
            not (place and tree and is_within(whole, tree.top))
            or projects.find(call.store, tree) != project
        ):
            return path, PathHistory()
        path = os.path.relpath(whole, tree.top).replace(os.sep, "/")
    path = within_tree(path)
    if not (place and place.git_dir):
        return path, PathHistory()
    return path, call.ask_git(path_history, place.top, path)


def _changing(
    call: Call, searched: list[Project], given: str, since: int
) -> Iterator[turns.StoredTurn]:
    """The turns that changed the path, latest first."""

    def of(project: Project, path: str, history: PathHistory) -> Iterator[turns.StoredTurn]:
        ids = file_history.turn_ids(call.store, project.id, path, history, since)
        return filter(None, (turns.get(call.store, turn_id) for turn_id in ids))

    each = [of(project, *_file_in(call, project, given)) for project in searched]
    return heapq.merge(*each, key=lambda stored: stored.order, reverse=True)


def _status(item: Item) -> str:
    return "recorded" if item.type == "turn" else item.state.status


def _entries(
    hits: list[Hit], searched: dict[int, Project], with_files: bool
) -> Iterator[SearchHit]:
    """The hits as results. The best get the most room, and each leaves enough for the rest."""

    def size(entry: SearchHit) -> int:
        return sum(len(line) + 1 for line in hit_lines(msgspec.to_builtins(entry), True))

    left = max(len(hits), 10) * _CHARS_A_HIT - 100
    for number, hit in enumerate(hits):
        fields = asdict(short_item(hit.item)) | origin(hit.source)
        entry = SearchHit(**fields, project_key=searched[hit.project_id].key, passages=[])
        entry.summary, entry.status = hit.summary, _status(hit.item)
        if hit.item.type == "turn":
            entry.basis = ""
        if hit.source:
            request = clip(_request(hit.source), 120 if number < len(_PASSAGE_CHARS) else 80)
            entry.request = request if not hit.excerpt or hit.excerpt.allows(request) else ""
            if with_files:
                entry.files, entry.commits = _files(hit.source), _commits(hit.source)
        told = [entry.request or "", "" if hit.item.type == "turn" else hit.summary]
        room = (*_PASSAGE_CHARS, _LATER_PASSAGE_CHARS)[min(number, len(_PASSAGE_CHARS))]
        room = min(room, left - size(entry) - _LEAST_A_HIT * (len(hits) - number - 1) - 30)
        if hit.excerpt:
            entry.passages = [Passage(*each) for each in hit.excerpt.passages(room, told)]
        left -= size(entry)
        yield entry


def _request(stored: turns.StoredTurn) -> str:
    turn = stored.turn
    is_plan = turn.proposal and prompts.is_nudge(turn.user)
    return prompts.opening(turn.proposal) if is_plan else prompts.request_in(turn.user)


def _files(stored: turns.StoredTurn) -> list[str]:
    return [*map(one_line, edited_files(stored.turn))]


def _commits(stored: turns.StoredTurn) -> list[str]:
    return [clip(commit, 110) for command in stored.turn.commands for commit in command.commits]


def latest_turns(
    call: Call, asked: list[Project], path: str, most: int, since: int = 0, before: int = 2**62
) -> list[turns.StoredTurn]:
    """The latest turns of these projects, or with a path only those that changed it."""
    for project in asked:
        wait_for_fold(call, project)  # After an upgrade, the fold also renews the index.
    found: Iterator[turns.StoredTurn]
    if path:
        found = (s for s in _changing(call, asked, path, since) if s.turn.started_at < before)
    else:
        each = (turns.latest(call.store, project.id, most, 0, before) for project in asked)
        found = heapq.merge(*each, key=lambda stored: stored.order, reverse=True)
    return list(islice(found, most))


class Log(tool.InProject, kw_only=True):
    path: Annotated[str, Meta(max_length=4096)] = ""
    since: Annotated[str, Meta(max_length=40)] = ""
    all_projects: bool = False
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20


class LoggedTurn(Origin, kw_only=True):
    id: int
    project_key: str
    created_at: str
    branch: str | None
    request: str
    ending: str
    outcome: str
    files: list[str]
    commits: list[str]


class TurnLog(Listing[LoggedTurn]):
    has_more: bool


@operation()
def log(call: Call, arguments: Log) -> TurnLog:
    """Turns, latest first, each with its request, outcome, files and commits."""
    searched = {project.id: project for project in projects_asked(call, arguments)}
    since = clock.parse_since(arguments.since) if arguments.since else 0
    found = latest_turns(call, [*searched.values()], arguments.path, arguments.limit + 1, since)
    page = [stored for stored in found if stored.turn.active_at >= since]
    entries = (
        LoggedTurn(
            id=stored.id,
            **origin(stored),
            project_key=searched[stored.project_id].key,
            created_at=clock.iso(stored.turn.started_at),
            branch=stored.turn.branch,
            request=clip(_request(stored), 160),
            ending=stored.turn.how_it_ended,
            outcome=clip(prompts.opening(stored.turn.reply or stored.turn.text("remarks")[-300:])),
            files=_files(stored),
            commits=_commits(stored),
        )
        for stored in page[: arguments.limit]
    )
    return TurnLog(**asdict(listing(entries)), has_more=len(page) > arguments.limit)
