"""Forgetting: the only operations that erase."""

from collections.abc import Callable

import msgspec
from msgspec import Struct

from agent_mem_daemon import clock
from agent_mem_daemon.operations.call import Call, Caller, Json
from agent_mem_daemon.operations.handoff import doc_refresh
from agent_mem_daemon.operations.ids import owner_of, shown_item
from agent_mem_daemon.operations.results import Result
from agent_mem_daemon.operations.scope import wait_for_fold
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.erasing import cuts, erasure_file, leftovers, scrubbing
from agent_mem_daemon.store.erasing.eraser import Eraser
from agent_mem_daemon.store.tables import erasures, projects, sessions, sync_log, timeline, turns
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import NotFound, Refusal, Unavailable

_SHORTEST_WORD = 3
_REMAINS = "The hosts' own transcripts, and any export that you made, still hold this text."
_SYNCED = " Your other machines erase it when they next sync."


class WordLeft(Result):
    word: str
    ids: list[int]


class Forgotten(Result, kw_only=True):
    turns_deleted: int
    turns_changed: int
    acts_deleted: int
    note: str
    forgotten: list[int] | None = None
    project_keys: list[str] | None = None
    open_work_kept: int | None = None
    words_left: list[WordLeft] = []  # Names from the erased text that other turns or notes hold.
    next_step: str = ""
    warning: str = ""


async def _forget(
    service: Service,
    caller: Caller,
    erase: Callable[[Call, Eraser], Json],
    request_key: str | None,
    is_whole: bool = False,
) -> Forgotten:
    left: dict[str, list[int]] = {}  # Kept out of the job's result, because that is stored.

    def job(call: Call) -> Forgotten:
        in_reach = [p.id for p in projects.every(call.store) if call.may_reach(p, to_write=True)]
        eraser = Eraser(call.store, in_reach)
        result = erase(call, eraser)
        scrubbing.schedule(call.store, call.store.changed_projects)
        erasure_file.save(call.store)
        left.update(leftovers.names_left(call.store, eraser.erased_prose, in_reach))
        return Forgotten(
            **result,
            turns_deleted=eraser.turns_deleted,
            turns_changed=len(eraser.turns_changed),
            acts_deleted=eraser.acts_deleted,
            note=_REMAINS + _SYNCED * bool(sync_log.membership(call.store)),
        )

    result = msgspec.convert(await service.transact_once(caller, job, request_key), Forgotten)
    if left:
        result.words_left = [WordLeft(word, ids) for word, ids in left.items()]
        result.next_step = (
            "Other turns or notes have these words. The user can erase them there with "
            "`agent-mem forget --word WORD`."
        )
    try:
        await clear_traces(service, (result.project_keys or []) if is_whole else [])
    except Unavailable as error:
        result.warning = (
            f"The text is forgotten, but copies may remain in free space and logs: {error}. "
            "Clearing them is tried again, and needs twice the database's size in free space."
        )
    return result


async def clear_traces(service: Service, emptied_keys: list[str]) -> None:
    def remove_emptied(store: Store) -> None:
        for project in filter(None, (projects.by_key(store, key) for key in emptied_keys)):
            if not timeline.latest_time(store, project.id):
                projects.erase(store, project)
                scrubbing.schedule(store)  # The stored result of this request names it too.

    await doc_refresh.refresh_blocks(service)
    await service.database.run(remove_emptied)
    for project_id in await service.database.run(timeline.with_undoing_due):
        await service.finish_fold(project_id)
    await service.database.run_bare(scrubbing.scrub)


@operation()
async def mem_forget(
    service: Service, caller: Caller, arguments: tool.Forget, request_key: str | None
) -> Forgotten:
    def erase(call: Call, eraser: Eraser) -> Json:
        ids = list(dict.fromkeys(arguments.ids))
        for any_id in ids:
            owner_of(call, any_id, to_write=True)
        turn_ids = [any_id for any_id in ids if turns.get(call.store, any_id)]
        eraser.items([shown_item(call, any_id) for any_id in ids if any_id not in turn_ids])
        eraser.single_turns(turn_ids)
        return {"forgotten": ids}

    return await _forget(service, caller, erase, request_key)


class Words(Struct):
    words: list[str]


@operation(writes=True)
async def forget_words(
    service: Service, caller: Caller, arguments: Words, request_key: str | None
) -> Forgotten:
    def erase(call: Call, eraser: Eraser) -> Json:
        for text in map(str.strip, arguments.words):
            if sum(map(str.isalnum, text)) < _SHORTEST_WORD:
                raise Refusal(f"{text!r} is too short to erase everywhere, so nothing was erased")
            eraser.wherever_said(text)
        return {}

    return await _forget(service, caller, erase, request_key)


class ForgetHistory(tool.InProject, kw_only=True):
    """What to forget: a session, or the history of one or all projects, perhaps up to a time."""

    session: str | None = None  # Our id of the session, or the host's.
    session_id: tool.Id | None = None  # Only our id, since a host's id may look like one of ours.
    before: str | None = None
    all_projects: bool = False
    include_open: bool = False


@operation(writes=True)
async def forget_history(
    service: Service, caller: Caller, arguments: ForgetHistory, request_key: str | None
) -> Forgotten:
    def erase_session(call: Call, eraser: Eraser) -> Json:
        project = call.project(arguments.project_key)
        wait_for_fold(call, project)
        if arguments.session_id:
            call.session(project, arguments.session_id)
            eraser.session(arguments.session_id)
            return {"project_keys": [project.key]}
        found = [
            each.id for each in sessions.named(call.store, project.id, arguments.session or "")
        ]
        if not found:
            raise NotFound(
                f"{project.key} has no session {arguments.session}; see `agent-mem sessions`"
            )
        if len(found) > 1:
            choices = " or ".join(f"--session '#{session_id}'" for session_id in found)
            raise Refusal(
                f"{arguments.session} fits {len(found)} sessions, so nothing was erased. "
                f"See `agent-mem sessions`, then give {choices}"
            )
        eraser.session(found[0])
        return {"project_keys": [project.key]}

    def erase_history(call: Call, eraser: Eraser) -> Json:
        store = call.store
        chosen = (
            projects.every(store)
            if arguments.all_projects
            else [call.project(arguments.project_key)]
        )
        for project in chosen:
            wait_for_fold(call, project)
        before = clock.parse(arguments.before) if arguments.before else None
        cutoff = min(before or clock.now(), clock.now())  # History not imported yet stays out too.
        keep_open, kept = before is not None and not arguments.include_open, 0
        for project in filter(lambda project: project.id, chosen):
            kept += eraser.history(
                project.id, before or timeline.latest_time(store, project.id) + 1, keep_open
            )
            projects.update(store, project, erased_before=max(project.erased_before, cutoff))
            cuts.record(store, project, cutoff, keep_open)
            if before is None:
                eraser.links_to([project.uid, *projects.aliases(store, project)])
        if arguments.all_projects:
            erasures.raise_cutoff(store, cutoff)
        return {"project_keys": [project.key for project in chosen], "open_work_kept": kept}

    erase = erase_session if arguments.session or arguments.session_id else erase_history
    is_whole = erase is erase_history and not arguments.before
    return await _forget(service, caller, erase, request_key, is_whole)
