"""Projects, and which one a folder belongs to."""

import os
import re
from contextlib import suppress
from itertools import chain, count, islice
from typing import Any

from msgspec import Struct

from agent_mem_daemon.git import identity
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import erasures
from agent_mem_protocol.errors import NotFound, Refusal
from agent_mem_protocol.repository import Place, ancestors, canonical, is_within, locate

# Folders in which people keep unrelated things side by side.
_CONTAINER_FOLDERS = re.compile(
    r"(my )?documents|desktop|downloads|dropbox|onedrive.*|my drive|code|coding|dev"
    r"|develop(er|ment)|projects?|repos?|src|git|github|work|workspaces?|clients|customers|sites"
    r"|te?mp|scratch",
    re.IGNORECASE,
)
EVERYWHERE = "(everywhere)"  # The key and uid of the project whose rules hold in all others.
_NOT_IN_KEY = re.compile(r"[^\w.-]+")


class Project(Struct, frozen=True):
    id: int  # 0 for a folder of which nothing is stored yet.
    uid: str
    key: str
    root: str | None = None
    root_commit: str | None = None
    remote: str | None = None
    git_folder_id: str | None = None
    erased_before: int = 0


def _one(store: Store, condition: str, *values: object) -> Project | None:
    row = store.row(f"SELECT * FROM projects WHERE {condition}", *values)
    return Project(*row) if row else None


def every(store: Store) -> list[Project]:
    return [Project(*row) for row in store.rows("SELECT * FROM projects ORDER BY key")]


def by_id(store: Store, project_id: int) -> Project:
    return Project(*store.row("SELECT * FROM projects WHERE id = ?", project_id))


def by_key(store: Store, key: str) -> Project | None:
    return _one(store, "key COLLATE NOCASE IN (?, ?) ORDER BY key != ?1, key != ?2", key, slug(key))


def by_uid(store: Store, uid: str) -> Project | None:
    return _one(
        store, "uid = ?1 OR id = (SELECT project_id FROM project_aliases WHERE uid = ?1)", uid
    )


def holding(store: Store, event_id: int) -> Project | None:
    """The project of a turn or an act."""
    return _one(
        store,
        "id IN (SELECT project_id FROM turns WHERE id = ?1"
        " UNION SELECT project_id FROM acts WHERE id = ?1)",
        event_id,
    )


def aliases(store: Store, project: Project) -> list[str]:
    return store.column("SELECT uid FROM project_aliases WHERE project_id = ?", project.id)


def folders(store: Store, project: Project) -> list[str]:
    return store.column("SELECT path FROM project_folders WHERE project_id = ?", project.id)


def add_alias(store: Store, project: Project, uid: str) -> None:
    store.insert("project_aliases", (uid, project.id))


def require(store: Store, key: str) -> Project:
    if project := by_key(store, key):
        return project
    raise NotFound(f"there is no project {key!r}. {candidates(store)}")


def candidates(store: Store, within: str | None = None) -> str:
    known = every(store)
    inside = [p for p in known if within and p.root and is_within(p.root, within)]
    keys = [project.key for project in inside or known]
    more = f", and {len(keys) - 30} more" if len(keys) > 30 else ""
    return f"Projects: {', '.join(keys[:30])}{more}" if keys else "Nothing has been captured yet"


def slug(name: str) -> str:
    return _NOT_IN_KEY.sub("-", name).strip("-.")[:60] or "project"


def free_key(store: Store, name: str, parent: str = "") -> str:
    """`api`, else `globex-api`, else `api-2`."""
    first = [slug(name), slug(f"{parent}-{name}")]
    options = chain(first, (f"{first[0][:54]}-{number}" for number in count(2)))
    return next(key for key in options if not by_key(store, key))


def create(store: Store, key: str, uid: str | None = None, **columns: Any) -> Project:
    project_id = store.insert("projects (uid, key)", (uid or os.urandom(12).hex(), key))
    store.insert("progress (project_id)", (project_id,))
    project = update(store, by_id(store, project_id), **columns)
    return _inherit_cutoff(store, _inherit_cutoff(store, project, uid), project.remote)


def update(store: Store, project: Project, **columns: Any) -> Project:
    for name, value in columns.items():
        if getattr(project, name) != value:
            store.execute(f"UPDATE projects SET {name} = ? WHERE id = ?", (value, project.id))
            store.changed(project.id)
    return by_id(store, project.id)


def rename(store: Store, project: Project, key: str) -> Project:
    if key != slug(key):
        raise Refusal(f"a key has only letters, digits, '.', '_' and '-'; try {slug(key)!r}")
    if (holder := by_key(store, key)) and holder.id != project.id:
        raise Refusal(f"{key!r} is taken; `agent-mem projects merge` joins two projects")
    return update(store, project, key=key)


def holds_projects(store: Store, place: Place) -> bool:
    """Whether this is a folder above projects, such as the home folder, and not one itself."""
    if is_within(canonical(os.path.expanduser("~")), place.root) or place.root == canonical("/tmp"):
        return True
    if place.git_dir or (_at(store, place.root) and not _is_container(place.root)):
        return False  # A project stays one, whatever is cloned into it.
    below = place.root + os.sep
    if store.row("SELECT 1 FROM projects WHERE substr(root, 1, ?) = ?", len(below), below):
        return not _at(store, place.root) or _has_repository(place.root)
    return _has_repository(place.root)


def _is_container(folder: str) -> bool:
    return bool(_CONTAINER_FOLDERS.fullmatch(os.path.basename(folder)))


def _has_repository(folder: str, depth: int = 2) -> bool:
    with suppress(OSError), os.scandir(folder) as entries:
        children = [e.path for e in islice(entries, 60) if e.is_dir() and e.name[0] != "."]
        return any(os.path.exists(f"{child}/.git") for child in children) or (
            depth > 1 and any(_has_repository(child, depth - 1) for child in children)
        )
    return False


def is_known(store: Store, folder: str) -> bool:
    return _at(store, folder) is not None


def _at(store: Store, folder: str) -> Project | None:
    return _one(store, "id = (SELECT project_id FROM project_folders WHERE path = ?)", folder)


def find(store: Store, place: Place) -> Project | None:
    """The folder's project, or None. Writes nothing."""
    if not place.git_dir:
        return _enclosing(store, place.root) or _awaiting_folder(store, place)
    known, mark = _at(store, place.root), identity.git_folder_id(place)
    if known and ((mark and known.git_folder_id == mark) or known.root != place.root):
        return known
    commit = identity.root_commit(place)
    if known and _is_made_anew(known, place, commit):
        return known
    moved = _moved(store, place, mark, commit) or next(iter(clones_of(store, place)), None)
    return moved or _known_by_remote(store, place) or _awaiting_folder(store, place)


def _is_made_anew(known: Project, place: Place, commit: str | None) -> bool:
    """Whether a new .git in a project's folder is the same repository, and so the same project."""
    if not (known.git_folder_id or known.root_commit):
        return True  # A plain folder has become a repository.
    is_cloned_again = known.remote and known.remote == identity.remote(place)  # Perhaps shallow.
    return bool(is_cloned_again or (commit and known.root_commit == commit))


def _enclosing(store: Store, folder: str) -> Project | None:
    """The project of a plain folder, or of one that is gone, such as a deleted worktree."""
    for path in ancestors(folder):
        if project := _at(store, path):
            is_above = _is_container(path) or holds_projects(store, Place(path, path))
            return None if path != folder and is_above else project
    return None


def _moved(store: Store, place: Place, mark: str | None, commit: str | None) -> Project | None:
    for project in every(store):
        left_its_root = not project.root or not os.path.exists(project.root)
        if mark and project.git_folder_id == mark:
            return project
        if left_its_root and commit and is_same_repository(project, commit, identity.remote(place)):
            return project
    return None


def clones_of(store: Store, place: Place) -> list[Project]:
    """The projects with this repository's first commit and remote, or which are its remote."""
    commit, remote = identity.root_commit(place), identity.remote(place)
    is_shallow = os.path.exists(f"{place.common_dir}/shallow")  # Its first commit is not here.

    def names(project: Project) -> tuple[str | None, ...]:
        is_here = project.root and os.path.isdir(project.root)
        present = identity.remote(locate(project.root or "")) if is_here else None
        return present or project.remote, project.root and identity.address(project.root)

    return [
        project
        for project in (every(store) if commit and remote else ())
        if (is_shallow and project.remote == remote)
        or (project.root_commit == commit and remote in names(project))
    ]


def is_same_repository(project: Project, commit: str | None, remote: str | None) -> bool:
    """Projects made from one template share a first commit, so remotes must not disagree."""
    remotes_agree = not remote or project.remote in (None, remote)
    return commit is not None and project.root_commit == commit and remotes_agree


def _known_by_remote(store: Store, place: Place) -> Project | None:
    """The project with this remote that has no folder, as its turns came from deleted ones."""
    condition = "root IS NULL AND root_commit IS NULL AND remote"
    is_any = _one(store, f"{condition} IS NOT NULL")
    return _one(store, f"{condition} = ?", identity.remote(place)) if is_any else None


def _awaiting_folder(store: Store, place: Place) -> Project | None:
    """The project that has this folder's name as its key, and no folder or repository yet."""
    name = slug(os.path.basename(place.root))
    return _one(
        store, "key = ? COLLATE NOCASE AND coalesce(root, root_commit, remote) IS NULL", name
    )


def unsaved(store: Store, place: Place) -> Project:
    parent, name = os.path.split(place.root)
    return Project(0, "", free_key(store, name, os.path.basename(parent)), place.root)


def ensure(store: Store, place: Place, url: str | None = None) -> Project:
    """The folder's project, created or brought up to date.

    A folder that is gone, as a removed worktree is, goes by its repository's `url`.
    """
    if url and not (place.git_dir or os.path.isdir(place.root) or _enclosing(store, place.root)):
        remote = identity.address(url)
        known = _one(store, "remote = ? ORDER BY root IS NULL, id", remote)
        return known or create(store, free_key(store, os.path.basename(remote)), remote=remote)
    project = find(store, place) or create(store, unsaved(store, place).key)
    return attach_folder(store, project, place)


def attach_folder(store: Store, project: Project, place: Place) -> Project:
    if project.root and not place.git_dir:
        return project
    if (previous := _at(store, place.root)) and previous.id != project.id:
        update(store, previous, root=None)  # Another repository has taken over its folder.
    for folder in {place.root, place.top}:
        if _at(store, folder) != project:
            store.insert("project_folders", (folder, project.id), "REPLACE")
    if (
        project.root not in (None, place.root)
        and os.path.exists(project.root)
        and not _has_moved(project, place)
    ):
        return project  # This is a second folder of the project, so its root stays.
    if project.root not in (None, place.root):  # The project has moved, so free its old path.
        stale = (project.root, project.id)
        store.execute("DELETE FROM project_folders WHERE path = ? AND project_id = ?", stale)
    mark = identity.git_folder_id(place) if place.git_dir else None
    project = update(
        store, _inherit_cutoff(store, project, place.root), root=place.root, git_folder_id=mark
    )
    if place.common_dir and not project.root_commit and _has_commits(place.common_dir):
        return update(
            store, project, root_commit=identity.root_commit(place), remote=identity.remote(place)
        )
    return project


def _has_moved(project: Project, place: Place) -> bool:
    mark = identity.git_folder_id(place) if place.git_dir else None
    return mark is not None and mark == project.git_folder_id


def _inherit_cutoff(store: Store, project: Project, name: str | None) -> Project:
    """Copies the `erased_before` of an earlier project of this name, to keep that history out."""
    cutoff = erasures.cutoff_of(store, name) if name else 0
    return (
        update(store, project, erased_before=cutoff) if cutoff > project.erased_before else project
    )


def with_erased_history(store: Store) -> list[Project]:
    return [Project(*row) for row in store.rows("SELECT * FROM projects WHERE erased_before")]


def record_cutoff(store: Store, project: Project) -> None:
    """Keep its forgotten history out of any later project with one of its names."""
    key = f"key {project.key}"
    for name in filter(
        None, (*folders(store, project), project.uid, *aliases(store, project), project.remote, key)
    ):
        erasures.record_cutoff(store, name, project.erased_before)


def erase(store: Store, project: Project) -> None:
    """Deletes an emptied project, and every row that names it."""
    record_cutoff(store, project)
    erasures.disown(store, project.id)
    for table in ("project_folders", "project_aliases", "metrics", "items", "changes", "progress"):
        store.execute(f"DELETE FROM {table} WHERE project_id = ?", (project.id,))
    store.execute("DELETE FROM projects WHERE id = ?", (project.id,))


def _has_commits(common_dir: str) -> bool:
    """Checks git's files, so that git is not run at every turn in an empty repository."""
    with suppress(OSError):
        if os.listdir(f"{common_dir}/refs/heads"):
            return True
    return any(os.path.exists(f"{common_dir}/{name}") for name in ("packed-refs", "reftable"))


def ensure_key(store: Store, key: str) -> Project:
    return by_key(store, key) or _inherit_cutoff(
        store, create(store, slug(key)), f"key {slug(key)}"
    )


def everywhere(store: Store) -> Project:
    return by_uid(store, EVERYWHERE) or create(store, EVERYWHERE, EVERYWHERE)
