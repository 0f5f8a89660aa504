"""Snapshots: named points in a project's record."""

import hashlib
import re

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from agent_mem_daemon import clock
from agent_mem_daemon.capture.cleaning import clean_text
from agent_mem_daemon.model.acts import Act, Restore, Snapshot
from agent_mem_daemon.model.items import TYPES, Item
from agent_mem_daemon.model.policies import policy_of
from agent_mem_daemon.operations.acting import record_act
from agent_mem_daemon.operations.call import Call, Caller, Json
from agent_mem_daemon.operations.handoff.packs import PackResult
from agent_mem_daemon.operations.results import Listing, ShortItem, listing, short_item
from agent_mem_daemon.operations.scope import wait_for_fold
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import acts, items, projects, timeline
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.views.inheritance import link_of
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import NotFound, Refusal

SNAPSHOT_VERSION = 1
_BEFORE_A_RESTORE = re.compile(r"before restoring \d+")  # Labels the snapshot taken by a restore.


def _hash(*lines: object) -> str:
    return hashlib.sha256("\n".join(map(str, lines)).encode()).hexdigest()


def _state_hash(call: Call, project: Project) -> str:
    wait_for_fold(call, project)
    in_force = items.with_status(call.store, project.id, "open", (*TYPES, "policy", "inheritance"))
    return _hash(*sorted(f"{item.type} {item.summary}" for item in in_force))


def _seal(at: int, version: int, state_hash: str) -> str:
    return _hash(at, version, state_hash)


def _take(call: Call, project: Project, label: str, session_id: int | None = None) -> Act:
    state_hash, at = _state_hash(call, project), acts.next_time(call.store, project.id)
    seal = _seal(at, SNAPSHOT_VERSION, state_hash)
    snapshot = Snapshot(version=SNAPSHOT_VERSION, label=label, state_hash=state_hash, seal=seal)
    return record_act(call, project, snapshot, session_id, at)


class ListedSnapshot(Struct, kw_only=True):
    id: int
    snapshot_id: int
    project_key: str
    label: str
    snapshot_version: int
    snapshot_hash: str
    session_id: int | None
    created_at: str
    restored_at: str | None
    # codex-agent-mem's snapshots were files. Its scripts may look for these keys.
    snapshot_path: None = None
    path: None = None
    created_from_sync_event_id: None = None


def _listed(project: Project, act: Act, restored_at: str | None = None) -> ListedSnapshot:
    assert isinstance(act.body, Snapshot)
    return ListedSnapshot(
        id=act.id,
        snapshot_id=act.id,
        project_key=project.key,
        label=act.body.label,
        snapshot_version=act.body.version,
        snapshot_hash=act.body.seal,
        session_id=act.session_id,
        created_at=clock.iso(act.at),
        restored_at=restored_at,
    )


def _checked(call: Call, project: Project, snapshot_id: int) -> tuple[Act, Snapshot]:
    act = acts.get(call.store, snapshot_id)
    if not act or act.project_id != project.id or not isinstance(snapshot := act.body, Snapshot):
        raise NotFound(
            f"{project.key} has no snapshot {snapshot_id}; mem_snapshot_list gives the ids"
        )
    if snapshot.version > SNAPSHOT_VERSION:
        raise Refusal(
            f"snapshot {snapshot_id} was made by a newer agent-mem; upgrade to restore it"
        )
    if snapshot.seal != _seal(act.at, snapshot.version, snapshot.state_hash):
        raise Refusal(f"snapshot {snapshot_id} does not match its hash; choose another")
    return act, snapshot


@operation()
def mem_snapshot_create(call: Call, arguments: tool.SnapshotCreate) -> ListedSnapshot:
    project = call.project(arguments.project_key, to_write=True)
    session_id = call.session(project, arguments.session_id)
    return _listed(project, _take(call, project, clean_text(arguments.label), session_id))


@operation()
def mem_snapshot_list(call: Call, arguments: tool.SnapshotList) -> Listing[ListedSnapshot]:
    project = call.project(arguments.project_key)
    restores = reversed(acts.latest(call.store, project.id, "restore", 1000))
    restored = {
        a.body.snapshot_id: clock.iso(a.at) for a in restores if isinstance(a.body, Restore)
    }
    found = acts.latest(call.store, project.id, "snapshot", arguments.limit, arguments.offset)
    return listing(_listed(project, act, restored.get(act.id)) for act in found)


class RestoredItem(ShortItem, kw_only=True):
    restored_status: str


class SnapshotDiff(Listing[RestoredItem]):
    snapshot: ListedSnapshot


@operation()
def snapshot_diff(call: Call, arguments: tool.SnapshotRestore) -> SnapshotDiff:
    """What restoring would change."""
    project = call.project(arguments.project_key)
    wait_for_fold(call, project)
    act, snapshot = _checked(call, project, arguments.snapshot_id)
    seq = timeline.last_seq_before(call.store, project.id, act.at, acts.tie(act))
    changes = [
        RestoredItem(**asdict(_described(call, item)), restored_status=status)
        for item, then in items.to_restore(call.store, project.id, seq, _is_undo(snapshot))
        if (status := then.status if then else "dropped") != item.state.status
        and item.type in (*TYPES, "policy", "inheritance", "unverified_edit")
    ]
    return SnapshotDiff(changes, len(changes), _listed(project, act))


def _is_undo(snapshot: Snapshot) -> bool:
    return bool(_BEFORE_A_RESTORE.fullmatch(snapshot.label))


def _described(call: Call, item: Item) -> ShortItem:
    """The item in short. A policy's or link's summary gains its selector."""
    shown = short_item(item)
    if item.type == "policy":
        rule = policy_of(item).rule
        shown.summary += _terms(
            {**rule["selector"], "days": rule.get("days"), "as": rule.get("tags")}
        )
        shown.summary += f' "{rule["note"]}"' if rule.get("note") else ""
    elif item.type == "inheritance":
        source = projects.by_uid(call.store, (link := link_of(item)).source_uid)
        shown.summary += f" from {source.key if source else 'a project that is gone'}"
        shown.summary += _terms(link.selector)
    return shown


def _terms(fields: Json) -> str:
    values = {name: v if isinstance(v, list) else [v] for name, v in fields.items() if v}
    terms = "; ".join(f"{name}: {', '.join(map(str, each))}" for name, each in values.items())
    return terms and f" ({terms})"


class Restored(ListedSnapshot, kw_only=True):
    undo_snapshot_id: int  # A snapshot of the state just before the restore.
    exact: bool  # False if history was imported or forgotten since, or after an upgrade.
    context_pack: PackResult
    restored: bool = True


@operation()
async def mem_snapshot_restore(
    service: Service, caller: Caller, arguments: tool.SnapshotRestore, request_key: str | None
) -> Restored:
    def restore(call: Call) -> Json:
        project = call.project(arguments.project_key, to_write=True)
        act, snapshot = _checked(call, project, arguments.snapshot_id)
        present = _take(call, project, f"before restoring {act.id}")
        record_act(call, project, Restore(snapshot_id=act.id, is_undo=_is_undo(snapshot)))
        return {**asdict(_listed(project, act)), "undo_snapshot_id": present.id}

    def is_exact(call: Call) -> bool:
        project = call.project(arguments.project_key)
        _, snapshot = _checked(call, project, arguments.snapshot_id)
        return _state_hash(call, project) == snapshot.state_hash

    result = await service.transact_once(caller, restore, request_key)
    pack = await service.call("mem_context_pack", {"project_key": arguments.project_key}, caller)
    exact = await service.transact(caller, is_exact)
    return msgspec.convert(result | {"exact": exact, "context_pack": pack}, Restored)
