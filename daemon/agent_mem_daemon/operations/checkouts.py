"""What git says of a project's working trees. A call that must ask it is made again afterwards."""

import os
from collections.abc import Iterable
from contextlib import suppress

from agent_mem_daemon.git.checkout import Checkout, lacking, look_from
from agent_mem_daemon.model.paths import resolve
from agent_mem_daemon.operations.call import Call, GitQuestion, NeedsGit
from agent_mem_daemon.store.tables import projects
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.sync import sighting
from agent_mem_protocol.repository import Place, locate

MOST_PROJECTS = 20  # Git is slow, so a list of projects asks it only about the latest.


def of(call: Call, project: Project) -> Checkout:
    return at(call, project, call.place(project), call.caller.branch)


def at(call: Call, project: Project, place: Place | None, branch: str | None = None) -> Checkout:
    if not (place and place.git_dir):
        return Checkout()
    checkout = call.ask_git(look_from, place, branch)
    if checkout.commit and (seen := sighting.of_project(call.store, project)):
        commits = frozenset(each.commit for each in seen)
        lacks = call.ask_git(lacking, checkout.folder, checkout.commit, commits)
        checkout = checkout._replace(sightings=seen, lacks=lacks)
    others = set(projects.folders(call.store, project))
    if len(others) < 2 or not checkout.folder:
        return checkout
    own = locate(checkout.folder).common_dir
    places = ((top, locate(top)) for top in others if os.path.exists(f"{top}/.git"))
    clones = (resolve("/", top) for top, place in places if not _is_same(place.common_dir, own))
    return checkout._replace(clones=frozenset(clones))


def branch_of(call: Call, project: Project) -> str | None:
    """The project's branch. Git is run only if HEAD names none, as in a rebase or with reftable."""
    place = None if call.caller.branch else call.place(project)
    return (place and place.branch()) or of(call, project).branch


def ask_together(call: Call, places: Iterable[Place | None], branch: str | None = None) -> None:
    """Asks git about all the places at once, so that the call is run again only once."""
    asked: list[GitQuestion] = [(look_from, (p, branch)) for p in places if p and p.git_dir]
    if unknown := [each for each in asked if each not in call.context.git_answers]:
        raise NeedsGit(unknown)


def do_without_git(call: Call, project: Project) -> None:
    """Makes `of` skip git for this project. It then gives the branch, and no changed files."""
    if (place := call.place(project)) and place.git_dir:
        known = Checkout(place.branch(), problem="git was not asked", folder=place.top)
        call.context.git_answers.setdefault((look_from, (place, call.caller.branch)), known)


def _is_same(one: str | None, other: str | None) -> bool:
    """Whether two paths are the same folder, even through a mount."""
    with suppress(OSError):
        return os.path.samefile(one or "", other or "")
    return False
